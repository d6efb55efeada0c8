// The committed part of a conversation, entry by entry.
import { FileCards } from "../lib/files.js";
import { compact, dateTime, duration, money, sentence } from "../lib/format.js";
import { Markdown } from "../lib/markdown.js";
import { href } from "../lib/router.js";
import { Button, CopyButton, Icon, Notice } from "../lib/ui.js";
import { html, useMemo, useState } from "../lib/view.js";
import { attachedFile, attachmentsOf, Pictures, TextFile } from "./attachments.js";
import { appendToDraft } from "./drafts.js";
import { send } from "./outbox.js";
import { partsOf } from "./session.js";
import { ToolCall } from "./tools.js";

/**
 * @typedef {import("./types.js").Entry} Entry
 * @typedef {import("./types.js").RunState} RunState
 * @typedef {import("../lib/view.js").Children} Children
 * @typedef {{sessionKey: string, sessionId: string}} Source The conversation that an entry is in.
 * @typedef {{after: number, content: Children}} Aside Something to show after the entry with that sequence number.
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

/** What the user said. @param {{text: string, kind?: string, files?: Children, action?: Children, children?: Children}} props */
export function Bubble({ text, kind = "", files, action, children }) {
  return html`<div class="said ${kind}">
    <h2 class="unseen">User</h2>
    <div class="row files">${files}</div>
    <div class="words">${action}${text && html`<div class="bubble" dir="auto">${text}</div>`}</div>
    ${children && html`<div class="row small muted">${children}</div>`}
  </div>`;
}

/** Labels for the senders that are not people. Their messages are shown collapsed. */
const automaticSenders = new Map([["heartbeat", "Heartbeat"], ["cron", "Scheduled job"]]);

/** @param {{entry: Entry, run?: RunState, source: Source, sessionKey?: string}} props */
function UserMessage({ entry, run, source: { sessionKey: key, sessionId }, sessionKey }) {
  if (run?.retry && entry.message?.synthetic) return html`<${Fold} kind="marker" icon="refresh-cw" label="Tried again" text=${textOf(entry)} />`;
  const label = entry.message?.synthetic ? "A note to the model" : automaticSenders.get(run?.channel ?? "");
  if (label) return html`<${Fold} kind="marker" icon="info" label=${label} text=${`${entry.message?.preamble ?? ""}\n\n${textOf(entry)}`} />`;
  const parts = blocks(entry, "text").map(({ text = "" }) => ({ text, file: attachedFile(text) }));
  const files = html`${blocks(entry, "image").length > 0 && html`<${Pictures} sessionId=${sessionId} entry=${entry} />`}
    ${parts.map(({ file }) => file && html`<${TextFile} ...${file} agentId=${partsOf(key).agent} />`)}`;
  const text = parts.flatMap((part) => (part.file ? [] : [part.text])).join("\n");
  const source = [run?.guest && `from guest ${run.guest}`, run?.channel && run.channel !== "webchat" && `via ${run.channel}`];
  const edit = sessionKey && !run?.guest && html`<${Button} kind="quiet small" icon="pencil" label="Edit and send again"
    onClick=${() => appendToDraft(sessionKey, text, attachmentsOf(sessionId, entry))} />`;
  return html`<${Bubble} text=${text} files=${files} action=${edit}>${source.filter(Boolean).join(" ")}<//>`;
}

/** @param {{entry: Entry, results: Entry[], run?: RunState, source: Source}} props */
function ModelMessage({ entry, results, run, source }) {
  const thinking = blocks(entry, "thinking").map((block) => block.thinking ?? "").join("\n\n").trim();
  const text = textOf(entry);
  return html`
    ${thinking && html`<${Reasoning} text=${thinking} />`}
    ${text && html`<h2 class="unseen">Agent</h2><${Markdown} text=${text} />`}
    <${FileCards} files=${entry.files} session=${source} />
    ${blocks(entry, "toolCall").map((call) => html`
      <${ToolCall} call=${call} run=${run} source=${source} result=${results.find((e) => e.message?.toolCallId === call.id)} />`)}`;
}

