// The parts that pages are made of. Their styles are in base.css.
import icons from "../vendor/icons.js";
import { dateTime, relative, sentence } from "./format.js";
import { h, html, Shared, useEffect, useId, useLayoutEffect, useRef, useState } from "./view.js";

/** @typedef {import("./view.js").Children} Children */
/** @typedef {"ok" | "warn" | "danger" | "info"} Tone */

/** One of the icons that vendor.js lists. @param {{name: string}} props */
export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">${icons[name].map(([tag, shape]) => h(tag, shape))}</svg>`;
}

/**
 * A button, or with `href` a link that looks like one. One with only an icon needs a `label`.
 * @param {{kind?: string, icon?: string, label?: string, busy?: boolean, disabled?: boolean, href?: string, children?: Children}} props
 *   `kind` is any of primary, danger, quiet and small. Other properties go to the element.
 */
export function Button({ kind = "", icon, label, busy, disabled, children, ...rest }) {
  const own = rest.href ? {} : { type: "button", disabled: disabled || busy };
  return html`<${rest.href ? "a" : "button"} class="button ${kind} ${children ? "" : "square"}" aria-label=${label} title=${label} ...${own} ...${rest}>
    ${busy ? html`<span class="spinner" />` : icon && html`<${Icon} name=${icon} />`}${children}
  <//>`;
}

/** @param {{text: string, label?: string}} props */
export function CopyButton({ text, label = "Copy" }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch { // a page served over plain HTTP from another machine has no clipboard
      document.addEventListener("copy", (event) => {
        event.clipboardData?.setData("text/plain", text);
        event.preventDefault();
      }, { once: true });
      if (!document.execCommand("copy")) return toast("The browser does not allow copying.", "danger");
    }
    setCopied(true);
    setTimeout(setCopied, 1500, false);
  }
  return html`<${Button} kind="quiet small" icon=${copied ? "check" : "copy"} label=${copied ? "Copied" : label} onClick=${copy} />`;
}

/** Returns an event handler that calls `take` with the input's value. @param {(value: string) => void} take */
export const withValue = (take) => (/** @type {Event} */ event) => take(/** @type {HTMLInputElement} */ (event.currentTarget).value);

export const pageTitle = new Shared("");

/** Names the browser's tab. @param {string} title */
export function useTitle(title) {
  useEffect(() => pageTitle.set(title), [title]);
}

/** A page with its header. @param {{title: string, about?: Children, actions?: Children, children?: Children}} props */
export function Page({ title, about, actions, children }) {
  useTitle(title);
  return html`<div class="page">
    <header class="page-header">
      <div class="grow"><h1>${title}</h1>${about && html`<p>${about}</p>`}</div>
      ${actions && html`<div class="row">${actions}</div>`}
    </header>
    ${children}
  </div>`;
}

/** `flush` leaves out the padding, for a table. @param {{title?: Children, actions?: Children, flush?: boolean, children?: Children}} props */
export function Card({ title, actions, flush, children }) {
  return html`<section class="card">
    ${title && html`<header><h2 class="grow">${title}</h2>${actions}</header>`}
    ${flush ? children : html`<div class="card-body">${children}</div>`}
  </section>`;
}

/**
 * A column's `kind` may be "number" (to the right) or "optional" (hidden on a phone), or both.
 * @template T
 * @param {{label: string, columns: {title: string, cell: (row: T) => Children, kind?: string}[], rows: T[], rowKey?: (row: T) => unknown}} props
 */
export function Table({ label, columns, rows, rowKey }) {
  return html`<div class="table"><table aria-label=${label}>
    <thead><tr>${columns.map((c) => html`<th scope="col" class=${c.kind}>${c.title}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr key=${rowKey?.(row)}>${columns.map((c) => html`<td class=${c.kind}>${c.cell(row)}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

/** @param {{tone?: Tone | "accent", children?: Children}} props */
export const Badge = ({ tone, children }) => html`<span class="badge ${tone ?? ""}">${children}</span>`;

/** @param {{when: string | number, zone?: string}} props */
export const Time = ({ when, zone }) => html`<time dateTime=${new Date(when).toISOString()} title=${dateTime(when, zone)}>${relative(when, zone)}</time>`;

/** A control with its label. @param {{label: string, hint?: Children, children?: Children}} props */
export function Field({ label, hint, children }) {
  return html`<label class="field"><span>${label}</span>${children}${hint && html`<span class="muted small">${hint}</span>`}</label>`;
}

/** The gateway's messages put a command between backticks. @param {string} text */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? html`<code>${part}</code>` : part));

/** @param {{tone?: Tone, action?: Children, children?: Children}} props */
export function Notice({ tone = "info", action, children }) {
  const icon = { ok: "circle-check", warn: "triangle-alert", danger: "circle-alert", info: "info" }[tone];
  return html`<div class="notice ${tone}" role=${tone === "danger" ? "alert" : undefined}><${Icon} name=${icon} /><div class="grow">${typeof children === "string" ? withCode(children) : children}</div>${action}</div>`;
}

/** @param {{icon?: string, title: string, action?: Children, children?: Children}} props */
export function Empty({ icon = "inbox", title, action, children }) {
  return html`<div class="empty"><${Icon} name=${icon} /><h2>${title}</h2>${children && html`<div>${children}</div>`}${action}</div>`;
}

export const Loading = () => html`<div class="empty loading" role="status"><span class="spinner" /><span class="unseen">Loading</span></div>`;

/** @param {{error: Error, retry?: () => void}} props */
export function Failure({ error, retry }) {
  return html`<${Notice} tone="danger" action=${retry && html`<${Button} kind="small" onClick=${retry}>Try again<//>`}>${sentence(error.message)}<//>`;
}

/**
 * Shows a query's error or a spinner. Once the data is there, it renders its child, a function, with the data.
 * @template T
 * @param {{query: import("./query.js").Query<T>, children: (data: T) => Children}} props
 */
export function Loaded({ query, children }) {
  if (query.error) return html`<${Failure} error=${query.error} retry=${query.reload} />`;
  return query.data === undefined ? html`<${Loading} />` : children(query.data);
}

/**
 * A modal dialog, open for as long as it is rendered. It is a form: Enter, or an action of type submit, calls `onSubmit`.
 * With `submitLabel`, its actions are Cancel and a submit button with that label.
 * @param {{title: string, onClose: () => void, onSubmit?: () => void, submitLabel?: string, busy?: boolean, actions?: Children, wide?: boolean, children?: Children}} props
 */
export function Dialog({ title, onClose, onSubmit, submitLabel, busy, actions, wide, children }) {
  if (submitLabel) actions = html`<${Button} onClick=${onClose}>Cancel<//><${Button} kind="primary" type="submit" busy=${busy}>${submitLabel}<//>`;
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const id = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close(); // gives the focus back
  }, []);
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onSubmit?.();
  };
  return html`<dialog ref=${element} class="dialog ${wide ? "wide" : ""}" aria-labelledby=${id} onCancel=${onClose}>
    <form class="stack" onSubmit=${submit}>
      <div class="row dialog-title"><h2 id=${id} class="grow">${title}</h2><${Button} kind="quiet small" icon="x" label="Close" onClick=${onClose} /></div>
      ${children}
      ${actions && html`<div class="row dialog-actions">${actions}</div>`}
    </form>
    <${Announcements} />
  </dialog>`;
}

