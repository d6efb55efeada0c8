// A tool call in the conversation: one line that opens to what went in and what came out.
import { FileCards } from "../lib/files.js";
import { callStatus } from "../lib/format.js";
import { connection } from "../lib/gateway.js";
import { Icon } from "../lib/ui.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Pictures } from "./attachments.js";
import { ChangedLines, changesAsked, changesMade } from "./diffs.js";

/** @typedef {import("./types.js").Message} Message @typedef {import("./types.js").RunState} RunState */

/** An edit of up to this many lines is shown unfolded. */
const shortEdit = 30;

/** @param {{result?: Message, run?: RunState}} props */
function Status({ result, run }) {
  if (!result) {
    if (run?.state === "parked") return html`<span class="muted">waiting</span>`;
    return run && run.state !== "ended" ? html`<span class="spinner" role="img" aria-label="running" />` : null;
  }
  if (result.callStatus) return html`<span class="tool-unfinished">${callStatus(result.callStatus)}</span>`;
  if (result.isError) return html`<span class="tool-failed">${result.details?.status === "killed" ? "ended early" : "failed"}</span>`;
  if (result.details?.status === "running") return html`<span class="muted">left running</span>`;
  return html`<span class="unseen">done</span><span class="tool-ok"><${Icon} name="check" /></span>`;
}

/** @param {{diffs: import("./types.js").FileDiff[]}} props */
function LineCounts({ diffs }) {
  const total = (/** @type {"added" | "removed"} */ which) => diffs.reduce((sum, diff) => sum + diff[which], 0);
  return html`${total("added") > 0 && html`<span class="tool-ok">+${total("added")}</span>`}
    ${total("removed") > 0 && html`<span class="tool-failed">−${total("removed")}</span>`}`;
}

/** Returns the diffs in a result. An imported result, or another tool's, may have details of any shape. @param {Message} [result] */
function diffsOf(result) {
  const diffs = result?.details?.diffs;
  const valid = Array.isArray(diffs) && diffs.every((diff) => typeof diff?.added === "number" && typeof (diff.hunks ?? "") === "string");
  return valid ? diffs : undefined;
}

/** @param {{call: import("./types.js").Block, result?: import("./types.js").Entry, run?: RunState, source: import("./messages.js").Source}} props */
export function ToolCall({ call, result, run, source }) {
  const args = call.arguments ?? {};
  const declared = connection.value.hello?.tools[call.name ?? ""];
  const mainArgument = args[declared?.mainArgument || (Object.keys(args).find((name) => typeof args[name] === "string") ?? "")] ?? args.file_path;
  const diffs = diffsOf(result?.message);
  const changes = useMemo(() => (diffs ? changesMade(diffs) : changesAsked(call)), [call, diffs]);
  const lineCount = changes.reduce((sum, { lines }) => sum + lines.length, 0);
  const [open, setOpen] = useState(call.name === "edit" && lineCount > 0 && lineCount <= shortEdit);
  const output = result?.message?.content?.map((block) => block.text ?? "").join("\n").trim();

  return html`<details class="tool" open=${open} onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
    <summary>
      <${Icon} name=${declared?.icon || "wrench"} /><b class="clip">${call.name}</b>
      <code class="grow clip">${typeof mainArgument === "string" ? mainArgument.slice(0, 300) : ""}</code>
      ${diffs && html`<${LineCounts} diffs=${diffs} />`}
      <${Status} result=${result?.message} run=${run} /><${Icon} name="chevron-right" />
    </summary>
    ${open && html`
      ${changes.map((change) => html`<${ChangedLines} change=${change} />`)}
      ${!changes.length && html`<pre class="tool-input" tabindex="0">${typeof mainArgument === "string" && Object.keys(args).length === 1 ? mainArgument : JSON.stringify(args, null, 2)}</pre>`}
      ${output && html`<pre tabindex="0">${output}</pre>`}
      ${result && html`<${Pictures} sessionId=${source.sessionId} entry=${result} /><${FileCards} files=${result.files} session=${source} />`}`}
  </details>`;
}
