// The chat platforms: their connections, who may write, and what has not been delivered.
import { count, sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { href } from "../lib/router.js";
import { Badge, Button, Card, confirm, Dialog, Empty, Failure, Loaded, Notice, Page, Time, toast } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { LinkDialog } from "./link.js";
import { Facts, Option } from "./parts.js";

/**
 * @typedef {{name: string, channel: string, accountId: string, dmPolicy: string, owners: string[], connected: boolean,
 *   lastMessageAt?: string, lastError?: string, lastErrorAt?: string, reconnects: number, needsLink?: boolean, plugin?: string}} Account
 * @typedef {{channel: string, id: string, name: string, code?: string, owner: boolean, createdAt: string}} Pairing
 * @typedef {{id: number, state: string, createdAt: string, attempts: number, nextAt?: string, error?: string,
 *   message: {text?: string, files?: string[], route: {channel: string, to: string}}}} Delivery
 * @typedef {{id: string, name: string, credentialKey?: string, links?: boolean}} Platform
 * @typedef {{accounts: Account[], platforms: Platform[], unsent: Delivery[]}} Report
 */

/** Returns a channel's name for people. @param {Platform[]} platforms @param {string} channel */
const nameOf = (platforms, channel) => platforms.find(({ id }) => id === channel)?.name ?? channel.charAt(0).toUpperCase() + channel.slice(1);

/** @type {Record<string, string>} */
const policies = { pairing: "Strangers get a pairing code", allowlist: "Only from the allowlist", open: "Open to anyone", disabled: "Off" };

/** @typedef {{name: string, channel: string, accountId?: string}} Linkable */

/** @param {{name: string, account: Account, onLink: (what: Linkable) => void, changed: () => void}} props */
function LinkButton({ name, account: { channel, accountId, needsLink }, onLink, changed }) {
  const [act, busy] = useAction();
  const unlink = async () => {
    const text = "The agent stops answering there until you link it again. Its settings and conversations stay.";
    if (await confirm({ title: `Unlink ${name}?`, text, action: "Unlink" })) act(() => call("chela.channels.logout", { channel, accountId }).finally(changed));
  };
  return html`<div class="row">${needsLink
    ? html`<${Button} kind="primary small" onClick=${() => onLink({ name, channel, accountId })}>Link a phone<//>`
    : html`<${Button} kind="small" busy=${busy} onClick=${unlink}>Unlink<//>`}</div>`;
}

/** @param {{account: Account, platforms: Platform[], onLink: (what: Linkable) => void, changed: () => void}} props */
function Connection({ account, platforms, onLink, changed }) {
  const { connected, lastError, lastErrorAt, lastMessageAt, needsLink } = account;
  const name = account.name.replace(account.channel, nameOf(platforms, account.channel));
  const links = platforms.some(({ id, links }) => id === account.channel && links);
  const state = connected ? html`<${Badge} tone="ok">Connected<//>` : html`<${Badge} tone=${lastError && !needsLink ? "danger" : "warn"}>${needsLink ? "Not linked" : "Not connected"}<//>`;
  return html`<${Card} title=${name} actions=${state}><div class="stack tight">
    ${!connected && lastError && html`<${Notice} tone="warn">${sentence(lastError)}<//>`}
    <${Facts} items=${[
      ["Direct messages", policies[account.dmPolicy] ?? account.dmPolicy],
      ["Owner", account.owners.join(", ") || "Nobody yet"],
      ["Last message", lastMessageAt ? html`<${Time} when=${lastMessageAt} />` : "None since the gateway started"],
      ["Plugin", account.plugin],
      ["Reconnects", account.reconnects],
      ["Last error", connected && lastErrorAt && html`<${Time} when=${lastErrorAt} />: ${lastError}`],
    ]} />
    ${links && html`<${LinkButton} name=${name} account=${account} onLink=${onLink} changed=${changed} />`}
  </div><//>`;
}

/** @param {{person: Pairing, onApprove: (owner: boolean) => void, onClose: () => void}} props */
function Approval({ person, onApprove, onClose }) {
  const [owner, setOwner] = useState(false);
  return html`<${Dialog} title="Let ${person.name || person.id} in?" onClose=${onClose} onSubmit=${() => onApprove(owner)} submitLabel="Let in">
    <p>Anyone can choose that name. Go by the code that they were sent: <code>${person.code}</code>.</p>
    <${Option} name="role" title="As a guest" checked=${!owner} onChange=${() => setOwner(false)}>May chat, and has only the tools that the config grants to guests.<//>
    <${Option} name="role" title="As the owner" checked=${owner} onChange=${() => setOwner(true)}>This is you. May do all that you can, on this machine too.<//>
  <//>`;
}

