// Starts the app.
import { link } from "./lib/gateway.js";
import { recall } from "./lib/storage.js";
import { Empty, Loading, Overlays } from "./lib/ui.js";
import { html, render } from "./lib/view.js";
import { Shell } from "./shell/shell.js";
import { SignIn, signIn } from "./shell/signin.js";

function App() {
  const { state, hello, refusal } = link.use();
  if (refusal) return html`<${SignIn} refusal=${refusal} />`;
  if (hello) return html`<${Shell} /><${Overlays} />`;
  if (state === "connecting") return html`<${Loading} />`;
  return html`<main class="signin"><${Empty} icon="plug" title="The gateway cannot be reached">Trying again. Behind a proxy, WebSocket connections must be let through.<//></main>`;
}

// After an upgrade, the pages that have not been loaded yet would not fit those that have.
let version = "";
link.watch(({ hello }) => {
  version ||= hello?.server.version;
  if (hello && hello.server.version !== version) location.reload();
});

document.documentElement.dataset.theme = recall("theme", "system");
signIn();
render(html`<${App} />`, document.body);
