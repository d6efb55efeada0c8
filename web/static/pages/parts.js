// What several of the pages are made of. The styles are in pages.css.
import { compact, money, number } from "../lib/format.js";
import { useQuery } from "../lib/query.js";
import { href, navigate, place } from "../lib/router.js";
import { Badge, Icon } from "../lib/ui.js";
import { html, useId } from "../lib/view.js";

/** @typedef {import("../lib/view.js").Children} Children */
/** @typedef {{input: number, output: number, cacheRead: number, cacheWrite: number}} Tokens */
/** @typedef {{label: string, value: number, hue: string}} Slice */

/** Makes a handler of an input's events that is given the input's value. @param {(value: string) => void} take */
export const typed = (take) => (/** @type {Event} */ event) => take(/** @type {HTMLInputElement} */ (event.currentTarget).value);

/** Whether each word of a filter is in one of the texts. @param {string} filter @param {...(string | undefined)} texts */
export function fits(filter, ...texts) {
  const all = texts.join(" ").toLowerCase();
  return filter.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

/** The present address with other parameters. An empty value removes one. @param {Record<string, string>} changes */
export function here(changes) {
  const query = new URLSearchParams(place.value.query);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return href(...place.value.parts) + (query.size ? `?${query}` : "");
}

/** Keeps a page's choices in its address, so that a reload or a link has them too. @param {Record<string, string>} changes */
export const choose = (changes) => navigate(here(changes), { replace: true });

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

/** A width or a place, as a share of the whole. @param {number} part @param {number} whole */
export const share = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;

/** Tokens that cost nothing have no known price, which is not to say that they were free. @param {number} dollars @param {number} tokens */
export const price = (dollars, tokens) => (dollars ? money(dollars) : html`<span class="muted">${tokens ? "no price" : "–"}</span>`);

/** @param {Tokens} t */
export const inputOf = (t) => t.input + t.cacheRead + t.cacheWrite;

/** @param {Tokens} t @returns {Slice[]} */
export const tokenSlices = (t) => [
  { label: "Cache read", value: t.cacheRead, hue: "teal" },
  { label: "Cache write", value: t.cacheWrite, hue: "violet" },
  { label: "Input", value: t.input, hue: "blue" },
  { label: "Output", value: t.output, hue: "orange" },
];

/** A session's key without the part that most have in common, and with its long ids cut short. @param {string} key */
export const sessionName = (key) => key.replace(/^agent:main:|:run:\d+-\d+(-manual)?$|-[\da-f]{4}-[\da-f-]{22}/g, "");

/** How a run, or a job's run, stands. @param {{status: string}} props */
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

/** Names and values. One with no value is left out. @param {{items: [string, Children][]}} props */
export function Facts({ items }) {
  return html`<dl class="facts">${items.map(([name, value]) => value ? html`<dt>${name}</dt><dd>${value}</dd>` : null)}</dl>`;
}

/** One of a few choices, side by side. @param {{label: string, value: string, options: string[][], onChange: (value: string) => void}} props */
export function Segments({ label, value, options, onChange }) {
  const name = useId();
  return html`<div class="segments" role="radiogroup" aria-label=${label}>${options.map(([option, text]) => html`<label>
    <input type="radio" name=${name} checked=${option === value} onChange=${() => onChange(option)} />${text}
  </label>`)}</div>`;
}

/** One of a few choices that each need a sentence. @param {{name: string, title: string, checked: boolean, onChange: () => void, children?: Children}} props */
export function Option({ title, children, ...radio }) {
  return html`<label class="option"><input type="radio" ...${radio} /><span><span class="title">${title}</span><span class="muted small">${children}</span></span></label>`;
}

/** @param {{label: string, value: string, onInput: (value: string) => void}} props */
export function Filter({ label, value, onInput }) {
  return html`<label class="filter"><${Icon} name="search" />
    <input type="search" aria-label=${label} placeholder=${label} value=${value} onInput=${typed(onInput)} />
  </label>`;
}

/** Chooses the agent that a page is about, if there are several. It is the address's `agent`. */
export function AgentPicker() {
  const { data } = useQuery("agents.list");
  if (!data || data.agents.length < 2) return null;
  return html`<select aria-label="Agent" value=${place.value.query.get("agent") ?? data.defaultId} onChange=${typed((agent) => choose({ agent, note: "" }))}>
    ${data.agents.map((/** @type {{id: string, name?: string}} */ a) => html`<option value=${a.id}>${a.name ?? a.id}</option>`)}
  </select>`;
}

/** A whole and its parts. The figures are for a Legend to give. @param {{slices: Slice[]}} props */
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
