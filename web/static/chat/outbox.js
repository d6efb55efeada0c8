// Messages on their way to the gateway. The browser stores each one until its session shows it.
// A message's id is its idempotency key, so it is safe to send again.
import { call, connection } from "../lib/gateway.js";
import { coalesced } from "../lib/query.js";
import { readStored, writeStored } from "../lib/storage.js";
import { Shared } from "../lib/view.js";

/**
 * @typedef {object} Outgoing
 * @property {string} id
 * @property {string} key The key of its session.
 * @property {string} text
 * @property {string[]} names The file names of its attachments.
 * @property {number} at
 * @property {boolean} [accepted]
 * @property {string} [problem] Why it will not be delivered.
 *
 * @typedef {import("./attachments.js").Attachment} Attachment
 */

/** A message older than this is not sent, since the user may no longer want it acted on. */
const staleMs = 15 * 60_000;

/** @returns {Outgoing[]} */
const stored = () => readStored("outbox", /** @type {Outgoing[]} */ ([])).filter((m) => !m.accepted || Date.now() - m.at < 86_400_000);

export const outbox = new Shared(stored());
/** Attachments are too large for the browser's storage. @type {Map<string, Attachment[]>} */
const attachments = new Map();
let storageWorks = true;

/** Changes the outbox. It rereads the stored list first, since another tab may have changed it. @param {(all: Outgoing[]) => Outgoing[]} change */
function update(change) {
  const all = change(storageWorks ? stored() : outbox.value);
  storageWorks = writeStored("outbox", all);
  outbox.set(all);
}

/** @param {string} id @param {Partial<Outgoing>} fields */
export const updateMessage = (id, fields) => update((all) => all.map((m) => (m.id === id ? { ...m, ...fields } : m)));

/** Takes a message out, and returns its attachments. @param {string} id */
export function remove(id) {
  const files = attachments.get(id) ?? [];
  attachments.delete(id);
  update((all) => all.filter((m) => m.id !== id));
  return files;
}

/** Returns a random id. crypto.randomUUID is not available on a page served over plain HTTP. @param {number} bytes */
export const randomId = (bytes) => [...crypto.getRandomValues(new Uint8Array(bytes))].map((b) => b.toString(16).padStart(2, "0")).join("");

/** @param {string} key @param {string} text @param {Attachment[]} files */
export function send(key, text, files) {
  const id = randomId(12);
  attachments.set(id, files);
  update((all) => [...all, { id, key, text, names: files.map((file) => file.fileName), at: Date.now() }]);
  flush();
}

/** @param {Outgoing} message @returns {Promise<Partial<Outgoing>>} */
async function deliver({ id, key, text, names, at }) {
  const files = attachments.get(id) ?? [];
  const whole = files.length === names.length;
  if (whole && Date.now() - at < staleMs) {
    await call("chat.send", { sessionKey: key, idempotencyKey: id, message: text, attachments: files });
  } else if (!(await call("chela.conversation", { sessionKey: key, to: 1, inputs: [id] })).inputs[id]) {
    return { problem: whole ? "the gateway was away for too long" : "its attachments did not outlast the page; attach them again" };
  }
  return { accepted: true, problem: undefined };
}

const flush = coalesced(async () => {
  for (const message of outbox.value.filter((m) => !m.accepted && !m.problem)) {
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

connection.watch(({ state }) => state === "online" && flush());
if (connection.value.state === "online") flush();
