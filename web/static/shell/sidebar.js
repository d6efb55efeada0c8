// The sidebar: the pages, the recent chats, and the state of the connection.
import { approvals } from "../chat/approvals.js";
import { newChat, titleOf } from "../chat/session.js";
import { marks, recentChats } from "../chat/unread.js";
import { connection } from "../lib/gateway.js";
import { useAction } from "../lib/query.js";
import { currentRoute, href } from "../lib/router.js";
import { Button, Icon } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";
import { routes } from "../routes.js";
import { DeviceDialog } from "./device.js";
import { signOut } from "./signin.js";
import { ThemeButton } from "./theme.js";

export const Brand = () => html`<a class="brand" href=${href("chat")}><img src="app/logo.svg" alt="" width="24" height="24" />chela</a>`;

/** @param {{group: string}} props */
function Links({ group }) {
  const [section] = currentRoute.use().parts;
  return routes.map(({ path, nav }) => {
    const [first] = path.split("/");
    return nav?.group === group && html`<a class="nav-link" href=${href(first)} aria-current=${first === section ? "page" : undefined}>
      <${Icon} name=${nav.icon} />${nav.label}
    </a>`;
  });
}

/** @param {{asks: boolean, running?: boolean, unread?: boolean}} props */
function ChatState({ asks, running, unread }) {
  if (asks) return html`<span class="asks" role="img" aria-label="waiting for your approval"><${Icon} name="shield-alert" /></span>`;
  if (running) return html`<span class="pulse" role="img" aria-label="working" />`;
  return unread && html`<span class="unread" role="img" aria-label="new reply" />`;
}

function Recent() {
  const [section, key] = currentRoute.use().parts;
  const [sessions, marked, requests] = [recentChats.use(), marks.use(), approvals.use()];
  return html`<div class="recent">
    ${sessions.length > 0 && html`<h2>Recent</h2>`}
    ${sessions.map((session) => html`
      <a key=${session.key} class="nav-link" href=${href("chat", session.key)} aria-current=${section === "chat" && key === session.key ? "true" : undefined}>
        <span class="grow clip">${titleOf(session)}</span>
        <${ChatState} asks=${requests.some(({ sessionKey }) => sessionKey === session.key)} running=${session.running} unread=${marked[session.key]?.unread} />
      </a>`)}
  </div>`;
}

/** @param {{open: boolean}} props */
export function Sidebar({ open }) {
  const { state, hello } = connection.use();
  const [act] = useAction();
  const [deviceOpen, setDeviceOpen] = useState(false);
  return html`<nav class="sidebar ${open ? "open" : ""}" aria-label="Main">
    <div class="row"><div class="grow"><${Brand} /></div><${Button} kind="quiet" icon="square-pen" label="New chat" onClick=${() => newChat()} /></div>
    <div><${Links} group="talk" /></div>
    <${Recent} />
    <div><h2>Manage</h2><${Links} group="manage" /></div>
    <footer class="row">
      <span class="grow muted small" title="chela ${hello.server.version}"><span class="dot ${state === "online" ? "on" : ""}" />${state === "online" ? "Connected" : "Offline"}</span>
      <${Button} kind="quiet small" icon="bell" label="Notifications and installing" onClick=${() => setDeviceOpen(true)} />
      <${ThemeButton} />
      ${hello.auth.browserKey && html`<${Button} kind="quiet small" icon="log-out" label="Sign out" onClick=${() => act(signOut)} />`}
    </footer>
    ${deviceOpen && html`<${DeviceDialog} onClose=${() => setDeviceOpen(false)} />`}
  </nav>`;
}
