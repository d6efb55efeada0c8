// The part of a conversation that scrolls.
import { Button } from "../lib/ui.js";
import { html } from "../lib/view.js";

/** @param {{conversation: import("./conversation.js").Conversation, frame: unknown, children: import("../lib/view.js").Children}} props `frame` is from useScroll. */
export function Thread({ conversation, frame, children }) {
  return html`<div class="thread" role="log" aria-live="off" aria-label="Conversation" tabindex="0" ref=${frame}>
    <div class="column">
      ${conversation.first > 1 && html`<${Button} kind="quiet small more" onClick=${() => conversation.earlier()}>Earlier messages<//>`}
      ${children}
      ${conversation.ceiling > 0 && html`<${Button} kind="small more" onClick=${() => conversation.later()}>Later messages<//>`}
    </div>
    <div class="prop" />
  </div>`;
}
