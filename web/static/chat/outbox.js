// Messages on their way to the gateway. The browser stores each one until its session shows it.
// A message's id is its idempotency key, so it is safe to send again.
import { call, connection } from "../lib/gateway.js";
import { coalesced } from "../lib/query.js";
import { Stored } from "../lib/storage.js";
import { randomId } from "../lib/transfer.js";
import { discardUploads, readFiles, writeFiles } from "./filestore.js";

/**
 * @typedef {object} Outgoing
 * @property {string} id
 * @property {string} key The key of its session.
 * @property {string} text
 * @property {string[]} names The file names of its attachments.
 * @property {number} at
 * @property {boolean} [accepted]
 * @property {string} [problem] Why it will not be delivered.
 * @property {{sessionId: string, after: number}} [place] The entry after which a message with a problem is shown.
 *
 * @typedef {import("./attachments.js").Attachment} Attachment
 */

/** A message older than this is not sent, since the user may no longer want it acted on. */
const staleMs = 15 * 60_000;

export const outbox = new Stored("outbox", /** @type {Outgoing[]} */ ([]), { everyValue: true });

/** @param {string} id @param {Partial<Outgoing>} fields */
export const updateMessage = (id, fields) => outbox.update((all) => all.map((m) => (m.id === id ? { ...m, ...fields } : m)));

/** Returns a message's attachments, or none if the browser could not keep them. @param {Outgoing} message */
export const filesOf = async ({ id, names }) => (names.length ? readFiles(id) : []);

/** Takes a message out, with its attachments. @param {string} id */
export function remove(id) {
  if (outbox.value.find((m) => m.id === id)?.names.length) writeFiles(id, []);
  outbox.update((all) => all.filter((m) => m.id !== id));
}

/** Takes out a message that will never be sent. @param {string} id */
export const discard = (id) => discardUploads(id).then(() => remove(id));

/** @param {string} key @param {string} text @param {Attachment[]} files @param {string} [id] */
export function send(key, text, files, id = randomId(12)) {
  if (files.length) writeFiles(id, files);
  outbox.update((all) => [...all.filter((m) => m.id !== id), { id, key, text, names: files.map((file) => file.fileName), at: Date.now() }]);
  flush();
}

/** @param {Outgoing} message @returns {Promise<Partial<Outgoing>>} */
async function deliver(message) {
  const { id, key, text, names, at } = message;
  const files = await filesOf(message);
  const whole = files.length === names.length;
  if (whole && Date.now() - at < staleMs) {
    await call("chat.send", { sessionKey: key, idempotencyKey: id, message: text, attachments: files });
  } else if (!(await call("chela.conversation", { sessionKey: key, to: 1, inputs: [id] })).inputs[id]) {
    return { problem: whole ? "the gateway was away for too long" : "this browser could not keep its attachments" };
  }
  return { accepted: true, problem: undefined };
}

const flush = coalesced(async () => {
  for (let message; (message = outbox.value.find((m) => !m.accepted && !m.problem)); ) {
    try {
      updateMessage(message.id, await deliver(message));
    } catch (thrown) {
      const error = /** @type {import("../lib/gateway.js").GatewayError} */ (thrown);
      if (error.details.cause) { // The message was accepted earlier, and this error is the outcome of its run.
        updateMessage(message.id, { accepted: true });
      } else if (!error.retryable) {
        updateMessage(message.id, { problem: error.message });
      } else { // Stop here, so that later messages do not overtake this one.
        if (error.code !== "OFFLINE") setTimeout(flush, 2000);
        return;
      }
    }
  }
});

// A message that the gateway took a day ago was answered, though its session has not been opened since.
for (const { id, accepted, at } of outbox.value) if (accepted && Date.now() - at > 86_400_000) remove(id);
connection.watch(({ state }) => state === "online" && flush());
if (connection.value.state === "online") flush();
