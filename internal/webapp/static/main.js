// Starts the app.
import { connect, link } from "./lib/gateway.js";
import { recall } from "./lib/storage.js";
import { Failure, Loading, Overlays } from "./lib/ui.js";
import { html, render } from "./lib/view.js";
import { Shell } from "./shell/shell.js";

function App() {
  const { hello, refusal } = link.use();
  if (refusal) return html`<div class="signin"><${Failure} error=${refusal} /></div>`;
  return hello ? html`<${Shell} /><${Overlays} />` : html`<${Loading} />`;
}

document.documentElement.dataset.theme = recall("theme", "system");
connect(recall("key", ""));
render(html`<${App} />`, document.body);
