// The sidebar: the pages, the recent chats, and the state of the connection.
import { newChat, titleOf } from "../chat/session.js";
import { connection } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { currentRoute, href } from "../lib/router.js";
import { Button, Icon } from "../lib/ui.js";
import { html } from "../lib/view.js";
import { routes } from "../routes.js";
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

function Recent() {
  const [section, key] = currentRoute.use().parts;
  /** @type {import("../chat/types.js").FoundSession[]} */
  const sessions = useQuery("chela.sessions.search", { chats: true, limit: 20 }, { events: ["sessions.changed"] }).data?.sessions ?? [];
  return html`<div class="recent">
    ${sessions.length > 0 && html`<h2>Recent</h2>`}
    ${sessions.map((session) => html`
      <a key=${session.key} class="nav-link" href=${href("chat", session.key)} aria-current=${section === "chat" && key === session.key ? "true" : undefined}>
        <span class="grow clip">${titleOf(session)}</span>${session.running && html`<span class="pulse" role="img" aria-label="working" />`}
      </a>`)}
  </div>`;
}

/** @param {{open: boolean}} props */
export function Sidebar({ open }) {
  const { state, hello } = connection.use();
  const [act] = useAction();
  return html`<nav class="sidebar ${open ? "open" : ""}" aria-label="Main">
    <div class="row"><div class="grow"><${Brand} /></div><${Button} kind="quiet" icon="square-pen" label="New chat" onClick=${() => newChat()} /></div>
    <div><${Links} group="talk" /></div>
    <${Recent} />
    <div><h2>Manage</h2><${Links} group="manage" /></div>
    <footer class="row">
      <span class="grow muted small" title="chela ${hello.server.version}"><span class="dot ${state === "online" ? "on" : ""}" />${state === "online" ? "Connected" : "Offline"}</span>
      <${ThemeButton} />
      ${hello.auth.browserKey && html`<${Button} kind="quiet small" icon="log-out" label="Sign out" onClick=${() => act(signOut)} />`}
    </footer>
  </nav>`;
}
