// The offer of a model with which memory is searched by meaning.
import { call, on } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { Button, Dialog, Failure, Notice, toast } from "../lib/ui.js";
import { html, Shared, useState } from "../lib/view.js";
import { Option } from "./parts.js";

/** @typedef {{key: string, languages: string, bytes: number}} Offer */

/** The download goes on while other pages are shown. */
const setup = new Shared(/** @type {{percent?: number, error?: Error}} */ ({}));
on("chela.memory.progress", ({ percent }) => setup.set({ percent }));

/** @param {string} agentId @param {string} model */
async function install(agentId, model) {
  setup.set({ percent: 0 });
  try {
    await call("chela.memory.setup", { agentId, model });
    toast("Memory is now searched by meaning too");
    setup.set({});
  } catch (error) {
    setup.set({ error: /** @type {Error} */ (error) });
  }
}

/** @param {{agentId: string, offers: Offer[], onClose: () => void}} props */
function ModelChooser({ agentId, offers, onClose }) {
  const [model, setModel] = useState(offers[0].key);
  function submit() {
    install(agentId, model);
    onClose();
  }
  return html`<${Dialog} title="Search by meaning" onClose=${onClose} onSubmit=${submit} submitLabel="Download">
    <p>This takes a small model, which is downloaded once from Hugging Face and runs on the gateway's machine. It needs no key, and no text leaves.</p>
    <div class="stack tight" role="radiogroup" aria-label="Model">${offers.map(({ key, languages, bytes }) => html`
      <${Option} name="embedding" title="For ${languages}" checked=${key === model} onChange=${() => setModel(key)}>${Math.round(bytes / 1e6)} MB<//>`)}
    </div>
  <//>`;
}

/** @param {{agentId: string, error?: Error}} props */
function Invitation({ agentId, error }) {
  const [choosing, setChoosing] = useState(false);
  /** @type {Offer[] | undefined} */
  const offers = useQuery("chela.memory.status", { agentId }).data?.offers;
  return html`${error && html`<${Failure} error=${error} />`}
    ${offers && html`<${Notice} action=${html`<${Button} kind="small" onClick=${() => setChoosing(true)}>Set up<//>`}>
      The search goes by words alone. With a small local model, “vehicle” finds “car” too.
    <//>`}
    ${offers && choosing && html`<${ModelChooser} agentId=${agentId} offers=${offers} onClose=${() => setChoosing(false)} />`}`;
}

/** @param {{agentId: string}} props */
export function EmbeddingOffer({ agentId }) {
  const { percent, error } = setup.use();
  if (percent === undefined) return html`<${Invitation} agentId=${agentId} error=${error} />`;
  return html`<${Notice} action=${html`<progress max="100" aria-label="Setting up" ...${percent < 100 && { value: percent }} />`}>
    ${percent < 100 ? `Downloading the model: ${percent}%. Keep this tab open.` : "Reading the notes and conversations with the new model…"}
  <//>`;
}
