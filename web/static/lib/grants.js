// Grants in words, for the approvals that ask for them and the page that lists them.

/** @typedef {{kind: string, target: string}} Opening */

/** What each kind lets the agent do, with an example of its target. @type {Record<string, {name: string, example: string}>} */
export const grantKinds = {
  read: { name: "Read", example: "~/notes" },
  write: { name: "Read and change", example: "~/src/app" },
  host: { name: "Reach and send data to", example: "api.example.com" },
  private: { name: "Reach the private host", example: "localhost:5432" },
  instructions: { name: "Change the instructions in", example: "~/.chela/workspace/AGENTS.md" },
  script: { name: "Run scripts on the pages of", example: "example.com" },
  chat: { name: "Send messages and files to", example: "telegram:12345" },
};

/** @param {Opening} grant */
export const opensHost = ({ kind }) => kind === "host" || kind === "private";

/** Says how much more than its bare target a grant opens, or returns "". @param {Opening} grant */
export function extentOf({ kind, target }) {
  if (["read", "write", "instructions"].includes(kind)) return "A folder includes all that is in it, except what the sandbox hides.";
  return opensHost({ kind, target }) && !/:\d+$/.test(target) ? "A host with no port includes all of its ports." : "";
}

/** Escapes the invisible characters that could disguise a command or a path. @param {string} text */
export const escapeInvisible = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
