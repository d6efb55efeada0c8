// What a conversation shows between its entries, though the transcript does not hold it: the answers to commands, and
// messages that were not sent.
import { sentence } from "../lib/format.js";
import { connection } from "../lib/gateway.js";
import { Markdown } from "../lib/markdown.js";
import { Button, Icon, Notice, toast } from "../lib/ui.js";
import { html, useMemo } from "../lib/view.js";
import { appendToDraft } from "./drafts.js";
import { Bubble } from "./messages.js";
import { discard, filesOf, outbox, remove } from "./outbox.js";

/** @typedef {import("./outbox.js").Outgoing} Outgoing */

/** Moves a message from the outbox to the box where messages are written. @param {Outgoing} message */
export async function moveToDraft(message) {
  const files = await filesOf(message);
  remove(message.id);
  appendToDraft(message.key, message.text, files);
  if (files.length < message.names.length) toast(`This browser has not kept ${message.names.join(", ")}. Attach again what you need.`, "warn");
}

/** A message that the gateway does not have. @param {{message: Outgoing}} props */
export function Unsent({ message }) {
  const { state } = connection.use();
  const files = message.names.map((name) => html`<span class="chip"><${Icon} name="paperclip" /><span class="clip">${name}</span></span>`);
  let note;
  if (message.problem) {
    note = html`<span class="problem" role="alert">${sentence(`Not sent: ${message.problem}`)}</span>
      <${Button} kind="small" onClick=${() => moveToDraft(message)}>Edit<//><${Button} kind="quiet small" onClick=${() => discard(message.id)}>Discard<//>`;
  } else if (state !== "online" && !message.accepted) {
    note = html`<${Icon} name="clock" />Will be sent when the gateway is back`;
  }
  return html`<article class="step"><${Bubble} text=${message.text} kind=${note ? "pending" : "sending"} files=${files}>${note}<//></article>`;
}

/** @param {{command: import("./sent.js").Answered}} props */
function Command({ command: { text, outcome } }) {
  return html`<article class="step">
    <${Bubble} text=${text} kind="command" />
    ${outcome.status === "ok" ? html`<div class="answer"><${Markdown} text=${outcome.reply ?? ""} /></div>` : html`<${Notice} tone="danger">${sentence(outcome.error ?? "")}<//>`}
  </article>`;
}

/** @param {import("./sent.js").Answered[]} commands @param {import("./types.js").Session} session @returns {import("./messages.js").Aside[]} */
export function useAsides(commands, { key, sessionId }) {
  const messages = outbox.use();
  return useMemo(() => [
    ...commands.map((command) => ({ at: command.at, after: command.after, content: html`<${Command} key=${command.id} command=${command} />` })),
    ...messages.filter((m) => m.key === key && m.problem && m.place).map((message) => ({
      at: message.at,
      after: message.place?.sessionId === sessionId ? message.place.after : 0, // It comes first if it is from before a /new.
      content: html`<${Unsent} key=${message.id} message=${message} />`,
    })),
  ].sort((a, b) => a.at - b.at), [commands, messages, sessionId]);
}
