// A run's stages, model requests and tool calls, on one scale of time.
import { callStatus, duration, number } from "../lib/format.js";
import { Badge } from "../lib/ui.js";
import { html } from "../lib/view.js";
import { cssPercent, Facts, Fold, inputTokens, price } from "./parts.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {import("./runs.js").Step} Step */
/** @typedef {import("../lib/view.js").Children} Children */
/** @typedef {{name: string, hue: string, atMs: number, ms: number, mark?: Children, note?: string, body: Children}} Row */

/** Stages take fractions of a millisecond. @param {number} ms */
const preciseDuration = (ms) => (ms < 10 ? `${ms.toFixed(1)} ms` : duration(ms));

/** The stages before the loop, as one row. @param {Run} run @returns {Row[]} */
function preparationRows(run) {
  const stages = run.stages.filter((stage) => stage.name !== "loop");
  if (stages.length === 0) return [];
  const sum = (/** @type {Run["stages"]} */ some) => some.reduce((ms, stage) => ms + stage.ms, 0);
  // A run that waited or crashed has only the stages of its last attempt, which ends when it does.
  const lead = run.durationMs - sum(run.stages);
  const resumed = run.steps.some((step) => step.atMs + step.ms < lead - 50);
  const body = html`<div class="stages">${stages.map((stage, i) => html`
    <span>${stage.name}</span>
    <span class="track"><span class="hue-grey" style=${{ left: cssPercent(sum(stages.slice(0, i)), sum(stages)), width: cssPercent(stage.ms, sum(stages)) }} /></span>
    <span class="took">${preciseDuration(stage.ms)}</span>`)}</div>`;
  return [{ name: `${stages.length} stages of preparation`, hue: "grey", atMs: resumed ? lead : 0, ms: sum(stages), body }];
}

/** @param {Step} step @param {Step[]} earlier The requests before it. @returns {Row} */
function requestRow(step, earlier) {
  const last = earlier.at(-1);
  const after = last?.error && (last.name === step.name ? "retry" : "fallback");
  const { usage } = step;
  const body = html`<${Facts} items=${[
    ["Request", `number ${step.request}, sent ${preciseDuration(step.atMs)} into the run`],
    ["Key", step.key],
    ["Input", usage && `${number(inputTokens(usage))} tokens, ${number(usage.cacheRead)} of them from the cache`],
    ["Output", usage && `${number(usage.output)} tokens${usage.estimated ? ", estimated" : ""}`],
    ["Cost", usage && price(usage.cost.total, usage.totalTokens)],
    ["Error", step.error],
  ]} />`;
  const mark = html`${step.purpose && html`<${Badge}>${step.purpose}<//>`}${after && html`<${Badge} tone="warn">${after}<//>`}`;
  return { ...step, hue: step.error ? "red" : "blue", mark, note: step.error, body };
}

/** @param {Step} step @returns {Row} */
function otherRow(step) {
  if (step.kind === "tool") {
    const body = html`<${Facts} items=${[["Started", `${preciseDuration(step.atMs)} into the run`], ["Arguments", html`<code>${step.detail}</code>`], ["Error", step.error]]} />`;
    if (step.status) return { ...step, hue: "grey", mark: html`<${Badge} tone="warn">${callStatus(step.status)}<//>`, note: step.detail, body };
    return { ...step, hue: step.error ? "red" : "teal", note: step.error ?? step.detail, body };
  }
  return { ...step, name: step.kind === "message" ? "A message joined" : "The history changed", hue: "violet", note: step.name, body: step.name };
}

/** @param {{run: Run}} props */
export function Timeline({ run }) {
  const requests = run.steps.filter((step) => step.kind === "model");
  const steps = run.steps.map((step) => (step.kind === "model" ? requestRow(step, requests.slice(0, requests.indexOf(step))) : otherRow(step)));
  const [prepared] = preparationRows(run);
  if (prepared) steps.splice(prepared.atMs ? steps.filter((step) => step.atMs < prepared.atMs - 1).length : 0, 0, prepared);
  if (steps.length === 0) return html`<p class="card-body muted">Nothing has been recorded of this run's steps.</p>`;
  const whole = Math.max(run.durationMs, ...steps.map((row) => row.atMs + row.ms));
  return html`<div class="timeline">
    <div class="scale" aria-hidden="true"><span>0</span><span>${duration(whole / 2)}</span><span>${duration(whole)}</span></div>
    ${steps.map((row) => html`<${Fold} summary=${html`
      <span class="what">
        <span class="row"><span class="clip">${row.name}</span>${row.mark}${row.hue === "red" && html`<${Badge} tone="danger">failed<//>`}</span>
        ${row.note && html`<span class="clip muted small">${row.note}</span>`}
      </span>
      <span class="track"><span class="hue-${row.hue}" style=${{ left: cssPercent(row.atMs, whole), width: cssPercent(row.ms, whole) }} /></span>
      <span class="took">${row.hue !== "violet" && preciseDuration(row.ms)}</span>`}>${row.body}<//>`)}
  </div>`;
}
