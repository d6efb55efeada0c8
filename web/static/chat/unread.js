// The replies that wait to be read, in the conversations that this browser has had open. They are found by reading the
// sessions and not from events, so one that came while the phone slept is found too.
import { sentence } from "../lib/format.js";
import { call, connection, on } from "../lib/gateway.js";
import { looking } from "../lib/presence.js";
import { coalesced } from "../lib/query.js";
import { Stored } from "../lib/storage.js";
import { Shared } from "../lib/view.js";

/** @typedef {import("./types.js").FoundSession} FoundSession @typedef {import("./types.js").View} View */
/** @typedef {{place: string, unread?: boolean}} Mark How far a session has been checked, and whether a reply up to there waits. */

const maxMarks = 200;
/** @type {FoundSession[]} */
const notRead = [];

/** The chats that were used last, the latest first. */
export const recentChats = new Shared(notRead);

/** By session key. */
export const marks = new Stored("marks", /** @type {Record<string, Mark>} */ ({}));

/** @param {string} key @param {Mark} mark */
function setMark(key, mark) {
  marks.update((all) => Object.fromEntries([...Object.entries(all).filter(([other]) => other !== key).slice(1 - maxMarks), [key, mark]]));
}

/** @param {import("./types.js").Session} session */
const endOf = ({ sessionId, entries }) => `${sessionId}/${entries}`;

/** Returns what the last turn has to tell. Somebody who wrote from a chat app or a terminal is answered there. @param {View} view */
function newsOf({ entries, runs }) {
  const { message, runId = "" } = entries.at(-1) ?? {};
  const { channel = "", outcome } = runs[runId] ?? {};
  if (!["webchat", "cron", "heartbeat", "hook"].includes(channel)) return "";
  if (outcome?.status === "error") return `It failed. ${sentence(outcome.error ?? "")}`;
  if (outcome?.status !== "ok" || message?.role !== "assistant") return "";
  return (message.content ?? []).map((block) => (block.type === "text" ? block.text : "")).join(" ").trim();
}

/** Keeps `recentChats` and `marks` up to date. @param {(session: FoundSession, place: string, text: string) => void} onReply */
export function watchReplies(onReply) {
  /** @param {FoundSession} session */
  async function check(session) {
    const { key, sessionId, entries, running } = session;
    const checked = () => !marks.value[key] || marks.value[key].place === endOf(session);
    if (running || checked()) return;
    /** @type {View} */
    const view = await call("chela.conversation", { sessionKey: key, sessionId, from: entries });
    if (view.active || endOf(view.session) !== endOf(session) || checked()) return; // Each change is followed by another check.
    const text = newsOf(view);
    setMark(key, { place: endOf(session), unread: !!text || (marks.value[key].unread && entries > 0) });
    if (text) onReply(session, endOf(session), text);
  }
  async function read() {
    recentChats.set((await call("chela.sessions.search", { chats: true, limit: 20 })).sessions);
    for (const session of recentChats.value) await check(session);
  }
  const refresh = coalesced(() => read().catch(() => {})); // It is repeated at the next change or connection.
  connection.watch(refresh);
  on("sessions.changed", refresh);
}

/**
 * Follows the conversation that this tab has open, and marks it as read while the tab is looked at.
 * @param {string} key
 */
export function markAsRead(key) {
  if (recentChats.value === notRead) return;
  const mark = marks.value[key];
  const session = recentChats.value.find((other) => other.key === key);
  if (!mark) setMark(key, { place: session && !session.running ? endOf(session) : "" });
  else if (mark.unread && looking.value) setMark(key, { place: mark.place });
}
