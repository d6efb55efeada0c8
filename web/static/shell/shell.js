// The frame of the app: the sidebar, and the page that the address names.
import { ApprovalBanner } from "../chat/approvals.js";
import { connection } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { currentRoute, href, match, navigate } from "../lib/router.js";
import { Button, Empty, Failure, Loading } from "../lib/ui.js";
import { html, useEffect, useErrorBoundary, useRef, useState } from "../lib/view.js";
import { routes } from "../routes.js";
import { Brand, Sidebar } from "./sidebar.js";

/** @typedef {import("../routes.js").Route} Route */

/** @param {{route: Route} & import("../routes.js").PageProps} props */
function Routed({ route, ...props }) {
  const [loaded, setLoaded] = useState(/** @type {{page?: unknown, error?: Error}} */ ({}));
  const [crash] = useErrorBoundary((error) => console.error(error));
  useEffect(() => void route.load().then((module) => setLoaded({ page: module.default }), (error) => setLoaded({ error })), []);
  const error = loaded.error ?? crash;
  if (error) return html`<div class="page"><${Failure} error=${error} retry=${() => location.reload()} /></div>`;
  return loaded.page ? html`<${loaded.page} ...${props} />` : html`<${Loading} />`;
}

/** Leads to the chat, or to set-up while the default agent has no model. */
function Home() {
  const { data, error } = useQuery("agents.list");
  useEffect(() => {
    if (!data && !error) return;
    const agent = data?.agents.find((/** @type {{id: string}} */ a) => a.id === data.defaultId);
    navigate(href(agent && !agent.model ? "setup" : "chat"), { replace: true });
  }, [data, error]);
  return html`<${Loading} />`;
}

export function Shell() {
  const here = currentRoute.use();
  const { state } = connection.use();
  const [menu, setMenu] = useState(false);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => setMenu(false), [here]);
  useEffect(() => {
    if (!menu) return;
    const focus = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
    focus(".sidebar a");
    return () => focus(".topbar button");
  }, [menu]);
  useEffect(() => void main.current?.scrollTo(0, 0), [here.parts.join("/")]);

  if (!here.parts.length) return html`<${Home} />`;
  const route = routes.find((r) => match(r.path, here.parts));
  const page = route
    ? html`<${Routed} key=${route.path} route=${route} params=${match(route.path, here.parts)} query=${here.query} />`
    : html`<${Empty} icon="search" title="There is no such page" action=${html`<${Button} href=${href("chat")}>Go to the chat<//>`} />`;
  if (route?.bare) return html`<main>${page}</main>`;
  return html`<div class="shell" onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && setMenu(false)}>
    <${Button} kind="skip" onClick=${() => main.current?.focus()}>Skip to the page<//>
    <${Sidebar} open=${menu} />
    ${menu && html`<div class="scrim" onClick=${() => setMenu(false)} />`}
    <div class="content" inert=${menu}>
      <div class="topbar"><${Button} kind="quiet" icon="menu" label="Menu" aria-expanded=${menu} onClick=${() => setMenu(true)} /><${Brand} /></div>
      ${state === "offline" && html`<div class="notice warn banner" role="status"><div class="grow">The gateway cannot be reached. Trying again…</div></div>`}
      <${ApprovalBanner} />
      <main ref=${main} tabindex="-1">${page}</main>
    </div>
  </div>`;
}
