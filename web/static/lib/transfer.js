// Moves files between the browser and the gateway.
import { call, connection } from "./gateway.js";
import { readStored, writeStored } from "./storage.js";
import { toast } from "./ui.js";
import { Shared } from "./view.js";

/**
 * @typedef {{agentId?: string, sessionKey?: string, sessionId?: string, path: string}} FileQuery
 * @typedef {{id: string, name: string, size: number, sent: number, target: string, cancel: () => void}} Upload
 */

/** The gateway enforces the same limit. It is checked here so that no byte is sent in vain. */
const maxUploadBytes = 2 * 2 ** 30;

/** The uploads of this tab that are under way or wait their turn. They go on while another page is open. */
export const uploads = new Shared(/** @type {Upload[]} */ ([]));
/** One file is sent at a time, which keeps them in order and leaves the connection room for other requests. @type {Promise<unknown>} */
let queue = Promise.resolve();

addEventListener("beforeunload", (event) => uploads.value.length && event.preventDefault());
// What a page sends as it goes may never arrive, so the next one removes these uploads again.
addEventListener("pagehide", () => {
  if (uploads.value.length) writeStored("abandoned", [...readStored("abandoned", []), ...uploads.value.map(({ id }) => id)]);
  uploads.value.forEach(({ cancel }) => cancel());
});
connection.watch(({ state }) => {
  if (state !== "online") return;
  readStored("abandoned", []).forEach((id) => discardUpload(id));
  writeStored("abandoned", undefined);
});

/** Returns a random id. crypto.randomUUID is not available on a page served over plain HTTP. @param {number} bytes */
export const randomId = (bytes) => [...crypto.getRandomValues(new Uint8Array(bytes))].map((b) => b.toString(16).padStart(2, "0")).join("");

/** @param {Blob} blob @returns {Promise<string>} */
export function readBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("it cannot be read; if it is a folder, zip it first"));
    reader.readAsDataURL(new Blob([blob]));
  });
}

/** Sends a part, and waits out a lost connection. @param {object} part @param {AbortSignal} signal */
async function sendPart(part, signal) {
  while (!signal.aborted) {
    try {
      return await call("chela.upload.part", part);
    } catch (error) {
      if (/** @type {{code?: string}} */ (error).code !== "OFFLINE") throw error;
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
}

/** @param {File} file @param {string} id @param {AbortSignal} signal @param {(sent: number) => void} report */
async function sendParts(file, id, signal, report) {
  const partBytes = Math.min(512 * 1024, Math.ceil(connection.value.hello.policy.maxPayload / 2));
  for (let offset = 0, last = false; !last && !signal.aborted; offset += partBytes) {
    last = offset + partBytes >= file.size;
    await sendPart({ id, offset, last, data: await readBase64(file.slice(offset, offset + partBytes)) }, signal);
    report(Math.min(offset + partBytes, file.size));
  }
}

/** Removes an upload from the gateway, which otherwise does so after a week. @param {string} id */
export const discardUpload = (id) => call("chela.upload.cancel", { id }).catch(() => {});

/** @param {File} file @param {Error} error */
export const reportFailure = (file, error) => toast(`“${file.name}” cannot be added: ${error.message}`, "danger");

/**
 * Uploads a file and hands its id to `use`, unless the user cancels. A failure is shown as a toast.
 * @param {File} file @param {string} target Says which list shows its progress. @param {(id: string) => unknown} use
 */
export function upload(file, target, use) {
  if (file.size > maxUploadBytes) return reportFailure(file, new Error("it is over the limit of 2 GiB; copy it to the workspace by other means, such as scp"));
  const [id, stop] = [randomId(16), new AbortController()];
  const unlist = () => uploads.set(uploads.value.filter((other) => other !== shown));
  /** @type {Upload} */
  const shown = { id, name: file.name, size: file.size, sent: 0, target, cancel: () => stop.abort() };
  stop.signal.onabort = () => {
    unlist();
    discardUpload(id); // The page may be gone before its last part is answered.
  };
  uploads.set([...uploads.value, shown]);
  queue = queue.then(async () => {
    await sendParts(file, id, stop.signal, (sent) => {
      shown.sent = sent;
      uploads.set([...uploads.value]);
    });
    await (stop.signal.aborted ? discardUpload(id) : use(id));
  }).catch((error) => {
    discardUpload(id);
    if (!stop.signal.aborted) reportFailure(file, error);
  }).finally(unlist);
}

/** Returns an address from which this browser, and no other, can fetch a file for a few minutes. @param {FileQuery} file @returns {Promise<string>} */
export async function addressOf(file) {
  const { address, pass, seconds } = await call("chela.files.link", file);
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `chela-files-${location.port}=${pass}; Path=${new URL("files/", location.href).pathname}; Max-Age=${seconds}; SameSite=Strict${secure}`;
  return address;
}

/** Has the browser save a file, with its own display of progress. @param {FileQuery} file */
export async function download(file) {
  Object.assign(document.createElement("a"), { href: await addressOf(file), download: "" }).click();
}
