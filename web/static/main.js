// Starts the app.
import { keepFocus } from "./lib/focus.js";
import { connection } from "./lib/gateway.js";
import { ignoreRepeatedGestures } from "./lib/gestures.js";
import { Empty, Loading, Overlays } from "./lib/ui.js";
import { html, render } from "./lib/view.js";
import { fitAboveKeyboard } from "./lib/viewport.js";
import { drawAttention } from "./shell/attention.js";
import { Shell } from "./shell/shell.js";
import { signIn, SignIn } from "./shell/signin.js";
import { applyTheme } from "./shell/theme.js";
import { reloadAfterUpgrade } from "./shell/upgrade.js";

function App() {
  const { state, hello, refusal } = connection.use();
  if (refusal) return html`<${SignIn} refusal=${refusal} />`;
  if (hello) return html`<${Shell} /><${Overlays} />`;
  if (state === "connecting") return html`<${Loading} />`;
  return html`<main class="signin"><${Empty} icon="plug" title="The gateway cannot be reached">Trying again. Behind a proxy, WebSocket connections must be let through.<//></main>`;
}

applyTheme();
ignoreRepeatedGestures();
keepFocus();
fitAboveKeyboard();
reloadAfterUpgrade();
drawAttention();
signIn();
render(html`<${App} />`, document.body);
