// A conversation by its id. The one that its session is still in opens in the chat, and one from before a reset is
// shown here, to be read.
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { href, navigate } from "../lib/router.js";
import { Button, Failure, Loading, Notice, Time, useTitle } from "../lib/ui.js";
import { html, useEffect, useState } from "../lib/view.js";
import { Messages } from "./messages.js";
import { useScroll } from "./scroll.js";
import { SessionActions, titleOf } from "./session.js";

/** @typedef {import("./types.js").Session} Session @typedef {import("./types.js").View} View */

/** How many entries are shown past the one that was linked to, and added by "Later messages". */
const pageSize = 30;

/** @type {never[]} */
const noAsides = [];

/** Reads the entries that end before `to`, or the last ones. @param {Session} session @param {{from?: number, to: number}} range @returns {Promise<View>} */
const read = ({ key, sessionId }, range) => call("chela.conversation", { sessionKey: key, sessionId, pinned: true, ...range });

/** Joins two stretches of a conversation. If they do not meet, the one that was read last is kept. @param {View} shown @param {View} page @returns {View} */
function join(shown, page) {
  const [before, after] = page.entries[0]?.seq < shown.entries[0]?.seq ? [page, shown] : [shown, page];
  if (before.entries.at(-1)?.seq !== after.entries[0]?.seq - 1) return page;
  return { ...page, entries: [...before.entries, ...after.entries], runs: { ...shown.runs, ...page.runs } };
}

/** @param {{session: Session, opened: View, found: number}} props */
function Reader({ session, opened, found }) {
  const [view, setView] = useState(opened);
  const [act, busy] = useAction();
  const [first, last] = [view.entries[0]?.seq ?? 1, view.entries.at(-1)?.seq ?? 0];
  const add = (/** @type {{from?: number, to: number}} */ range) => busy || act(async () => setView(join(view, await read(session, range))));
  const earlier = () => void (first > 1 && add({ to: first }));
  const scroll = useScroll(first, !found, earlier);
  const later = () => (scroll.letGo(), add({ from: last + 1, to: last + 1 + pageSize }));
  useTitle(titleOf(session));
  return html`<div class="chat">
    <header class="chat-header">
      <h1 class="clip" title=${session.key}>${titleOf(session)}</h1>
      <span class="grow" />
      <${SessionActions} session=${session} onDeleted=${() => navigate(href("sessions"), { replace: true })} />
    </header>
    <div class="thread" role="log" aria-live="off" aria-label="Conversation" tabindex="0" ...${scroll.props}>
      <div class="column">
        ${first > 1 && html`<${Button} kind="quiet small more" onClick=${earlier}>Earlier messages<//>`}
        <${Messages} view=${view} asides=${noAsides} found=${found} />
        ${last < session.entries && html`<${Button} kind="small more" onClick=${later}>Later messages<//>`}
      </div>
    </div>
    <div class="dock column">
      <${Notice} action=${html`<${Button} kind="small" href=${href("chat", session.key)}>Open the current one<//>`}>
        This conversation began <${Time} when=${session.createdAt} />. Its session has started afresh since.
      <//>
    </div>
  </div>`;
}

/** @param {{id: string, found: number}} props */
function Conversation({ id, found }) {
  const named = useQuery("chela.find", { name: `id:${id}` });
  /** @type {Session | undefined} */
  const session = named.data;
  const window = { sessionKey: session?.key, sessionId: id, pinned: true, to: found && found + pageSize };
  const opened = useQuery(session?.earlier ? "chela.conversation" : null, window);
  useEffect(() => {
    if (session && !session.earlier) navigate(href("chat", session.key) + (found ? `?at=${found}` : ""), { replace: true });
  }, [session]);
  const failed = [named, opened].find(({ error }) => error);
  if (failed) return html`<div class="page"><${Failure} error=${failed.error} retry=${failed.reload} /></div>`;
  return opened.data ? html`<${Reader} session=${session} opened=${opened.data} found=${found} />` : html`<${Loading} />`;
}

/** @param {import("../routes.js").PageProps} props */
export default function ConversationById({ params: { id }, query }) {
  const found = Math.max(0, Number.parseInt(query.get("at") ?? "") || 0);
  return html`<${Conversation} key="${id} ${found}" id=${id} found=${found} />`;
}
