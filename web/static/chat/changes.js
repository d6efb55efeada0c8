// What each turn did to files, shown where the turn ends.
import { FileCards } from "../lib/files.js";
import { count, number } from "../lib/format.js";
import { useQuery } from "../lib/query.js";
import { Badge, Button, Icon, Loaded } from "../lib/ui.js";
import { html, useEffect, useMemo, useState } from "../lib/view.js";
import { ChangedLines, changesInPatch } from "./diffs.js";
import { Omissions, UndoDialog } from "./undo.js";

/**
 * @typedef {import("./types.js").View} View
 * @typedef {{id: number, runId: string, sessionKey: string, request: string, time: string,
 *   status: "done" | "undoing" | "undone" | "redoing", paths: number, undone: number}} Turn
 * @typedef {{turns: Turn[], nextUndo: number, nextRedo: number}} History
 * @typedef {{turn: Turn | null, patch: string, omitted: number, notCovered: import("./undo.js").Omission[]}} Diff
 */

const maxPatchBytes = 200_000;

/** @param {{turn: Turn}} props */
function TurnDiff({ turn: { id, sessionKey } }) {
  const query = useQuery("chela.diff", { sessionKey, turn: id, maxBytes: maxPatchBytes });
  const changes = useMemo(() => changesInPatch(query.data?.patch ?? ""), [query.data]);
  return html`<${Loaded} query=${query}>${(/** @type {Diff} */ { turn, omitted, notCovered }) => html`
    ${changes.map((change) => html`<${ChangedLines} change=${change} />`)}
    ${!turn && html`<p class="muted small">This turn is no longer on record.</p>`}
    ${omitted > 0 && html`<p class="muted small">The diff is cut here, with ${count(omitted, "file")} to go. <code>chela diff</code> shows more.</p>`}
    <${Omissions} title="Not covered by undo" list=${notCovered} />`}
  <//>`;
}

/** @param {{turn: Turn, sessionId: string}} props */
function WrittenFiles({ turn: { id, sessionKey }, sessionId }) {
  const { data } = useQuery("chela.files.written", { sessionKey, sessionId, turn: id });
  return data?.length > 0 && html`<${FileCards} files=${data} session=${{ sessionKey, sessionId }} />`;
}

/** @param {{turn: Turn}} props */
function UndoState({ turn: { status, paths, undone } }) {
  if (status === "done") return null;
  if (status !== "undone") return html`<${Badge} tone="danger">${status === "undoing" ? "Undo" : "Redo"} not finished<//>`;
  if (!undone) return html`<${Badge} tone="warn">Nothing put back<//>`;
  return undone < paths ? html`<${Badge} tone="warn">${number(undone)} of ${number(paths)} put back<//>` : html`<${Badge}>Undone<//>`;
}

/** @param {{turn: Turn, history: History, sessionId: string, busy: boolean}} props */
function TurnChanges({ turn, history, sessionId, busy }) {
  const [open, setOpen] = useState(false);
  const [asking, setAsking] = useState("");
  const due = [turn.id === history.nextUndo && "Undo", turn.id === history.nextRedo && "Redo"].filter(Boolean);
  return html`<section class="tool changes" role="group" aria-label="Changes to files">
    <div class="row">
      <${Button} kind="quiet small" aria-expanded=${open} onClick=${() => setOpen(!open)}>
        <${Icon} name="chevron-right" />${turn.paths ? `Changed ${count(turn.paths, "file")}` : "May have changed files"}
      <//>
      <span class="grow"><${UndoState} turn=${turn} /></span>
      ${due.map((action) => html`<${Button} kind="quiet small" icon=${action === "Undo" ? "rotate-ccw" : "refresh-cw"} disabled=${busy}
        onClick=${() => setAsking(action || "")}>${action}<//>`)}
    </div>
    ${open && html`<${TurnDiff} turn=${turn} /><${WrittenFiles} key=${turn.status} turn=${turn} sessionId=${sessionId} />`}
    ${open && !due.length && turn.status === "done" && html`<p class="muted small">To undo this, undo the later turns first.</p>`}
    ${asking && html`<${UndoDialog} turn=${turn} redo=${asking === "Redo"} due=${due.includes(asking)} onClose=${() => setAsking("")} />`}
  </section>`;
}

/**
 * Returns the entry after which a turn's changes belong, or 0 if that is not in view. A sub-agent's turn has no entries
 * here, and goes with the run that was the latest when it began.
 * @param {Turn} turn @param {View} view
 */
function placeOf(turn, { entries, session, active }) {
  const began = Date.parse(turn.time);
  const runId = entries.some((e) => e.runId === turn.runId) ? turn.runId : entries.findLast((e) => Date.parse(e.time) <= began)?.runId;
  const last = runId && runId !== active && entries.findLast((e) => e.runId === runId);
  return last && (last !== entries.at(-1) || last.seq >= session.entries) ? last.seq : 0;
}

/** Returns the asides with the turns' changes before them. @param {import("./messages.js").Aside[]} asides @param {View} view */
export function useWithChanges(asides, view) {
  const { key, entries } = view.session;
  const busy = !!view.active;
  // A sub-agent's turn changes the history with no change to this conversation.
  const { data, reload } = useQuery(entries ? "chela.changes" : null, { sessionKey: key }, { events: ["chela.changed"], everyMs: 30_000 });
  useEffect(() => {
    if (!busy) reload();
  }, [busy, entries]);
  return useMemo(() => {
    /** @type {Turn[]} */
    const turns = data?.turns ?? [];
    const cards = turns.toReversed().flatMap((turn) => {
      const after = placeOf(turn, view);
      return after ? [{ after, content: html`<${TurnChanges} key="turn ${turn.id}" turn=${turn} history=${data} sessionId=${view.session.sessionId} busy=${busy} />` }] : [];
    });
    return [...cards, ...asides];
  }, [asides, view, data]);
}
