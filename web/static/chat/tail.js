// The end of a conversation, where things are still happening: the reply being written, approvals, and what waits its turn.
import { call } from "../lib/gateway.js";
import { Markdown } from "../lib/markdown.js";
import { useAction } from "../lib/query.js";
import { Button, Icon, Notice, toast } from "../lib/ui.js";
import { html, useEffect, useRef, useState } from "../lib/view.js";
import { Approval, approvals } from "./approvals.js";
import { moveToDraft, Unsent } from "./asides.js";
import { liveDrafts } from "./conversation.js";
import { Bubble, Reasoning, Recovered } from "./messages.js";
import { outbox, remove } from "./outbox.js";

/** Limits how often a streaming text is rendered. Longer text takes longer to parse, so it is updated less often. @param {string} text */
function useThrottled(text) {
  const [shown, setShown] = useState(text);
  const latest = useRef(text);
  latest.current = text;
  useEffect(() => {
    if (shown === text) return;
    const timer = setTimeout(() => setShown(latest.current), 30 + shown.length / 200);
    return () => clearTimeout(timer);
  }, [shown, shown === text]);
  return shown;
}

/** @param {{draft: import("./conversation.js").Draft}} props */
function Draft({ draft }) {
  const [text, thinking] = [useThrottled(draft.text), useThrottled(draft.thinking)];
  return html`<article class="step draft">
    ${thinking && html`<${Reasoning} text=${thinking} busy=${!text} />`}
    ${text && html`<${Markdown} text=${text} />`}
  </article>`;
}

/** A message in the session's queue. @param {{sessionKey: string, id: string, text: string, behindRun: boolean}} props */
function Waiting({ sessionKey, id, text, behindRun }) {
  const [act, busy] = useAction();
  const own = outbox.use().find((message) => message.id === id);
  async function cancel() {
    remove(id);
    await call("chat.abort", { sessionKey, runId: id });
    const { inputs } = await call("chela.conversation", { sessionKey, to: 1, inputs: [id] });
    if (inputs[id]?.outcome?.sessionId) toast("The agent had just taken that message, so it stays in the conversation, and the run has ended.", "warn");
  }
  return html`<article class="step waiting">
    <${Bubble} text=${text} kind=${behindRun ? "pending" : "sending"}>
      <${Icon} name="clock" />Waiting
      ${own && html`<${Button} kind="quiet small" disabled=${busy} onClick=${() => act(() => moveToDraft(own).then(cancel))}>Edit<//>`}
      <${Button} kind="quiet small" disabled=${busy} onClick=${() => act(cancel)}>Cancel<//>
    <//>
  </article>`;
}

/** @param {{conversation: import("./conversation.js").Conversation, view: import("./types.js").View}} props */
export function Tail({ conversation, view }) {
  const key = view.session.key;
  const run = view.active ? view.runs[view.active] : undefined;
  const drafts = liveDrafts(conversation.drafts.use(), view);
  const asked = approvals.use().filter((request) => request.sessionKey === key);
  const shown = (/** @type {string} */ id) => view.waiting.some((input) => input.id === id) || (view.runs[id] && !view.runs[id].compact);
  const unsent = outbox.use().filter((message) => message.key === key && !(message.problem && message.place) && !shown(message.id));
  const doing = run?.compact ? "Summarising the conversation" : run?.state === "parked" ? "Waiting for an answer" : "Working";
  return html`
    ${run?.recovered && html`<${Recovered} />`}
    ${conversation.value.notices.map(({ runId, text }) => runId === view.active && html`<${Notice}>${text}<//>`)}
    ${drafts.map((draft) => html`<${Draft} key=${draft.since} draft=${draft} />`)}
    ${asked.map((request) => html`<${Approval} key=${request.id} request=${request} />`)}
    ${run && !asked.length && html`<div class="working small muted"><span class="pulse" />${drafts.length ? "" : `${doing}…`}</div>`}
    ${view.waiting.map(({ id, text }) => html`<${Waiting} key=${id} sessionKey=${key} id=${id} text=${text} behindRun=${!!run} />`)}
    ${unsent.map((message) => html`<${Unsent} key=${message.id} message=${message} />`)}`;
}
