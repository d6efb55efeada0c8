// What several of the pages are made of. The styles are in pages.css.
import { compact, money, number } from "../lib/format.js";
import { useQuery } from "../lib/query.js";
import { currentRoute, href, navigate } from "../lib/router.js";
import { Badge, Icon, withValue } from "../lib/ui.js";
import { html, useId } from "../lib/view.js";

/** @typedef {import("../lib/view.js").Children} Children */
/** @typedef {{input: number, output: number, cacheRead: number, cacheWrite: number}} Tokens */
/** @typedef {{label: string, value: number, hue: string}} Slice */

/** Whether each word of a filter is in one of the texts. @param {string} filter @param {...(string | undefined)} texts */
export function matchesFilter(filter, ...texts) {
  const all = texts.join(" ").toLowerCase();
  return filter.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

/** Returns the current URL with changed query parameters. An empty value removes a parameter. @param {Record<string, string>} changes */
export function hrefWith(changes) {
  const query = new URLSearchParams(currentRoute.value.query);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return href(...currentRoute.value.parts) + (query.size ? `?${query}` : "");
}

/** Keeps a page's choices in its address, so that a reload or a link has them too. @param {Record<string, string>} changes */
export const setQuery = (changes) => navigate(hrefWith(changes), { replace: true });

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

/** Returns an unrounded percentage, for a CSS width or offset. @param {number} part @param {number} whole */
export const cssPercent = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;

/** Shows a cost. Tokens with a cost of zero are shown as having no known price, not as free. @param {number} dollars @param {number} tokens */
export const price = (dollars, tokens) => (dollars ? money(dollars) : html`<span class="muted">${tokens ? "no price" : "–"}</span>`);

/** @param {Tokens} t */
export const inputTokens = (t) => t.input + t.cacheRead + t.cacheWrite;

/** @param {Tokens} t @returns {Slice[]} */
export const tokenSlices = (t) => [
  { label: "Cache read", value: t.cacheRead, hue: "teal" },
  { label: "Cache write", value: t.cacheWrite, hue: "violet" },
  { label: "Input", value: t.input, hue: "blue" },
  { label: "Output", value: t.output, hue: "orange" },
];

/** A session's key without the part that most have in common, and with its long ids cut short. @param {string} key */
export const sessionName = (key) => key.replace(/^agent:main:|:run:\d+-\d+(-manual)?$|-[\da-f]{4}-[\da-f-]{22}/g, "");

/** A badge for the status of a run or of a job's run. @param {{status: string}} props */
export function Status({ status }) {
  /** @type {Record<string, string[]>} */
  const known = {
    ok: ["Done", "ok"], error: ["Failed", "danger"], aborted: ["Stopped", "warn"], skipped: ["Skipped"],
    running: ["Running", "info"], ready: ["Queued", "info"], parked: ["Waiting", "warn"],
  };
  const [label, tone] = known[status] ?? [status];
  return html`<${Badge} tone=${tone}>${label}<//>`;
}

/** @param {{items: {label: string, value: Children, note?: Children}[]}} props */
export function Figures({ items }) {
  return html`<dl class="figures">${items.map(({ label, value, note }) => html`<div class="card">
    <dt class="muted small">${label}</dt><dd>${value}</dd>${note && html`<dd class="muted small">${note}</dd>`}
  </div>`)}</dl>`;
}

/** A list of names and values. An item with no value is left out. @param {{items: [string, Children][]}} props */
export function Facts({ items }) {
  return html`<dl class="facts">${items.map(([name, value]) => value ? html`<dt>${name}</dt><dd>${value}</dd>` : null)}</dl>`;
}

/** A row of radio buttons. @param {{label: string, value: string, options: string[][], onChange: (value: string) => void}} props */
export function Segments({ label, value, options, onChange }) {
  const name = useId();
  return html`<div class="segments" role="radiogroup" aria-label=${label}>${options.map(([option, text]) => html`<label>
    <input type="radio" name=${name} checked=${option === value} onChange=${() => onChange(option)} />${text}
  </label>`)}</div>`;
}

/** A radio button with a title and a description. @param {{name: string, title: string, checked: boolean, onChange: () => void, children?: Children}} props */
export function Option({ title, children, ...radio }) {
  return html`<label class="option"><input type="radio" ...${radio} /><span><span class="title">${title}</span><span class="muted small">${children}</span></span></label>`;
}

/** @param {{label: string, value: string, onInput: (value: string) => void}} props */
export function Filter({ label, value, onInput }) {
  return html`<label class="filter"><${Icon} name="search" />
    <input type="search" aria-label=${label} placeholder=${label} value=${value} onInput=${withValue(onInput)} />
  </label>`;
}

/** Chooses the agent that a page is about, if there are several. The choice is the URL's `agent` parameter. */
export function AgentPicker() {
  const { data } = useQuery("agents.list");
  if (!data || data.agents.length < 2) return null;
  return html`<select aria-label="Agent" value=${currentRoute.value.query.get("agent") ?? data.defaultId} onChange=${withValue((agent) => setQuery({ agent, note: "" }))}>
    ${data.agents.map((/** @type {{id: string, name?: string}} */ a) => html`<option value=${a.id}>${a.name ?? a.id}</option>`)}
  </select>`;
}

/** A stacked bar. Use a Legend to show its numbers. @param {{slices: Slice[]}} props */
export function Bar({ slices }) {
  return html`<div class="bar" aria-hidden="true">
    ${slices.map((s) => s.value > 0 && html`<span class="hue-${s.hue}" style=${{ flexGrow: s.value }} title="${s.label}: ${number(s.value)}" />`)}
  </div>`;
}

/** @param {{slices: Slice[]}} props */
export function Legend({ slices }) {
  return html`<ul class="legend">${slices.map((s) => html`<li><span class="swatch hue-${s.hue}" />${s.label} <b>${compact(s.value)}</b></li>`)}</ul>`;
}

/** A row of a list that unfolds. @param {{summary: Children, children?: Children}} props */
export function Fold({ summary, children }) {
  return html`<details class="folding"><summary><${Icon} name="chevron-right" />${summary}</summary><div class="unfolded">${children}</div></details>`;
}
