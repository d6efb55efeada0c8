// The frame of the app: the sidebar, and the page that the address names.
import { ApprovalBanner } from "../chat/approvals.js";
import { marks, recentChats } from "../chat/unread.js";
import { connection } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { currentRoute, href, match, navigate } from "../lib/router.js";
import { Button, Failure, Loading, Page, pageTitle } from "../lib/ui.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "../lib/view.js";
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
  const title = pageTitle.use();
  const unread = marks.use();
  const news = recentChats.use().some(({ key }) => unread[key]?.unread);
  useLayoutEffect(() => setMenu(false), [here]);
  useLayoutEffect(() => {
    if (!menu) return;
    const focus = (/** @type {string} */ selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
    focus(".sidebar a");
    const narrow = matchMedia("(max-width: 760px)"); // A phone that is turned on its side may have no menu to close.
    narrow.onchange = () => setMenu(false);
    return () => {
      narrow.onchange = null;
      queueMicrotask(() => focus(currentRoute.value === here ? ".topbar button" : "main")); // These are inert until the drawing ends.
    };
  }, [menu]);
  useLayoutEffect(() => { // A page that has a better place for the focus moves it there once it has loaded.
    main.current?.scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [here.parts.join("/")]);

  if (!here.parts.length) return html`<${Home} />`;
  const route = routes.find((r) => match(r.path, here.parts));
  const page = route
    ? html`<${Routed} key=${route.path} route=${route} params=${match(route.path, here.parts)} query=${here.query} />`
    : html`<${Page} title="There is no such page"><div><${Button} href=${href("chat")}>Go to the chat<//></div><//>`;
  if (route?.bare) return html`<main class="bare" ref=${main} tabindex="-1">${page}</main>`;
  return html`<div class="shell" onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && !document.querySelector("dialog:modal") && setMenu(false)}>
    <${Button} kind="skip" onClick=${() => main.current?.focus()}>Skip to the page<//>
    <${Sidebar} open=${menu} />
    ${menu && html`<div class="scrim" onClick=${() => setMenu(false)} />`}
    <div class="content" inert=${menu}>
      <header>
        <div class="topbar">
          <${Button} kind="quiet" icon="menu" label="Menu" aria-expanded=${menu} onClick=${() => setMenu(true)} />
          ${news && html`<span class="unread" role="img" aria-label="new reply" />`}
          <${Brand} />
        </div>
        <div role="status">${state === "offline" && html`<div class="notice warn banner"><div class="grow">The gateway cannot be reached. Trying again…</div></div>`}</div>
        <${ApprovalBanner} />
      </header>
      <main ref=${main} tabindex="-1" aria-label=${title}>${page}</main>
    </div>
  </div>`;
}
