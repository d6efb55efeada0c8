// An agent's skills: those that it can use, and why not the others.
import { sentence } from "../lib/format.js";
import { useQuery } from "../lib/query.js";
import { Badge, Card, Empty, Loaded, Notice, Page } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { AgentPicker, Facts, Filter, Fold, matchesFilter } from "./parts.js";

/**
 * @typedef {{name: string, description: string, skillKey: string, source: string, path: string, homepage?: string, command?: string,
 *   eligible: boolean, status: string, reasons?: {text: string, fix?: string}[], install?: string[]}} Skill
 * @typedef {{workspace: string, skills: Skill[], problems: {path: string, reason: string}[]}} Report
 */

/** @param {{title: string, skills: Skill[]}} props */
function Group({ title, skills }) {
  return skills.length > 0 && html`<${Card} flush title=${title} actions=${html`<${Badge}>${skills.length}<//>`}>
    ${skills.map((skill) => html`<${Fold} key=${skill.path} summary=${html`
      <span class="grow what">
        <span class="title">${skill.name}</span>
        <span class="clip muted repeated">${skill.reasons ? sentence(skill.reasons[0].text) : skill.description}</span>
      </span>
      ${skill.status !== "ready" && skill.status !== "not eligible" && html`<${Badge} tone="info">${skill.status}<//>`}
      <${Badge}>${skill.source}<//>`}>
      <div class="stack tight">
        <p>${skill.description}</p>
        ${skill.reasons?.map(({ text, fix }) => html`<${Notice} tone="warn">${sentence(text)}${fix && `\nTo fix it: ${fix}`}<//>`)}
        <${Facts} items=${[
          ["Command", skill.command && html`<code>${skill.command}</code>`],
          ["File", html`<code>${skill.path}</code>`],
          ["Settings", html`<code>skills.entries.${skill.skillKey}</code>`],
          ["Homepage", skill.homepage],
        ]} />
      </div>
    <//>`)}
  <//>`;
}

/** @param {import("../routes.js").PageProps} props */
export default function Skills({ query }) {
  const report = useQuery("chela.skills", { agentId: query.get("agent") ?? "" }, { everyMs: 10_000 });
  const [filter, setFilter] = useState("");
  const actions = html`<${AgentPicker} /><${Filter} label="Filter skills" value=${filter} onInput=${setFilter} />`;
  return html`<${Page} title="Skills" about="Instructions that the agent reads when a task calls for them." actions=${actions}>
    <${Loaded} query=${report}>${(/** @type {Report} */ { workspace, skills, problems }) => {
      const shown = skills.filter((skill) => matchesFilter(filter, skill.name, skill.description, skill.source));
      return html`
        ${problems.map(({ path, reason }) => html`<${Notice} tone="warn"><code>${path}</code>: ${reason}<//>`)}
        ${shown.length === 0 && html`<${Card}><${Empty} icon="sparkles" title=${filter ? "No skill fits" : "No skills yet"} /><//>`}
        <${Group} title="Ready" skills=${shown.filter((skill) => skill.eligible)} />
        <${Group} title="Not loaded" skills=${shown.filter((skill) => !skill.eligible)} />
        <p class="muted small wraps">
          To add one, run <code>chela skills install FOLDER|GIT-URL</code>, or put a folder with a SKILL.md in <code>${workspace}/skills</code>.
        </p>`;
    }}<//>
  <//>`;
}