const question = new Shared(/** @type {Children} */ (null));
const toasts = new Shared(/** @type {{text: string, tone: Tone}[]} */ ([]));
const announcements = new Shared(/** @type {{text: string}[]} */ ([]));

/** Has a screen reader say something that has happened away from the focus. @param {string} text */
export function announce(text) {
  const said = { text };
  announcements.set([...announcements.value, said]);
  setTimeout(() => announcements.set(announcements.value.filter((other) => other !== said)), 5000);
}

/** A screen reader hears nothing from outside a modal dialog, so each dialog has one of these too. */
function Announcements() {
  const before = useRef(announcements.value).current;
  const fresh = announcements.use().filter((said) => !before.includes(said));
  return html`<div class="unseen announcements" aria-live="polite">${fresh.map((said) => html`<p key=${said}>${said.text}</p>`)}</div>`;
}

/** Asks before something that cannot be undone. @param {{title: string, text: Children, action: string}} what @returns {Promise<boolean>} */
export function confirm({ title, text, action }) {
  return new Promise((resolve) => {
    const answer = (/** @type {boolean} */ yes) => () => {
      question.set(null);
      resolve(yes);
    };
    const actions = html`<${Button} autofocus onClick=${answer(false)}>Cancel<//><${Button} kind="danger" type="submit">${action}<//>`;
    question.set(html`<${Dialog} title=${title} onClose=${answer(false)} onSubmit=${answer(true)} actions=${actions}><p>${text}</p><//>`);
  });
}

/** Shows a short message for a few seconds. @param {string} text @param {Tone} [tone] */
export function toast(text, tone = "ok") {
  const shown = { text: sentence(text), tone };
  toasts.set([...toasts.value.slice(-2), shown]);
  setTimeout(() => toasts.set(toasts.value.filter((other) => other !== shown)), tone === "ok" ? 3000 : 8000);
}

/** The letters that Unicode does not take apart, as the gateway's search spells them. @type {Record<string, string>} */
const plainSpellings = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'" };

/** Drops letter case and accents from one character. @param {string} letter */
const foldLetter = (letter) => letter.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/./gu, (base) => plainSpellings[base] ?? base);

/** Marks the words that were searched for, whatever their case and accents. @param {string} text @param {string[]} words */
export function markWords(text, words) {
  const choices = words.map((word) => [...word].map(foldLetter).join("").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).filter(Boolean);
  if (!choices.length) return text;
  let folded = "";
  /** For each place in `folded`, the place in `text` that it came from. @type {number[]} */
  const origins = [];
  for (const { 0: letter, index } of text.matchAll(/./gsu)) {
    folded += foldLetter(letter);
    while (origins.length < folded.length) origins.push(index);
  }
  const cuts = [...folded.matchAll(new RegExp(choices.join("|"), "g"))]
    .flatMap(({ 0: word, index }) => [origins[index], origins[index + word.length] ?? text.length]);
  return [0, ...cuts].map((from, i) => (i % 2 ? html`<mark>${text.slice(from, cuts[i])}</mark>` : text.slice(from, cuts[i])));
}

/** Where `confirm`, `toast` and `announce` appear. */
export function Overlays() {
  const all = toasts.use();
  const layer = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => { // Reopening the popover puts it above any dialog that has opened since.
    layer.current?.togglePopover(false);
    layer.current?.togglePopover(true);
  }, [all]);
  return html`${question.use()}<${Announcements} /><div ref=${layer} class="toasts" popover="manual" role="status">
    ${all.map((shown) => html`<div key=${shown} class="toast"><${Notice} tone=${shown.tone}>${shown.text}<//></div>`)}
  </div>`;
}
