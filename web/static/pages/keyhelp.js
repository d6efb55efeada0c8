// What the schema says of the config's keys.
import { useQuery } from "../lib/query.js";
import { Card, Loaded } from "../lib/ui.js";
import { html, useEffect, useState } from "../lib/view.js";
import { Facts, Filter, matchesFilter } from "./parts.js";

/**
 * @typedef {{type?: string | string[], description?: string, default?: unknown, enum?: string[], minimum?: number, maximum?: number,
 *   $ref?: string, properties?: Record<string, Schema>, additionalProperties?: Schema, items?: Schema}} Schema
 * @typedef {{keys: string[], schema: Schema}} Setting
 */

const maxResults = 40;

/** @param {string[]} keys */
const pathOf = (keys) => keys.join(".").replaceAll(".[]", "[]");

/** Follows keys as far as the schema knows them. @param {Schema} root @param {string[]} keys @returns {Setting} */
function find(root, keys) {
  let schema = root;
  let about = root.description;
  for (const [i, key] of keys.entries()) {
    const named = Object.entries(schema.properties ?? {}).find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1];
    const next = key === "[]" ? schema.items : named ?? schema.additionalProperties;
    if (!next) return find(root, keys.slice(0, i));
    [schema, about] = [next, named ? named.description : about];
  }
  return { keys, schema: { ...schema, description: about } };
}

/** Returns the settings one level down. For a list or a map, they are the settings of its items. @param {Setting} setting @returns {Setting[]} */
function childSettings({ keys, schema }) {
  if (schema.items) return childSettings({ keys: [...keys, "[]"], schema: schema.items });
  if (schema.additionalProperties) return childSettings({ keys: [...keys, "NAME"], schema: schema.additionalProperties });
  return Object.entries(schema.properties ?? {}).map(([name, inner]) => ({ keys: [...keys, name], schema: inner }));
}

/** @param {Setting} setting @returns {Setting[]} */
const descendants = (setting) => childSettings(setting).flatMap((inner) => [inner, ...descendants(inner)]);

/** @param {Schema} schema @returns {string} */
function describeType(schema) {
  if (schema.enum) return schema.enum.join(", ");
  if (schema.$ref) return "a secret, or ${VARIABLE}";
  if (schema.items) return `a list: ${describeType(schema.items)}`;
  const bounds = [schema.minimum !== undefined && ` from ${schema.minimum}`, schema.maximum !== undefined && ` up to ${schema.maximum}`];
  const kind = { string: "text", boolean: "true or false", integer: "a whole number", number: "a number", object: "an object", "object,string": "an object, or a short form" };
  return (Object.entries(kind).find(([type]) => type === String(schema.type))?.[1] ?? "anything") + bounds.filter(Boolean).join("");
}

/** Describes the key at the caret, or one that is looked up. @param {{keys: string[]}} props */
export function KeyHelp({ keys }) {
  const query = useQuery("chela.config.schema");
  const [filter, setFilter] = useState("");
  const [chosen, setChosen] = useState(/** @type {string[] | null} */ (null));
  const show = (/** @type {string[] | null} */ keys) => {
    setChosen(keys);
    setFilter("");
  };
  useEffect(() => show(null), [pathOf(keys)]);

  const list = (/** @type {Setting[]} */ settings, /** @type {number} */ depth) => html`<div class="settings">${settings.map((setting) => html`
    <button type="button" onClick=${() => show(setting.keys)}>
      <code>${pathOf(setting.keys.slice(depth))}</code><span class="muted small">${setting.schema.description}</span>
    </button>`)}</div>`;
  const found = (/** @type {Schema} */ schema) => {
    const all = descendants({ keys: [], schema }).filter((setting) => matchesFilter(filter, pathOf(setting.keys), setting.schema.description));
    const rank = (/** @type {Setting} */ setting) => setting.keys.length + (matchesFilter(filter, pathOf(setting.keys)) ? 0 : 100);
    return all.length > 0 ? list(all.sort((a, b) => rank(a) - rank(b)).slice(0, maxResults), 0) : html`<p class="muted">No key fits.</p>`;
  };
  const described = (/** @type {Setting} */ setting) => html`
    ${setting.keys.length === 0 ? html`<p class="muted small">Put the cursor on a key to read about it, or choose a section.</p>` : html`
      <h3 class="crumbs"><button type="button" onClick=${() => show([])}>All</button>${setting.keys.map((key, i) =>
        html`<button type="button" onClick=${() => show(setting.keys.slice(0, i + 1))}>${key}</button>`)}</h3>
      ${setting.schema.description && html`<p>${setting.schema.description}</p>`}
      <${Facts} items=${[
        ["Takes", !setting.schema.properties && describeType(setting.schema)],
        ["Default", "default" in setting.schema && html`<code>${JSON.stringify(setting.schema.default)}</code>`],
      ]} />`}
    ${list(childSettings(setting), setting.keys.length)}`;

  return html`<aside class="key-help" aria-label="Help for keys"><${Card}><div class="stack tight">
    <${Filter} label="Look up a key" value=${filter} onInput=${setFilter} />
    <${Loaded} query=${query}>${(/** @type {Schema} */ schema) => (filter.trim() ? found(schema) : described(find(schema, chosen ?? keys)))}<//>
  </div><//></aside>`;
}
