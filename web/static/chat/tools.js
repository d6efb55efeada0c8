// A tool call in the conversation: one line that opens to what went in and what came out.
import Diff from "../vendor/diff.js";
import { connection } from "../lib/gateway.js";
import { Icon } from "../lib/ui.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Pictures } from "./attachments.js";

/** @typedef {import("./types.js").Block} Block @typedef {{sign: string, text: string}} Line */

const contextLines = 3;
const maxLines = 400;

/** @param {string} before @param {string} after @returns {Line[]} */
function diff(before, after) {
  // Each line keeps its end, since the differ drops empty tokens.
  const lines = (/** @type {string} */ text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/).map((line) => `${line}\n`) : []);
  const differ = Object.assign(new Diff(), { tokenize: lines, join: (/** @type {string[]} */ tokens) => tokens });
  /** @type {{value: string[], added?: boolean, removed?: boolean}[]} */
  const changes = /** @type {any} */ (differ.diff(before, after, { maxEditLength: 500 })) ?? [{ removed: true, value: lines(before) }, { added: true, value: lines(after) }];
  return changes.flatMap(({ value, added, removed }) => {
    const sign = added ? "+" : removed ? "-" : " ";
    const fold = sign === " " && value.length > 2 * contextLines + 1;
    return (fold ? [...value.slice(0, contextLines), "⋯", ...value.slice(-contextLines)] : value).map((text) => ({ sign, text }));
  });
}

/** The changes that a call asks for. Its arguments come from a model, and may have any shape. @param {Block} call @returns {Line[][]} */
function hunksOf({ name, arguments: args = {} }) {
  if (name === "write" && typeof args.content === "string") return [diff("", args.content)];
  if (name !== "edit") return [];
  return (Array.isArray(args.edits) ? args.edits : [args]).flatMap((edit) => {
    const [before, after] = [edit?.oldText ?? edit?.old_string, edit?.newText ?? edit?.new_string];
    return typeof before === "string" && typeof after === "string" ? [diff(before, after)] : [];
  });
}

/** @param {{lines: Line[]}} props */
function Hunk({ lines }) {
  return html`<pre class="diff" tabindex="0">
    ${lines.slice(0, maxLines).map(({ sign, text }) => html`<${sign === "+" ? "ins" : sign === "-" ? "del" : "span"}>${text}<//>`)}
    ${lines.length > maxLines && html`<span class="muted">and ${lines.length - maxLines} more lines</span>`}
  </pre>`;
}

/**
 * @param {{call: Block, result?: import("./types.js").Entry, run?: import("./types.js").RunState, sessionId: string}} props
 */
export function ToolCall({ call, result, run, sessionId }) {
  const args = call.arguments ?? {};
  const declared = connection.value.hello?.tools[call.name ?? ""];
  const icon = declared?.icon || "wrench";
  const mainArgument = args[declared?.mainArgument || (Object.keys(args).find((name) => typeof args[name] === "string") ?? "")] ?? args.file_path;
  const hunks = useMemo(() => hunksOf(call), [call]);
  const total = (/** @type {string} */ sign) => hunks.flat().filter((line) => line.sign === sign).length;
  const [open, setOpen] = useState(call.name === "edit" && hunks.length > 0 && hunks.flat().length <= 30);
  const failed = result?.message?.isError;
  const output = result?.message?.content?.map((block) => block.text ?? "").join("\n").trim();

  let status = html`<span class="unseen">done</span><span class="tool-ok"><${Icon} name="check" /></span>`;
  if (failed) status = html`<span class="tool-failed">failed</span>`;
  else if (!result && run?.state === "parked") status = html`<span class="muted">waiting</span>`;
  else if (!result) status = run && run.state !== "ended" ? html`<span class="spinner" role="img" aria-label="running" />` : html``;

  return html`<details class="tool" open=${open} onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
    <summary>
      <${Icon} name=${icon} /><b class="clip">${call.name}</b>
      <code class="grow clip">${typeof mainArgument === "string" ? mainArgument.slice(0, 300) : ""}</code>
      ${hunks.length > 0 && !failed && html`<span class="tool-ok">+${total("+")}</span>${total("-") > 0 && html`<span class="tool-failed">−${total("-")}</span>`}`}
      ${status}<${Icon} name="chevron-right" />
    </summary>
    ${open && html`
      ${hunks.map((lines) => html`<${Hunk} lines=${lines} />`)}
      ${!hunks.length && html`<pre class="tool-input" tabindex="0">${typeof mainArgument === "string" && Object.keys(args).length === 1 ? mainArgument : JSON.stringify(args, null, 2)}</pre>`}
      ${output && (failed || !hunks.length) && html`<pre tabindex="0">${output}</pre>`}
      ${result && html`<${Pictures} sessionId=${sessionId} entry=${result} />`}`}
  </details>`;
}
