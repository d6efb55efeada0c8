// The end of a conversation, where things are still happening: the reply being written, approvals, and what waits its turn.
import { sentence } from "../lib/format.js";
import { call, connection } from "../lib/gateway.js";
import { Markdown } from "../lib/markdown.js";
import { useAction } from "../lib/query.js";
import { Button, Icon, Notice } from "../lib/ui.js";
import { html, useEffect, useRef, useState } from "../lib/view.js";
import { Approval, approvals } from "./approvals.js";
import { appendToDraft } from "./composer.js";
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

/** @param {{message: import("./outbox.js").Outgoing}} props */
function Unsent({ message }) {
  const { state } = connection.use();
  const files = message.names.map((name) => html`<span class="chip"><${Icon} name="paperclip" /><span class="clip">${name}</span></span>`);
  const edit = () => appendToDraft(message.key, message.text, remove(message.id));
  let note;
  if (message.problem) {
    note = html`<span class="problem" role="alert">${sentence(`Not sent: ${message.problem}`)}</span>
      <${Button} kind="small" onClick=${edit}>Edit<//><${Button} kind="quiet small" onClick=${() => remove(message.id)}>Discard<//>`;
  } else if (state !== "online" && !message.accepted) {
    note = html`<${Icon} name="clock" />Will be sent when the gateway is back`;
  }
  return html`<article class="step"><${Bubble} text=${message.text} kind=${note ? "pending" : "sending"} files=${files}>${note}<//></article>`;
}

/** @param {{state: import("./conversation.js").State, view: import("./types.js").View}} props */
export function Tail({ state, view }) {
  const [act] = useAction();
  const key = view.session.key;
  const run = view.active ? view.runs[view.active] : undefined;
  const drafts = liveDrafts(state);
  const asked = approvals.use().filter((request) => request.sessionKey === key);
  const shown = (/** @type {string} */ id) => view.waiting.some((input) => input.id === id) || (view.runs[id] && !view.runs[id].compact);
  const unsent = outbox.use().filter((message) => message.key === key && !shown(message.id));
  const doing = run?.compact ? "Summarising the conversation" : run?.state === "parked" ? "Waiting for an answer" : "Working";
  return html`
    ${run?.recovered && html`<${Recovered} />`}
    ${state.notices.map(({ runId, text }) => runId === view.active && html`<${Notice}>${text}<//>`)}
    ${drafts.map((draft) => html`<${Draft} key=${draft.since} draft=${draft} />`)}
    ${asked.map((request) => html`<${Approval} key=${request.id} request=${request} />`)}
    ${run && !asked.length && html`<div class="working small muted"><span class="pulse" />${drafts.length ? "" : `${doing}…`}</div>`}
    ${view.waiting.map(({ id, text }) => html`<article key=${id} class="step waiting">
      <${Bubble} text=${text} kind=${run ? "pending" : "sending"}>
        <${Icon} name="clock" />Waiting
        <${Button} kind="quiet small" onClick=${() => act(() => call("chat.abort", { sessionKey: key, runId: id }))}>Cancel<//>
      <//>
    </article>`)}
    ${unsent.map((message) => html`<${Unsent} key=${message.id} message=${message} />`)}`;
}
