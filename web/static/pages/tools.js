// What an agent can do: its tools, the servers that offer more, and what confines its commands.
import { count, sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { href } from "../lib/router.js";
import { Badge, Button, Card, Empty, Loaded, Notice, Page, withValue } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { AgentPicker, Facts, Filter, Fold, matchesFilter, Segments, setQuery } from "./parts.js";

/**
 * @typedef {{name: string, source: string, origin?: string, description: string, readOnly: boolean, onDemand?: boolean,
 *   renamedFrom?: string, rule?: string}} Tool
 * @typedef {{name: string, state: string, problem?: string, tools: string[] | null}} Server
 * @typedef {{id: string, agent: string, pattern?: string, command?: string, cwd?: string, elevated?: boolean}} Rule
 * @typedef {{agent: string, security: string, ask: string, elevated: boolean, safeBins: string[] | null, allowlist: Rule[],
 *   sandbox: {backend: string, problem?: string, network: boolean, writable?: string[], hidden?: string[]}}} Policy
 */

/** @param {{title: string, tools: Tool[]}} props */
function Group({ title, tools }) {
  return tools.length > 0 && html`<${Card} flush title=${title} actions=${html`<${Badge}>${tools.length}<//>`}>
    ${tools.map((tool) => html`<${Fold} key=${tool.name} summary=${html`
      <span class="grow what"><span class="title mono clip">${tool.name}</span><span class="clip muted repeated">${tool.rule ?? tool.description}</span></span>
      ${tool.readOnly && html`<${Badge} tone="ok">read-only<//>`}
      ${tool.origin && html`<${Badge} tone="info">${tool.source}<//>`}`}>
      <div class="stack tight">
        <p>${tool.description}</p>
        <${Facts} items=${[
          ["Removed by", tool.rule],
          ["Source", [tool.source, tool.origin].filter(Boolean).join(": ")],
          ["Renamed from", tool.renamedFrom],
          ["Loaded", tool.onDemand && "When the model searches for it"],
        ]} />
      </div>
    <//>`)}
  <//>`;
}

/** @param {{agentId: string, guest: boolean}} props */
function Pool({ agentId, guest }) {
  const { data: agents } = useQuery("agents.list");
  const sessionKey = agents && `agent:${agentId || agents.defaultId}:${guest ? "guest" : agents.mainKey}`;
  const surface = useQuery(agents ? "chela.surface" : null, { sessionKey, from: { channel: "webchat", owner: !guest } });
  const [filter, setFilter] = useState("");
  const matching = (/** @type {Tool[] | null} */ tools) => (tools ?? []).filter((tool) => matchesFilter(filter, tool.name, tool.description, tool.origin, tool.rule));
  return html`
    <div class="row searching">
      <${Filter} label="Filter tools" value=${filter} onInput=${setFilter} />
      <select aria-label="Whose tools" value=${guest ? "guest" : ""} onChange=${withValue((as) => setQuery({ as }))}>
        <option value="">For the owner</option><option value="guest">For a guest</option>
      </select>
    </div>
    <${Loaded} query=${surface}>${(/** @type {{tools: Tool[], removed: Tool[], notices?: string[]}} */ { tools, removed, notices }) => html`
      ${notices?.map((notice) => html`<${Notice} tone="warn">${sentence(notice)}<//>`)}
      ${matching(tools).length + matching(removed).length === 0 && html`<${Card}><${Empty} icon="wrench" title="No tool fits" /><//>`}
      <div class="columns"><${Group} title="Available" tools=${matching(tools)} /><${Group} title="Removed, and by which rule" tools=${matching(removed)} /></div>`}
    <//>`;
}

function Servers() {
  const [round, setRound] = useState(0); // Changing a parameter makes the query load again.
  const report = useQuery("chela.mcp.list", { round });
  const again = html`<${Button} kind="small" icon="refresh-cw" busy=${report.loading} onClick=${() => setRound(round + 1)}>Connect again<//>`;
  return html`<${Loaded} query=${report}>${(/** @type {Server[]} */ servers) => servers.length === 0
    ? html`<${Card}><${Empty} icon="plug" title="No MCP servers" action=${html`<${Button} href=${href("config")}>Open the config<//>`}>
      A server under <code>mcp.servers</code> in the config adds its tools to the agent's.
    <//><//>`
    : html`<${Card} flush title="MCP servers" actions=${again}><ul class="items">${servers.map(({ name, state, problem, tools }) => html`<li class="item">
      <div class="grow">
        <div class="title">${name}</div>
        ${problem && html`<div class="small wrong">${sentence(problem)}</div>`}
        ${!!tools?.length && html`<div class="muted small">${count(tools.length, "tool")}: ${tools.join(", ")}</div>`}
      </div>
      <${Badge} tone=${{ ready: "ok", failed: "danger" }[state]}>${state}<//>
    </li>`)}</ul><//>`}
  <//>`;
}

