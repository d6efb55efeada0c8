// What the user has written and attached in each session, and not sent yet. Every tab shows the same.
import { Stored } from "../lib/storage.js";
import { Shared } from "../lib/view.js";
import { readFiles, watchFiles, writeFiles } from "./filestore.js";

/** @typedef {import("./attachments.js").Attachment} Attachment */

class Draft {
  files = new Shared(/** @type {Attachment[]} */ ([]));

  /** @param {string} key */
  constructor(key) {
    this.name = `draft.${key}`;
    this.text = new Stored(this.name, "");
    const load = () => readFiles(this.name).then((files) => this.files.set(files));
    watchFiles(this.name, load);
    load();
  }

  /** @param {Attachment[]} files */
  setFiles(files) {
    writeFiles(this.name, files);
    this.files.set(files);
  }

  clear() {
    this.text.set("");
    this.setFiles([]);
  }
}

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} key */
export function draftOf(key) {
  const draft = drafts.get(key) ?? new Draft(key);
  drafts.set(key, draft);
  return draft;
}

/** Adds text and files to a session's draft, and puts the cursor there. @param {string} key @param {string} text @param {Attachment[]} [files] */
export function appendToDraft(key, text, files = []) {
  const draft = draftOf(key);
  draft.text.update((old) => [old, text].filter(Boolean).join("\n\n"));
  if (files.length) draft.setFiles([...draft.files.value, ...files]);
  document.getElementById("message")?.focus();
}