/** How a run ended and what it cost. `last` is its last entry. @param {{last: Entry, run?: RunState, onRetry?: () => void}} props */
function RunSummary({ last, run, onRetry }) {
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
    ${outcome?.skipped && html`<${Notice}>${outcome.skipped}<//>`}
    ${outcome?.status === "error" && html`<${Notice} tone="danger" action=${onRetry && html`<${Button} kind="small" icon="refresh-cw" onClick=${onRetry}>Retry<//>`}>${sentence(outcome.error ?? "")}<//>`}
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
 * @param {{entry: Entry, results: Entry[], run?: RunState, ends: boolean, source: Source, found: boolean, sessionKey?: string, latest: boolean}} props
 */
function Step({ entry, results, run, ends, source, found, sessionKey, latest }) {
  return useMemo(() => {
    // The id is the same in every tab, so one failure is retried once.
    const retry = latest && sessionKey && run?.channel === "webchat" ? () => send(sessionKey, "/retry", [], `retry-${source.sessionId}-${entry.seq}`) : undefined;
    const role = entry.message?.role;
    const ended = ends && !run?.compact && (run ? run.state === "ended" : role === "assistant");
    return html`<article class="step ${found ? "found" : ""}" data-seq=${entry.seq}>
      ${role === "user" && html`<${UserMessage} entry=${entry} run=${run} source=${source} sessionKey=${sessionKey} />`}
      ${ended && run?.recovered && html`<${Recovered} />`}
      ${role === "assistant" && html`<${ModelMessage} entry=${entry} results=${results} run=${run} source=${source} />`}
      ${entry.compaction && html`<${Compaction} entry=${entry} />`}
      ${ended && html`<${RunSummary} last=${entry} run=${run} onRetry=${retry} />`}
    </article>`;
  }, [entry, results.length, run?.state, ends, found, sessionKey, latest]);
}

/**
 * `sessionKey` is given if the session takes messages, and adds the buttons that send one.
 * @param {{view: import("./types.js").View, asides: Aside[], found: number, sessionKey?: string}} props
 */
export function Messages({ view, asides, found, sessionKey }) {
  return useMemo(() => {
    /** @type {{entry: Entry, results: Entry[]}[]} */
    const steps = [];
    for (const entry of view.entries) {
      if (entry.message?.role === "toolResult") steps.findLast((s) => s.entry.message?.role === "assistant")?.results.push(entry);
      else if (entry.message || entry.compaction) steps.push({ entry, results: [] });
    }
    const [first, last] = [view.entries[0]?.seq ?? 1, view.entries.at(-1)?.seq ?? 0];
    const source = { sessionKey: view.session.key, sessionId: view.session.sessionId };
    const atEnd = last >= view.session.entries;
    const latest = atEnd && !view.active && !view.waiting.length && steps.findLast((s) => s.entry.message)?.entry;
    const between = (/** @type {number} */ from, to = atEnd ? Infinity : last + 1) => asides.filter(({ after }) => after >= from && after < to).map(({ content }) => content);
    return [...between(first - 1, steps[0]?.entry.seq), ...steps.flatMap(({ entry, results }, i) => {
      const next = steps[i + 1]?.entry;
      // An imported entry has no run, and its turn ends where the user speaks again.
      const ends = entry.runId ? next?.runId !== entry.runId : next?.message?.role !== "assistant";
      return [html`<${Step} key="${view.session.sessionId}/${entry.seq}" entry=${entry} results=${results} ends=${ends} found=${entry.seq === found}
        run=${entry.runId ? view.runs[entry.runId] : undefined} source=${source} sessionKey=${sessionKey} latest=${entry === latest} />`,
      ...between(entry.seq, next?.seq)];
    })];
  }, [view, asides, found, sessionKey]);
}
