// The dialog that undoes or redoes a turn. It says first what would change, and afterwards what did.
import { count, number, sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useSettled } from "../lib/gestures.js";
import { useQuery } from "../lib/query.js";
import { Button, Dialog, Failure, Loaded, Notice, toast } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";

/**
 * @typedef {{path?: string, reason: string}} Omission
 * @typedef {{redo: boolean, applied: boolean, failed?: boolean, total: number, files: {path: string, action: string}[],
 *   leftAlone: Omission[], notCovered: Omission[]}} Report
 */

/** @type {Record<string, string[]>} What each action is called before it is done, and afterwards. */
const actionNames = { restore: ["Restore", "Restored"], recreate: ["Recreate", "Recreated"], remove: ["Remove", "Removed"], chmod: ["Set mode", "Mode set"] };

/** @param {{title: string, list: Omission[]}} props */
export function Omissions({ title, list }) {
  return list.length > 0 && html`<div class="paths">
    <h3>${title}</h3>
    <ul tabindex="0" aria-label=${title}>${list.map(({ path, reason }) => html`<li>${path ? html`<code>${path}</code>: ${reason}` : sentence(reason)}</li>`)}</ul>
  </div>`;
}

/** @param {{report: Report}} props */
function Paths({ report: { applied, total, files, leftAlone, notCovered } }) {
  const title = `${applied ? "Changed" : "This will change"} ${total ? count(total, "file") : "nothing"}`;
  return html`<div class="paths">
      <h3>${title}</h3>
      ${total > 0 && html`<ul tabindex="0" aria-label=${title}>
        ${files.map(({ path, action }) => html`<li><span class="muted">${actionNames[action][Number(applied)]}</span> <code>${path}</code></li>`)}
        ${total > files.length && html`<li>and ${number(total - files.length)} more</li>`}
      </ul>`}
    </div>
    <${Omissions} title="Left alone" list=${leftAlone} />
    <${Omissions} title="Not covered" list=${notCovered} />`;
}

/** `due` says whether the turn is still the next one. @param {{turn: import("./changes.js").Turn, redo: boolean, due: boolean, onClose: () => void}} props */
export function UndoDialog({ turn, redo, due, onClose }) {
  const [{ busy, done, error }, setState] = useState(/** @type {{busy?: boolean, done?: Report, error?: Error}} */ ({}));
  const request = { sessionKey: turn.sessionKey, turn: turn.id, redo };
  const preview = useQuery(due && !done ? "chela.undo" : null, request);
  const settled = useSettled(JSON.stringify(preview.data ?? null)); // The button appears by itself, with the list.
  const [verb, past] = redo ? ["Redo", "Redone"] : ["Undo", "Undone"];
  const close = html`<${Button} onClick=${onClose}>Done<//>`;
  async function apply() {
    setState({ busy: true });
    try {
      /** @type {Report} */
      const report = await call("chela.undo", { ...request, apply: true });
      if (report.leftAlone.length) return setState({ done: report });
      toast(`${past}: ${report.total ? count(report.total, "file") : "nothing"} changed`);
      onClose();
    } catch (error) {
      setState({ error: /** @type {Error} */ (error) });
    }
  }
  if (done) {
    return html`<${Dialog} title=${done.total ? `Partly ${past.toLowerCase()}` : `Nothing was ${past.toLowerCase()}`} onClose=${onClose} actions=${close}>
      ${done.failed && html`<${Notice} tone="danger">Some files could not be changed.${due && ` Mend the cause, and ${verb} tries them once more.`}<//>`}
      <${Paths} report=${done} />
    <//>`;
  }
  if (!due && !busy) {
    const became = turn.status === (redo ? "done" : "undone") ? `has been ${past.toLowerCase()} meanwhile` : "is no longer the next one";
    return html`<${Dialog} title="${verb} this turn?" onClose=${onClose} actions=${close}><${Notice}>This turn ${became}.<//><//>`;
  }
  const actions = html`<${Button} onClick=${onClose}>Cancel<//>
    ${preview.data && html`<${Button} kind="primary" type="submit" busy=${busy} disabled=${!settled}>${preview.data.total ? `${verb} the changes` : "Pass over this turn"}<//>`}`;
  return html`<${Dialog} title="${verb} this turn?" onClose=${onClose} onSubmit=${apply} actions=${actions}>
    ${turn.request && html`<p class="muted">“${turn.request}”</p>`}
    <${Loaded} query=${preview}>${(/** @type {Report} */ report) => html`<${Paths} report=${report} />`}<//>
    ${error && html`<${Failure} error=${error} />`}
  <//>`;
}
