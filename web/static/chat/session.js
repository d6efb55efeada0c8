// What the chat, the list of sessions and the sidebar share: a session's name, and what can be done to it.
import { call, connection, on } from "../lib/gateway.js";
import { useAction } from "../lib/query.js";
import { href, navigate } from "../lib/router.js";
import { readStored, writeStored } from "../lib/storage.js";
import { randomId } from "../lib/transfer.js";
import { Button, confirm, Dialog, Field, toast, withValue } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { draftOf } from "./drafts.js";
import { outbox, remove } from "./outbox.js";

/** @typedef {import("./types.js").Session} Session */

/** @returns {{defaultAgentId: string, mainKey: string, mainSessionKey: string}} */
export const defaults = () => connection.value.hello.snapshot.sessionDefaults;

/** @param {string} key */
export function partsOf(key) {
  const [, agent, ...name] = key.split(":");
  return { agent, name: name.join(":") };
}

/** @param {Session} session */
export function titleOf({ key, title, settings, earlier }) {
  const { name } = partsOf(key);
  if (earlier) return title || "Earlier conversation";
  return settings.label || title || (name === defaults().mainKey ? "Main chat" : name.startsWith("web:") ? "New chat" : name);
}

/** Returns a link that still leads to this conversation after a reset. @param {Session} session @param {number} [seq] The entry to open at. */
export const conversationHref = ({ sessionId }, seq) => href("conversations", sessionId) + (seq ? `?at=${seq}` : "");

/** Opens a new chat. Its session is created by the first message. @param {string} [agent] */
export const newChat = (agent = defaults().defaultAgentId) => navigate(href("chat", `agent:${agent}:web:${randomId(4)}`));

/** @param {{session: Session, onClose: () => void}} props */
function Rename({ session, onClose }) {
  const [label, setLabel] = useState(session.settings.label ?? "");
  const [act, busy] = useAction();
  const save = () => act(() => call("sessions.patch", { key: session.key, label: label.trim() }).then(onClose));
  return html`<${Dialog} title="Rename the session" onClose=${onClose} onSubmit=${save} submitLabel="Save" busy=${busy}>
    <${Field} label="Name" hint="Without one, it goes by its first message.">
      <input autofocus maxlength="200" value=${label} placeholder=${session.title} onInput=${withValue(setLabel)} />
    <//>
  <//>`;
}

/** Names the background commands that a change to a session has ended. @param {{endedJobs?: {command: string}[]}} result */
function tellOfEndedJobs({ endedJobs }) {
  if (!endedJobs) return;
  const what = endedJobs.length === 1 ? "its background command" : `its ${endedJobs.length} background commands`;
  toast(`That ended ${what}: ${endedJobs.map(({ command }) => (command.length > 60 ? `${command.slice(0, 60)}…` : command)).join("; ")}`, "info");
}

/** @param {Session} session */
export async function toggleArchived({ key, archivedAt }) {
  const result = await call("sessions.archive", { key, undo: !!archivedAt });
  toast(archivedAt ? "The session is back" : "The session is archived");
  tellOfEndedJobs(result);
}

/** Removes all that this browser keeps of a session that was deleted. @param {string} key */
function forget(key) {
  draftOf(key).clear();
  for (const message of outbox.value) if (message.key === key) remove(message.id);
  if (readStored("chat", "") === key) writeStored("chat", undefined);
}
on("sessions.changed", ({ sessionKey, reason }) => reason === "delete" && forget(sessionKey));

/** Saves a conversation in the format that `chela sessions import` reads. @param {Session} session */
async function download({ sessionId }) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([await call("chela.conversation.export", { sessionId })], { type: "application/jsonl" }));
  link.download = `${sessionId}.jsonl`;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @param {{session: Session}} props */
function ExportButton({ session }) {
  const [act, busy] = useAction();
  return html`<${Button} kind="quiet small" icon="download" label="Export" disabled=${busy} onClick=${() => act(() => download(session))} />`;
}

/** @typedef {{session: Session, onDeleted?: () => void}} ActionsProps */

/** @param {ActionsProps} props */
export const SessionActions = (props) => html`<${props.session.earlier ? EarlierActions : CurrentActions} ...${props} />`;

/** @param {ActionsProps} props */
function EarlierActions({ session, onDeleted }) {
  const [act] = useAction();
  async function erase() {
    const text = `“${titleOf(session)}” will be gone for good. The session and its other conversations stay.`;
    if (!(await confirm({ title: "Delete this conversation?", text, action: "Delete for good" }))) return;
    await call("chela.conversation.delete", { sessionId: session.sessionId });
    onDeleted?.();
  }
  return html`<div class="session-actions">
    <${ExportButton} session=${session} />
    <${Button} kind="quiet small" icon="trash" label="Delete" onClick=${() => act(erase)} />
  </div>`;
}

/** @param {ActionsProps} props */
function CurrentActions({ session, onDeleted }) {
  const [renaming, setRenaming] = useState(false);
  const [act] = useAction();
  async function erase() {
    const text = `“${titleOf(session)}” will be gone for good, with all its messages and any earlier conversations from before a /new.`;
    if (!(await confirm({ title: "Delete the session?", text, action: "Delete for good" }))) return;
    tellOfEndedJobs(await call("sessions.delete", { key: session.key }));
    forget(session.key);
    onDeleted?.();
  }
  const [icon, label] = session.archivedAt ? ["archive-restore", "Unarchive"] : ["archive", "Archive"];
  return html`<div class="session-actions">
    <${Button} kind="quiet small" icon="pencil" label="Rename" onClick=${() => setRenaming(true)} />
    <${Button} kind="quiet small" icon=${icon} label=${label} onClick=${() => act(() => toggleArchived(session))} />
    <${ExportButton} session=${session} />
    <${Button} kind="quiet small" icon="trash" label="Delete" onClick=${() => act(erase)} />
    ${renaming && html`<${Rename} session=${session} onClose=${() => setRenaming(false)} />`}
  </div>`;
}
