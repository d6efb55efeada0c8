// A text area for JSON5, with colours and line numbers. It is a transparent textarea over a copy of its
// text, so typing, selecting and undo are the browser's own.
import { withValue } from "../lib/ui.js";
import { html, useMemo } from "../lib/view.js";

/** @typedef {{kind: string, text: string}} Token */

/** Past this many characters, colouring would slow typing down. */
const maxColouredLength = 60_000;

const tokenPattern = /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))|(?<string>"(?:[^"\\\n]|\\[^])*"?|'(?:[^'\\\n]|\\[^])*'?)|(?<word>[\p{L}\p{N}_$+.-]+)|\s+|[^]/gu;

/** Splits any text, valid or not. @param {string} text @returns {Token[]} */
function tokenize(text) {
  const colon = /\s*:/y;
  return [...text.matchAll(tokenPattern)].map(({ 0: piece, index, groups = {} }) => {
    const kind = Object.keys(groups).find((name) => groups[name]) ?? "";
    colon.lastIndex = index + piece.length;
    return { text: piece, kind: (kind === "string" || kind === "word") && colon.test(text) ? "key" : kind };
  });
}

/** The keys that lead to a place in the text. An item of a list is "[]". @param {string} text @param {number} offset */
export function keysAt(text, offset) {
  /** @type {string[]} */
  const keys = [];
  let at = 0;
  for (const { kind, text: piece } of tokenize(text)) {
    if (at > offset || (at === offset && kind !== "key")) break;
    at += piece.length;
    if (piece === "{" || piece === "[") keys.push(piece === "[" ? "[]" : "");
    else if (piece === "}" || piece === "]") keys.pop();
    else if (kind === "key") keys.splice(-1, 1, piece.replace(/^["']|["']$/g, ""));
    else if (!kind && piece.includes("\n") && keys.length > 0 && keys.at(-1) !== "[]") keys.splice(-1, 1, "");
  }
  return keys.filter(Boolean);
}

/** @param {string} text */
function colouredLines(text) {
  if (text.length > maxColouredLength) return text.split("\n");
  /** @type {import("../lib/view.js").Children[][]} */
  const lines = [[]];
  for (const { kind, text: whole } of tokenize(text.replace(/\[(secret hidden \d+)\]/g, "\uE000$1\uE001"))) {
    whole.split("\n").forEach((piece, i) => {
      if (i > 0) lines.push([]);
      const parts = piece.split(/\uE000(secret hidden \d+)\uE001/).map((part, n) => (n % 2 ? html`<span class="json-secret">[${part}]</span>` : part));
      lines[lines.length - 1].push(kind ? html`<span class="json-${kind}">${parts}</span>` : parts);
    });
  }
  return lines;
}

/** Puts the caret on a line, at a key if that is there, and shows it. @param {number} line @param {string} key @returns {number} The caret. */
export function goToLine(line, key) {
  const area = /** @type {HTMLTextAreaElement} */ (document.querySelector(".editor textarea"));
  const lines = area.value.split("\n");
  const text = lines[line - 1] ?? "";
  const column = Math.max(text.indexOf(key), text.search(/\S/), 0);
  const offset = lines.slice(0, line - 1).reduce((sum, before) => sum + before.length + 1, column);
  area.focus({ preventScroll: true });
  area.setSelectionRange(offset, offset);
  document.querySelector(`.editor pre > :nth-child(${line})`)?.scrollIntoView({ block: "nearest" });
  return offset;
}

/** Gives a new line the indent of the one before. @param {KeyboardEvent} event */
function indent(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  const area = /** @type {HTMLTextAreaElement} */ (event.currentTarget);
  const line = area.value.slice(0, area.selectionStart).split("\n").at(-1) ?? "";
  const space = line.slice(0, line.search(/\S|$/)) + (/[{[]\s*$/.test(line) ? "  " : "");
  if (document.execCommand("insertText", false, `\n${space}`)) event.preventDefault(); // unlike setting the value, it can be undone
}

/** @param {{label: string, text: string, marks: Map<number, string>, onInput: (text: string) => void, onCaret: (offset: number) => void}} props */
export function Editor({ label, text, marks, onInput, onCaret }) {
  const lines = useMemo(() => colouredLines(text), [text]);
  const moved = (/** @type {Event} */ event) => onCaret(/** @type {HTMLTextAreaElement} */ (event.currentTarget).selectionStart);
  return html`<div class="editor"><div>
    <pre aria-hidden="true">${lines.map((line, i) => html`<div class=${marks.get(i + 1)}>${line}${"\n"}</div>`)}</pre>
    <textarea aria-label=${label} value=${text} spellcheck=${false} autocapitalize="off" autocomplete="off" placeholder="{}"
      onInput=${withValue(onInput)} onKeyDown=${indent} onKeyUp=${moved} onClick=${moved} />
  </div></div>`;
}
