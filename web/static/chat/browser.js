// What the agent's browser shows. A page's title and address are text, and never a link.
import { sentence } from "../lib/format.js";
import { useQuery } from "../lib/query.js";
import { Button, Loaded } from "../lib/ui.js";
import { html, useRef, useState } from "../lib/view.js";

/**
 * @typedef {{id: string, title: string, url: string, current?: boolean}} Tab
 * @typedef {{tabs: Tab[], shown?: string, picture?: string, problem?: string}} BrowserView
 */

/** A picture stays, dimmed, while no newer one of its tab can be had, so that the panel keeps its size. @param {{view: BrowserView, tab: Tab}} props */
function Picture({ view: { picture, problem }, tab }) {
  const last = useRef(picture);
  last.current = picture ?? last.current;
  return html`<p class="muted small clip" title=${tab.url}>${problem ? sentence(`No current picture: ${problem}`) : tab.url}</p>
    ${last.current && html`<img class=${problem ? "stale" : ""} src="data:image/jpeg;base64,${last.current}" alt="The page ${tab.title}" />`}`;
}

/** It follows the agent from tab to tab, until the user picks another one. @param {{sessionKey: string}} props */
export function BrowserPanel({ sessionKey }) {
  const [picked, setPicked] = useState("");
  const query = useQuery("chela.browser", { sessionKey, picture: true, tab: picked }, { everyMs: 1500 });
  return html`<div class="browser"><${Loaded} query=${query}>${(/** @type {BrowserView} */ view) => {
    const shown = view.tabs.find(({ id }) => id === view.shown);
    if (!shown) return html`<p class="muted">No page is open.</p>`;
    return html`<div class="row">${view.tabs.map((tab) => html`
        <${Button} key=${tab.id} kind="small ${tab === shown ? "" : "quiet"}" aria-pressed=${tab === shown} onClick=${() => setPicked(tab.current ? "" : tab.id)}>
          <span class="clip">${tab.title || tab.url}</span>${tab.current && view.tabs.length > 1 && html`<span class="muted small">in use</span>`}
        <//>`)}
      </div>
      <${Picture} key=${shown.id} view=${view} tab=${shown} />`;
  }}<//></div>`;
}
