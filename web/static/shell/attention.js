// Tells the user that a reply or an approval is waiting: in the tab's title and icon, on the installed app's icon, to a
// screen reader, and in a notification.
import { approvals } from "../chat/approvals.js";
import { titleOf } from "../chat/session.js";
import { markAsRead, marks, recentChats, watchReplies } from "../chat/unread.js";
import { connection } from "../lib/gateway.js";
import { plainText } from "../lib/markdown.js";
import { looking } from "../lib/presence.js";
import { currentRoute, href } from "../lib/router.js";
import { announce, pageTitle } from "../lib/ui.js";
import { notify, withdraw } from "./notifications.js";

const unreadChats = () => recentChats.value.filter(({ key }) => marks.value[key]?.unread);

/** The key of the session that this tab has open, if it has one. */
function openKey() {
  const [section, key] = currentRoute.value.parts;
  return section === "chat" ? key : undefined;
}

function showCount() {
  const count = connection.value.hello ? unreadChats().length + approvals.value.length : 0;
  document.title = (count ? `(${count}) ` : "") + (connection.value.hello && pageTitle.value ? `${pageTitle.value} · chela` : "chela");
  const [link, icon] = [document.querySelector("link[rel=icon]"), count ? "app/icons/waiting.svg" : "app/logo.svg"];
  if (link?.getAttribute("href") !== icon) link?.setAttribute("href", icon);
  navigator.setAppBadge?.(count).catch(() => {}); // A browser may refuse, and the title has the count too.
}

/**
 * Follows a list of tags. It calls `arrived` for each new item, and withdraws the notification of each that has left.
 * @template T @param {(item: T) => string} tagOf @param {(item: T, tag: string) => void} arrived
 */
function tracker(tagOf, arrived) {
  /** @type {string[]} */
  let known = [];
  return (/** @type {T[]} */ items) => {
    const [before, now] = [known, items.map(tagOf)];
    known = now;
    for (const tag of before) if (!now.includes(tag)) withdraw(tag);
    items.forEach((item, i) => before.includes(now[i]) || arrived(item, now[i]));
  };
}

export function drawAttention() {
  watchReplies((session, id, text) => notify({ id, tag: session.key, title: titleOf(session), text: plainText(text), place: href("chat", session.key) }));

  const trackReplies = tracker((/** @type {import("../chat/types.js").Session} */ { key }) => key, (session) => {
    if (session.key !== openKey()) announce(`New reply in ${titleOf(session)}`); // The chat reads out its own.
  });
  approvals.watch(tracker(({ id }) => id, ({ summary, command, sessionKey }, tag) => {
    const text = command || summary;
    announce(`Waiting for your approval: ${text}`);
    notify({ id: tag, tag, title: "Waiting for your approval", text, place: sessionKey ? href("chat", sessionKey) : href("chat") });
  }));

  for (const state of [marks, recentChats, looking, currentRoute]) {
    state.watch(() => {
      const key = openKey();
      if (key && connection.value.hello) markAsRead(key);
      trackReplies(unreadChats());
    });
  }
  for (const state of [marks, recentChats, approvals, pageTitle, connection]) state.watch(showCount);
}
