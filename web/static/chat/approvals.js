// Requests for approval: at the end of the conversation that asked, and as a banner wherever that is out of view.
import { relative, sentence } from "../lib/format.js";
import { call, connection, on } from "../lib/gateway.js";
import { useSettled } from "../lib/gestures.js";
import { coalesced, useAction } from "../lib/query.js";
import { href } from "../lib/router.js";
import { Button, Dialog, Icon } from "../lib/ui.js";
import { html, Shared, useEffect, useState } from "../lib/view.js";

/**
 * @typedef {object} Request
 * @property {string} id
 * @property {string} summary
 * @property {string} [command]
 * @property {string} [cwd]
 * @property {string} [sessionKey]
 * @property {string} [warning]
 * @property {string} [alwaysCovers]
 * @property {string[]} allowedDecisions
 * @property {string} expiresAt
 */

export const approvals = new Shared(/** @type {Request[]} */ ([]));

/** The key of the session whose end, and so whose requests, the user can see. */
export const sessionInView = new Shared("");

// This call fails only when the connection is lost, and it is repeated after the reconnect.
const refresh = coalesced(() => call("chela.approvals", "").then((requests) => approvals.set(requests), () => {}));
connection.watch(refresh);
on("exec.approval.requested", refresh);
on("exec.approval.resolved", refresh);

/** Escapes the invisible characters that could disguise a command. @param {string} text */
const escapeInvisible = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/** @param {{request: Request}} props */
export function Approval({ request }) {
  const [act, busy] = useAction();
  const settled = useSettled(approvals.use().map(({ id }) => id).join()); // A request moves when another comes or goes.
  const choice = (/** @type {string} */ decision, /** @type {string} */ label, kind = "") => request.allowedDecisions.includes(decision) && html`
    <${Button} kind=${kind} disabled=${busy || !settled} onClick=${() => act(() => call("exec.approval.resolve", { id: request.id, decision }).finally(refresh))}>${label}<//>`;
  return html`<section class="approval" aria-label="Approval">
    <h2 role="alert"><${Icon} name="shield-alert" />${sentence(escapeInvisible(request.summary))}</h2>
    ${request.command && request.command !== request.summary && html`<pre>${escapeInvisible(request.command)}</pre>`}
    ${request.warning && html`<p>${request.warning}</p>`}
    <p class="small muted">
      ${request.cwd && `In ${escapeInvisible(request.cwd)}. `}${request.alwaysCovers && `${request.alwaysCovers} `}Expires ${relative(request.expiresAt)}.
    </p>
    <div class="row">${choice("allow-once", "Allow once", "primary")}${choice("allow-session", "Allow for this session")}${choice("allow-always", "Always allow")}${choice("deny", "Deny", "danger")}</div>
  </section>`;
}

export function ApprovalBanner() {
  const key = sessionInView.use();
  const elsewhere = approvals.use().filter((request) => !key || request.sessionKey !== key);
  const [open, setOpen] = useState(false);
  useEffect(() => setOpen(false), [elsewhere.length === 0]);
  if (!elsewhere.length) return null;
  return html`<div class="notice warn banner" role="status">
      <${Icon} name="shield-alert" />
      <div class="grow">${elsewhere.length === 1 ? "A request is" : `${elsewhere.length} requests are`} waiting for your approval.</div>
      <${Button} kind="small" onClick=${() => setOpen(true)}>Review<//>
    </div>
    ${open && html`<${Dialog} wide title="Waiting for approval" onClose=${() => setOpen(false)}>
      ${elsewhere.map((request) => html`<div key=${request.id}>
        <${Approval} request=${request} />
        ${request.sessionKey && html`<a class="small" href=${href("chat", request.sessionKey)} onClick=${() => setOpen(false)}>Open the conversation</a>`}
      </div>`)}
    <//>`}`;
}
