// Changes to files, line by line: those that a tool's call asks for, and those that a call or a whole turn has made.
import Diff from "../vendor/diff.js";
import { html } from "../lib/view.js";

/**
 * @typedef {{sign: string, text: string}} Line
 * @typedef {{title?: string, lines: Line[], note?: string}} Change
 */

const contextLines = 3;
const gap = "⋯";

/** @param {string} before @param {string} after @returns {Line[]} */
function compare(before, after) {
  // Each line keeps its end, since the differ drops empty tokens.
  const lines = (/** @type {string} */ text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/).map((line) => `${line}\n`) : []);
  const differ = Object.assign(new Diff(), { tokenize: lines, join: (/** @type {string[]} */ tokens) => tokens });
  /** @type {{value: string[], added?: boolean, removed?: boolean}[]} */
  const changes = /** @type {any} */ (differ.diff(before, after, { maxEditLength: 500 })) ?? [{ removed: true, value: lines(before) }, { added: true, value: lines(after) }];
  return changes.flatMap(({ value, added, removed }) => {
    const sign = added ? "+" : removed ? "-" : " ";
    const fold = sign === " " && value.length > 2 * contextLines + 1;
    return (fold ? [...value.slice(0, contextLines), gap, ...value.slice(-contextLines)] : value).map((text) => ({ sign, text }));
  });
}

/** The changes that a call asks for. Its arguments come from a model, and may have any shape. @param {import("./types.js").Block} call @returns {Change[]} */
export function changesAsked({ name, arguments: args = {} }) {
  if (name === "write" && typeof args.content === "string") {
    return [{ title: args.append ? "Text to append" : "The whole new text, in place of any that the file has", lines: compare("", args.content) }];
  }
  if (name !== "edit") return [];
  return (Array.isArray(args.edits) ? args.edits : [args]).flatMap((edit) => {
    const [before, after] = [edit?.oldText ?? edit?.old_string, edit?.newText ?? edit?.new_string];
    if (typeof before !== "string" || typeof after !== "string") return [];
    return [{ title: edit.replaceAll || edit.replace_all ? "Everywhere in the file" : undefined, lines: compare(before, after) }];
  });
}

/** Reads the hunks of a unified diff. @param {string} hunks @returns {Line[]} */
function readHunks(hunks) {
  return hunks.split(/\r?\n/).slice(1, -1).flatMap((line) => {
    if (line.startsWith("\\")) return []; // a remark that the file does not end in a line break
    return [line.startsWith("@@") ? { sign: " ", text: gap } : { sign: line[0], text: `${line.slice(1)}\n` }];
  });
}

/** The changes that a tool has reported. @param {import("./types.js").FileDiff[]} diffs @returns {Change[]} */
export function changesMade(diffs) {
  return diffs.map(({ path, hunks = "", leftOut }) => ({
    title: diffs.length > 1 ? path : undefined,
    lines: readHunks(hunks),
    note: leftOut && `${hunks ? "The rest" : "The change"} is not shown: ${leftOut}.`,
  }));
}

/**
 * Reads the patch of a turn, in which a change with no text to show is a sentence. A hunk's length tells where it ends,
 * since a file's own lines can look like anything.
 * @param {string} patch @returns {Change[]}
 */
export function changesInPatch(patch) {
  const lines = patch.split("\n").slice(0, -1);
  const changes = [];
  for (let at = 0; at < lines.length;) {
    if (!lines[at].startsWith("--- ")) {
      changes.push({ title: lines[at++], lines: [] });
      continue;
    }
    const [before, after = before] = lines.slice(at, at + 2).map((line) => line.slice(4).replace(/^[ab]\//, ""));
    const start = (at += 2);
    for (let header; (header = /^@@ -\d+,(\d+) \+\d+,(\d+) @@/.exec(lines[at] ?? ""));) {
      let left = Number(header[1]) + Number(header[2]);
      for (at++; at < lines.length && (left > 0 || lines[at][0] === "\\"); at++) left -= { " ": 2, "\\": 0 }[lines[at][0]] ?? 1;
    }
    const title = before === "/dev/null" ? `Created ${after}` : after === "/dev/null" ? `Deleted ${before}` : `Changed ${after}`;
    changes.push({ title, lines: readHunks(`${lines.slice(start, at).join("\n")}\n`) });
  }
  return changes;
}

const maxLines = 2000;

/** @param {{change: Change}} props */
export function ChangedLines({ change: { title, lines, note } }) {
  if (!title && !lines.length && !note) return null;
  return html`<pre class="diff" tabindex="0">
    ${title && html`<span class="muted">${title}</span>`}
    ${lines.slice(0, maxLines).map(({ sign, text }) => html`<${sign === "+" ? "ins" : sign === "-" ? "del" : "span"}>${text}<//>`)}
    ${lines.length > maxLines && html`<span class="muted">and ${lines.length - maxLines} more lines</span>`}
    ${note && html`<span class="muted">${note}</span>`}
  </pre>`;
}
