// The committed part of a conversation, entry by entry.
import { compact, dateTime, duration, money, sentence } from "../lib/format.js";
import { Markdown } from "../lib/markdown.js";
import { href } from "../lib/router.js";
import { CopyButton, Icon, Notice } from "../lib/ui.js";
import { html, useMemo, useState } from "../lib/view.js";
import { attachedFile, Pictures, TextFile } from "./attachments.js";
import { ToolCall } from "./tools.js";

/**
 * @typedef {import("./types.js").Entry} Entry
 * @typedef {import("./types.js").RunState} RunState
 * @typedef {import("../lib/view.js").Children} Children
 */

/** @param {Entry} entry @param {string} type */
const blocks = (entry, type) => entry.message?.content?.filter((block) => block.type === type) ?? [];

/** Returns a message's text. The gateway has already removed the marker for a silent reply. @param {Entry} entry */
export const textOf = (entry) => blocks(entry, "text").map((block) => block.text ?? "").join("\n\n").trim();

/** A collapsed section, whose text is rendered only when it is opened. @param {{kind: string, icon: string, label: string, text: string}} props */
function Fold({ kind, icon, label, text }) {
  const [open, setOpen] = useState(false);
  return html`<details class="fold ${kind}" onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}>
    <summary><${Icon} name=${icon} />${label}<${Icon} name="chevron-right" /></summary>
    ${open && html`<${Markdown} text=${text} />`}
  </details>`;
}

/** @param {{text: string, busy?: boolean}} props */
export const Reasoning = ({ text, busy }) => html`<${Fold} kind=${busy ? "busy" : ""} icon="brain" label=${busy ? "Thinking…" : "Reasoning"} text=${text} />`;

/** @param {{icon: string, text: string}} props */
const Marker = ({ icon, text }) => html`<div class="marker"><span><${Icon} name=${icon} /> ${text}</span></div>`;

/** What the user said. @param {{text: string, kind?: string, files?: Children, children?: Children}} props */
export function Bubble({ text, kind = "", files, children }) {
  return html`<div class="said ${kind}">
    <h2 class="unseen">User</h2>
    <div class="row files">${files}</div>
    ${text && html`<div class="bubble" dir="auto">${text}</div>`}
    ${children && html`<div class="row small muted">${children}</div>`}
  </div>`;
}

/** Labels for the senders that are not people. Their messages are shown collapsed. */
const automaticSenders = new Map([["heartbeat", "Heartbeat"], ["cron", "Scheduled job"]]);

/** @param {{entry: Entry, run?: RunState, sessionId: string}} props */
function UserMessage({ entry, run, sessionId }) {
  const label = entry.message?.synthetic ? "A note to the model" : automaticSenders.get(run?.channel ?? "");
  if (label) return html`<${Fold} kind="marker" icon="info" label=${label} text=${`${entry.message?.preamble ?? ""}\n\n${textOf(entry)}`} />`;
  const parts = blocks(entry, "text").map(({ text = "" }) => ({ text, file: attachedFile(text) }));
  const files = html`${blocks(entry, "image").length > 0 && html`<${Pictures} sessionId=${sessionId} entry=${entry} />`}
    ${parts.map(({ file }) => file && html`<${TextFile} ...${file} />`)}`;
  const text = parts.flatMap((part) => (part.file ? [] : [part.text])).join("\n");
  const source = [run?.guest && `from guest ${run.guest}`, run?.channel && run.channel !== "webchat" && `via ${run.channel}`];
  return html`<${Bubble} text=${text} files=${files}>${source.filter(Boolean).join(" ")}<//>`;
}

/** @param {{entry: Entry, results: Entry[], run?: RunState, sessionId: string}} props */
function ModelMessage({ entry, results, run, sessionId }) {
  const thinking = blocks(entry, "thinking").map((block) => block.thinking ?? "").join("\n\n").trim();
  const text = textOf(entry);
  return html`
    ${thinking && html`<${Reasoning} text=${thinking} />`}
    ${text && html`<h2 class="unseen">Agent</h2><${Markdown} text=${text} />`}
    ${blocks(entry, "toolCall").map((call) => html`
      <${ToolCall} call=${call} run=${run} sessionId=${sessionId} result=${results.find((e) => e.message?.toolCallId === call.id)} />`)}`;
}

