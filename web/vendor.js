// Copies the libraries that the app uses from node_modules to static/vendor, at the versions that
// package-lock.json pins. Run `npm ci && npm run vendor`, and commit the result.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

/** The Lucide icons that are shipped. */
const icons = `activity archive archive-restore arrow-down arrow-left arrow-up bell book-open bot brain calendar-clock
chart-column check chevron-down chevron-right circle-alert circle-check circle-x clock copy database download ellipsis
external-link eye eye-off file-text fold-vertical folder globe image inbox info key-round link log-out menu message-square
messages-square monitor moon paperclip pause pencil play plug plus radio-tower refresh-cw rotate-ccw search settings
shield-alert shield-check sparkles square square-pen sun terminal trash triangle-alert upload user wrench x`.split(/\s+/);

/** @param {string} path */
const read = (path) => readFileSync(new URL(`node_modules/${path}`, import.meta.url), "utf8");
const folder = new URL("static/vendor/", import.meta.url);
/** @param {string} name @param {string} text */
const write = (name, text) => writeFileSync(new URL(name, folder), text);

/**
 * Ships one module, with a declaration that lends it the package's types.
 * @param {string} name @param {string} source @param {string} types
 */
function ship(name, source, types) {
  const code = source.replace(/\/\/# sourceMappingURL=.*\s*$/, "").replace('from"preact"', 'from"./preact.js"');
  write(`${name}.js`, code.trimEnd() + "\n");
  write(`${name}.d.ts`, types + "\n");
}

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder);
ship("preact", read("preact/dist/preact.module.js"), 'export * from "preact";');
ship("hooks", read("preact/hooks/dist/hooks.module.js"), 'export * from "preact/hooks";');
ship("htm", read("htm/dist/htm.module.js"), 'export { default } from "htm";');
ship("marked", read("marked/lib/marked.esm.js"), 'export * from "marked";');
ship("cjk", read("marked-cjk-friendly/dist/index.js"), 'export { default } from "marked-cjk-friendly";');
ship("diff", read("diff/libesm/diff/base.js"), 'export { Diff as default } from "diff";');

const lines = icons.map((name) => {
  const shapes = [...read(`lucide-static/icons/${name}.svg`).matchAll(/<(\w+) ([^<>]*)\/>/g)].map(([, tag, attributes]) =>
    [tag, Object.fromEntries([...attributes.matchAll(/([\w-]+)="([^"]*)"/g)].map(([, key, value]) => [key, value]))]);
  return `"${name}":${JSON.stringify(shapes)},`;
});
ship("icons", `export default {\n${lines.join("\n")}\n};`,
  "declare const icons: Record<string, [string, Record<string, string>][]>;\nexport default icons;");

const licences = ["preact/LICENSE", "htm/LICENSE", "marked/LICENSE.md", "marked-cjk-friendly/LICENSE", "diff/LICENSE", "lucide-static/LICENSE"];
write("LICENSES.txt", licences.map((path) => {
  const { name, version } = JSON.parse(read(path.replace(/\/.*/, "/package.json")));
  return `======== ${name} ${version} ========\n\n${read(path).trim()}\n`;
}).join("\n"));
