// The attachments of drafts and of messages on their way. They are too large for localStorage, so they are in IndexedDB.
import { discardUpload } from "../lib/transfer.js";

/** @typedef {import("./attachments.js").Attachment} Attachment */

/** The lists that are still being written, or that the browser would not store. @type {Map<string, Attachment[]>} */
const unsaved = new Map();
const otherTabs = new BroadcastChannel("chela.files");

/** Makes one request in a transaction of its own. @template T @param {IDBTransactionMode} mode @param {(store: IDBObjectStore) => IDBRequest<T>} ask @returns {Promise<T>} */
function transact(mode, ask) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("chela");
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("files", mode);
      const request = ask(transaction.objectStore("files"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close(); // This waits for the transaction.
    };
  });
}

/** @param {string} owner @returns {Promise<Attachment[]>} */
export async function readFiles(owner) {
  const stored = unsaved.get(owner) ?? (await transact("readonly", (store) => store.get(owner)).catch(() => []));
  return unsaved.get(owner) ?? stored ?? [];
}

/** Replaces the files of a draft or a message. @param {string} owner @param {Attachment[]} files */
export function writeFiles(owner, files) {
  unsaved.set(owner, files);
  transact("readwrite", (store) => /** @type {IDBRequest} */ (files.length ? store.put(files, owner) : store.delete(owner))).then(() => {
    if (unsaved.get(owner) === files) unsaved.delete(owner);
    otherTabs.postMessage(owner);
  }, () => {}); // The files then last as long as this page.
}

/** Has the gateway remove the uploads of a draft or a message that will never be sent. @param {string} owner */
export async function discardUploads(owner) {
  for (const { upload } of await readFiles(owner)) if (upload) discardUpload(upload);
}

/** Calls listener whenever another tab has changed an owner's files. @param {string} owner @param {() => void} listener */
export const watchFiles = (owner, listener) => otherTabs.addEventListener("message", ({ data }) => data === owner && listener());