/** How a run ended and what it cost. `last` is its last entry. @param {{last: Entry, run?: RunState}} props */
function RunSummary({ last, run }) {
  const outcome = run?.outcome;
  const { model, usage } = outcome ?? last.message ?? {};
  const reply = last.message?.role === "assistant" ? textOf(last) : "";
  const facts = [
    outcome?.status === "aborted" && (outcome.error === "stopped" ? "Stopped" : sentence(outcome.error ?? "stopped")),
    outcome?.status === "ok" && !reply && "No reply",
    model,
    usage?.totalTokens && `${compact(usage.totalTokens)} tokens`,
    usage?.cost.total && money(usage.cost.total),
    outcome && duration(Date.parse(outcome.endedAt) - Date.parse(outcome.startedAt)),
  ];
  return html`
    ${outcome?.notices?.map((notice) => html`<${Notice}>${notice}<//>`)}
    ${outcome?.status === "error" && html`<${Notice} tone="danger">${sentence(outcome.error ?? "")}<//>`}
    <footer class="ending row small muted">
      ${reply && html`<${CopyButton} text=${reply} label="Copy the reply" />`}
      <span title=${dateTime(last.time)}>${facts.filter(Boolean).join(" · ")}</span>
      ${run && last.runId && html`<a href=${href("runs", last.runId)}><${Icon} name="activity" /> Inspect run</a>`}
    </footer>`;
}

/** @param {{entry: Entry}} props */
function Compaction({ entry: { compaction } }) {
  if (!compaction?.summary) return html`<${Marker} icon="rotate-ccw" text="The context starts afresh here" />`;
  const saved = compaction.tokensAfter ? `: ${compact(compaction.tokensBefore)} → ${compact(compaction.tokensAfter)} tokens` : "";
  return html`<${Fold} kind="marker" icon="fold-vertical" label="Earlier messages were summarised${saved}" text=${compaction.summary} />`;
}

export const Recovered = () => html`<${Marker} icon="refresh-cw" text="chela was cut off, and recovered this run" />`;

/**
 * An entry with the tool results that follow it. A long conversation stays quick, since a step is drawn again only if it has changed.
 * @param {{entry: Entry, results: Entry[], run?: RunState, ends: boolean, sessionId: string, found: boolean}} props
 */
function Step({ entry, results, run, ends, sessionId, found }) {
  return useMemo(() => {
    const role = entry.message?.role;
    const ended = ends && !run?.compact && (run ? run.state === "ended" : role === "assistant");
    return html`<article class="step ${found ? "found" : ""}" data-seq=${entry.seq}>
      ${role === "user" && html`<${UserMessage} entry=${entry} run=${run} sessionId=${sessionId} />`}
      ${ended && run?.recovered && html`<${Recovered} />`}
      ${role === "assistant" && html`<${ModelMessage} entry=${entry} results=${results} run=${run} sessionId=${sessionId} />`}
      ${entry.compaction && html`<${Compaction} entry=${entry} />`}
      ${ended && html`<${RunSummary} last=${entry} run=${run} />`}
    </article>`;
  }, [entry, results.length, run?.state, ends, found]);
}

/** @param {{aside: import("./conversation.js").Aside}} props */
function Command({ aside: { text, outcome } }) {
  return html`<article class="step">
    <${Bubble} text=${text} kind="command" />
    ${outcome.status === "ok" ? html`<div class="answer"><${Markdown} text=${outcome.reply ?? ""} /></div>` : html`<${Notice} tone="danger">${sentence(outcome.error ?? "")}<//>`}
  </article>`;
}

/** @param {{view: import("./types.js").View, asides: import("./conversation.js").Aside[], found: number}} props */
export function Messages({ view, asides, found }) {
  return useMemo(() => {
    /** @type {{entry: Entry, results: Entry[]}[]} */
    const steps = [];
    for (const entry of view.entries) {
      if (entry.message?.role === "toolResult") steps.findLast((s) => s.entry.message?.role === "assistant")?.results.push(entry);
      else if (entry.message || entry.compaction) steps.push({ entry, results: [] });
    }
    const between = (/** @type {number} */ from, to = Infinity) =>
      asides.filter(({ after }) => after >= from && after < to).map((aside) => html`<${Command} key=${aside.id} aside=${aside} />`);
    return [...between(0, steps[0]?.entry.seq), ...steps.flatMap(({ entry, results }, i) => {
      const next = steps[i + 1]?.entry;
      // An imported entry has no run, and its turn ends where the user speaks again.
      const ends = entry.runId ? next?.runId !== entry.runId : next?.message?.role !== "assistant";
      return [html`<${Step} key="${view.session.sessionId}/${entry.seq}" entry=${entry} results=${results} ends=${ends} found=${entry.seq === found}
        run=${entry.runId ? view.runs[entry.runId] : undefined} sessionId=${view.session.sessionId} />`, ...between(entry.seq, next?.seq)];
    })];
  }, [view, asides, found]);
}
