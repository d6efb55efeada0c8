// Starts the app.
import { connection } from "./lib/gateway.js";
import { ignoreRepeatedGestures } from "./lib/gestures.js";
import { Empty, Loading, Overlays } from "./lib/ui.js";
import { html, render } from "./lib/view.js";
import { Shell } from "./shell/shell.js";
import { signIn, SignIn } from "./shell/signin.js";
import { applyTheme } from "./shell/theme.js";

function App() {
  const { state, hello, refusal } = connection.use();
  if (refusal) return html`<${SignIn} refusal=${refusal} />`;
  if (hello) return html`<${Shell} /><${Overlays} />`;
  if (state === "connecting") return html`<${Loading} />`;
  return html`<main class="signin"><${Empty} icon="plug" title="The gateway cannot be reached">Trying again. Behind a proxy, WebSocket connections must be let through.<//></main>`;
}

// After an upgrade, reload, so that the modules of two versions are not mixed.
let version = "";
connection.watch(({ hello }) => {
  version ||= hello?.server.version;
  if (hello && hello.server.version !== version) location.reload();
});

applyTheme();
ignoreRepeatedGestures();
signIn();
render(html`<${App} />`, document.body);