/** @param {{policy: Policy, changed: () => void}} props */
function Allowlist({ policy, changed }) {
  const [pattern, setPattern] = useState("");
  const [act, busy] = useAction();
  const add = (/** @type {Event} */ event) => {
    event.preventDefault();
    act(async () => {
      await call("chela.allow", { agent: policy.agent, pattern: pattern.trim() });
      setPattern("");
      changed();
    });
  };
  const remove = (/** @type {Rule} */ { id, agent }) => act(() => call("chela.disallow", { id, agent }).finally(changed));
  return html`<${Card} flush title="Allowlist">
    <p class="card-body muted">Where a command needs approval, these run without. A program is allowed with any arguments.</p>
    <ul class="items">${policy.allowlist.map((rule) => html`<li key=${rule.agent + rule.id} class="item">
      <div class="grow"><code>${rule.pattern ?? rule.command}</code>${rule.cwd && html`<div class="muted small">Only this command, in ${rule.cwd}</div>`}</div>
      ${rule.elevated && html`<${Badge} tone="warn">outside the sandbox<//>`}${rule.agent === "*" && html`<${Badge}>every agent<//>`}
      <${Button} kind="quiet small" icon="trash" label="Remove ${rule.pattern ?? rule.command}" disabled=${busy} onClick=${() => remove(rule)} />
    </li>`)}</ul>
    <form class="item" onSubmit=${add}>
      <input class="grow" required aria-label="Program to allow" placeholder="git, or /opt/tools/*" value=${pattern} onInput=${withValue(setPattern)} />
      <${Button} type="submit" icon="plus" disabled=${busy}>Allow<//>
    </form>
  <//>`;
}

/** @param {{policy: Policy}} props */
function Sandbox({ policy: { sandbox, security, ask, elevated, safeBins } }) {
  const paths = (/** @type {string[] | undefined} */ list) => list?.map((path) => html`<div><code>${path}</code></div>`);
  const unconfined = { off: "The sandbox is off: commands run with your own rights.", none: "Nothing can confine commands here." }[sandbox.backend];
  const hidden = sandbox.hidden && html`<details><summary>${count(sandbox.hidden.length, "path")}</summary>${paths(sandbox.hidden)}</details>`;
  return html`<${Card} title="Sandbox"><div class="stack tight">
    <${Notice} tone=${unconfined ? "warn" : "ok"}>${unconfined ?? `Commands are confined by ${sandbox.backend}.`}${sandbox.problem && `\n${sentence(sandbox.problem)}`}<//>
    <${Facts} items=${[
      ["May run", { full: "Any command", allowlist: "What is on the allowlist", deny: "Nothing" }[security] ?? security],
      ["Asks first", { off: "Never", "on-miss": "For what is not on the allowlist", always: "Always" }[ask] ?? ask],
      ["Safe programs", security === "allowlist" && safeBins?.join(", ")],
      ...(unconfined ? [] : [
        ["Network", sandbox.network ? "Allowed" : "Blocked"],
        ["Leaving it", elevated ? "With your approval" : "Never"],
        ["Writable", paths(sandbox.writable)],
        ["Hidden", hidden],
      ]),
    ]} />
  </div><//>`;
}

/** @param {{agentId: string}} props */
function Commands({ agentId }) {
  const query = useQuery("chela.execPolicy", /** @type {any} */ (agentId), { events: ["exec.approval.resolved"] }); // it takes a bare id
  return html`<${Loaded} query=${query}>${(/** @type {Policy} */ policy) => html`<div class="columns">
    <${Sandbox} policy=${policy} /><${Allowlist} policy=${policy} changed=${query.reload} />
  </div>`}<//>`;
}

/** @param {import("../routes.js").PageProps} props */
export default function Tools({ query }) {
  const agentId = query.get("agent") ?? "";
  const tab = query.get("tab") ?? "";
  const actions = html`<${AgentPicker} /><${Segments} label="Part" value=${tab} onChange=${(/** @type {string} */ tab) => setQuery({ tab })}
    options=${[["", "All tools"], ["mcp", "MCP servers"], ["sandbox", "Sandbox"]]} />`;
  return html`<${Page} title="Tools" about="What the agent can do, and what limits it." actions=${actions}>
    ${tab === "mcp" ? html`<${Servers} />` : tab === "sandbox" ? html`<${Commands} agentId=${agentId} />` : html`<${Pool} agentId=${agentId} guest=${query.get("as") === "guest"} />`}
  <//>`;
}
