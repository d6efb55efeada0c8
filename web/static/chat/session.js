// What the chat, the list of sessions and the sidebar share: a session's name, and what can be done to it.
import { call, connection } from "../lib/gateway.js";
import { useAction } from "../lib/query.js";
import { href, navigate } from "../lib/router.js";
import { readStored, writeStored } from "../lib/storage.js";
import { Button, confirm, Dialog, Field, toast, withValue } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { randomId } from "./outbox.js";

/** @typedef {import("./types.js").Session} Session */

/** @returns {{defaultAgentId: string, mainKey: string, mainSessionKey: string}} */
export const defaults = () => connection.value.hello.snapshot.sessionDefaults;

/** @param {string} key */
export function partsOf(key) {
  const [, agent, ...name] = key.split(":");
  return { agent, name: name.join(":") };
}

/** @param {Session} session */
export function titleOf({ key, title, settings }) {
  const { name } = partsOf(key);
  return settings.label || title || (name === defaults().mainKey ? "Main chat" : name.startsWith("web:") ? "New chat" : name);
}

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

/** @param {{session: Session, onDeleted?: () => void}} props */
export function SessionActions({ session, onDeleted }) {
  const [renaming, setRenaming] = useState(false);
  const [act] = useAction();
  async function erase() {
    const text = `“${titleOf(session)}” and all its messages will be gone for good.`;
    if (!(await confirm({ title: "Delete the session?", text, action: "Delete for good" }))) return;
    tellOfEndedJobs(await call("sessions.delete", { key: session.key }));
    writeStored(`draft.${session.key}`, undefined);
    if (readStored("chat", "") === session.key) writeStored("chat", undefined);
    onDeleted?.();
  }
  const [icon, label] = session.archivedAt ? ["archive-restore", "Unarchive"] : ["archive", "Archive"];
  return html`<div class="session-actions">
    <${Button} kind="quiet small" icon="pencil" label="Rename" onClick=${() => setRenaming(true)} />
    <${Button} kind="quiet small" icon=${icon} label=${label} onClick=${() => act(() => toggleArchived(session))} />
    <${Button} kind="quiet small" icon="trash" label="Delete" onClick=${() => act(erase)} />
    ${renaming && html`<${Rename} session=${session} onClose=${() => setRenaming(false)} />`}
  </div>`;
}