/** @param {{person: Pairing, platforms: Platform[], changed: () => void}} props */
function Person({ person, platforms, changed }) {
  const [act, busy] = useAction();
  const [asking, setAsking] = useState(false);
  const { channel, code, id } = person;
  const name = person.name || id;
  const send = (/** @type {string} */ method, more = {}) => act(() => call(method, { channel, who: code ?? id, ...more }).finally(changed));
  const approve = (/** @type {boolean} */ owner) => {
    setAsking(false);
    send("chela.pairing.approve", { owner });
  };
  const revoke = async () => {
    const text = "They can no longer write to the agent. Its work for them stops, replies that have not reached them are not sent, and their jobs are switched off.";
    if (code || await confirm({ title: `Shut ${name} out?`, text, action: "Revoke" })) send("chela.pairing.revoke");
  };
  return html`<li class="item">
    <div class="grow">
      <div class="row">
        <span class="title">${name}</span>
        ${code ? html`<${Badge} tone="warn">Waiting with <code>${code}</code><//>` : html`<${Badge} tone=${person.owner ? "accent" : undefined}>${person.owner ? "Owner" : "Guest"}<//>`}
      </div>
      <div class="muted small">${nameOf(platforms, channel)} ${id} · <${Time} when=${person.createdAt} /></div>
    </div>
    <div class="row">
      ${code && html`<${Button} kind="primary small" disabled=${busy} onClick=${() => setAsking(true)}>Approve<//>`}
      <${Button} kind="small" disabled=${busy} onClick=${revoke}>${code ? "Turn down" : "Revoke"}<//>
    </div>
    ${asking && html`<${Approval} person=${person} onApprove=${approve} onClose=${() => setAsking(false)} />`}
  </li>`;
}

/** @param {{delivery: Delivery, platforms: Platform[], changed: () => void}} props */
function Unsent({ delivery, platforms, changed }) {
  const [act, busy] = useAction();
  const { id, state, attempts, nextAt, error, message } = delivery;
  const retry = () => act(async () => {
    const now = await call("chela.message.retry", { id }).finally(changed);
    if (now.state === "sent") toast("The message was delivered.");
    else toast(now.error ?? "The message is waiting to be sent.", "warn");
  });
  return html`<li class="item">
    <div class="grow">
      <div class="clip">${message.text || count(message.files?.length ?? 0, "file")}</div>
      <div class="muted small">
        To ${nameOf(platforms, message.route.channel)} ${message.route.to} · <${Time} when=${delivery.createdAt} /> · ${count(attempts, "attempt")}
        ${state !== "failed" && nextAt && html` · next <${Time} when=${nextAt} />`}
      </div>
      ${error && html`<div class="small wrong">${sentence(error)}</div>`}
    </div>
    ${state === "failed" ? html`<${Button} kind="small" icon="refresh-cw" busy=${busy} onClick=${retry}>Retry<//>` : html`<${Badge} tone="info">Waiting<//>`}
  </li>`;
}

/** @param {{platforms: Platform[]}} props */
const NoChannels = ({ platforms }) => html`<${Card}>
  <${Empty} icon="radio-tower" title="No chat app is connected" action=${html`<${Button} href=${href("config")}>Open the config<//>`}>
    The agent can answer on ${new Intl.ListFormat("en-GB").format(platforms.map(({ name }) => name))}. To set one up, run <code>chela onboard</code> on its machine, or put a bot's token in the config:
    <pre class="raw">channels: { ${platforms[0].id}: { ${platforms[0].credentialKey}: "…" } }</pre>
  <//>
<//>`;

export default function Channels() {
  const report = useQuery("channels.status", {}, { everyMs: 3000 });
  const pairings = useQuery("chela.pairing.list", {}, { everyMs: 3000 });
  /** @type {Pairing[]} */
  const people = pairings.data ?? [];
  const changed = () => {
    report.reload();
    pairings.reload();
  };
  const [linking, setLinking] = useState(/** @type {Linkable | null} */ (null));
  const linked = () => {
    setLinking(null);
    changed();
  };
  /** @type {Partial<Report>} */
  const { platforms: all = [], accounts: on = [] } = report.data ?? {};
  const offers = all.filter(({ id, links }) => links && !on.some(({ channel }) => channel === id))
    .map(({ id, name }) => html`<${Button} onClick=${() => setLinking({ name, channel: id })}>Link ${name}<//>`);
  return html`<${Page} title="Channels" about="The chat apps that the agent answers on, and who may write to it." actions=${offers}>
    ${linking && html`<${LinkDialog} ...${linking} onClose=${linked} />`}
    <${Loaded} query=${report}>${(/** @type {Report} */ { accounts, platforms, unsent }) => html`
      ${accounts.length > 0 ? html`<div class="columns">${accounts.map((account) => html`<${Connection} account=${account} platforms=${platforms} onLink=${setLinking} changed=${changed} />`)}</div>` : html`<${NoChannels} platforms=${platforms} />`}
      ${pairings.error && html`<${Failure} error=${pairings.error} retry=${pairings.reload} />`}
      ${accounts.length + people.length > 0 && html`<${Card} flush title="Pairing">
        ${people.length === 0 && html`<p class="card-body muted">Nobody has asked to be let in. Write to the bot, and your request shows here.</p>`}
        <ul class="items">${people.toSorted((a, b) => Number(!a.code) - Number(!b.code)).map((person) => html`<${Person} key=${person.channel + person.id + person.createdAt}
          person=${person} platforms=${platforms} changed=${changed} />`)}</ul>
      <//>`}
      ${accounts.length + unsent.length > 0 && html`<${Card} flush title="Undelivered messages">
        ${unsent.length === 0 && html`<p class="card-body muted">There are none.</p>`}
        <ul class="items">${unsent.map((delivery) => html`<${Unsent} key=${delivery.id} delivery=${delivery} platforms=${platforms} changed=${changed} />`)}</ul>
      <//>`}`}
    <//>
  <//>`;
}
