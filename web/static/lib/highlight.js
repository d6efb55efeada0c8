// Colour for code: comments, strings, numbers and the keywords that common languages share. It is a
// reading aid, not a parser, so a language that it does not know stays plain.
import { h } from "./view.js";

const keywords = `as async await break case catch chan class const continue def default defer do done elif else enum esac
except export extends false fi finally fn for from func function go if impl import in interface lambda let match mut new
nil none not null package private pub public raise range return select self static struct switch then this throw true try
type use var void where while with yield None True False SELECT FROM WHERE JOIN ON GROUP ORDER BY LIMIT INSERT INTO VALUES
UPDATE SET DELETE CREATE TABLE INDEX AND OR NOT NULL AS`.split(/\s+/).join("|");

/** How comments look, and in which languages. An unclosed comment or string matches to its end, which keeps the matching linear. */
const families = [
  [String.raw`//.*|/\*[^]*?(?:\*/|$)`, "c cpp c++ cs csharp css go java javascript js json json5 jsonc jsx kotlin php rs rust swift ts tsx typescript"],
  [String.raw`\B#(?:[ !].*)`, "bash console dockerfile ini make makefile py python rb ruby sh shell toml yaml yml zsh"],
  ["--.*", "lua sql"],
];

/** @param {string} code @param {string} language @returns {import("./view.js").Children} */
export function highlight(code, language) {
  if (code.length > 50_000) return code;
  if (language === "diff" || language === "patch") {
    return code.split(/^/m).map((line) => (/^[+-]/.test(line) ? h("span", { class: line[0] === "+" ? "code-added" : "code-removed" }, line) : line));
  }
  const [comment] = families.find(([, names]) => names.split(" ").includes(language)) ?? [];
  if (!comment) return code;
  const string = String.raw`"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.){0,200}'|\x60[^\x60]*\x60?`;
  const pattern = new RegExp(String.raw`(${comment})|(${string})|\b(\d[\w.]*)|\b(${keywords})\b|\b(\w+)(?=\()`, "g");
  const kinds = ["", "code-comment", "code-string", "code-number", "code-keyword", "code-call"];
  // split gives the plain text, then one slot for each group, and so on.
  return code.split(pattern).flatMap((part, i) => (part ? [i % 6 ? h("span", { class: kinds[i % 6] }, part) : part] : []));
}
