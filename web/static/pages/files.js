// An agent's workspace: its folders, and their files to preview, download and add to.
import { DownloadButton, FileDialog, FilePicker, iconOf, Uploads, useDrop } from "../lib/files.js";
import { bytes, count } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { upload } from "../lib/transfer.js";
import { Button, Card, Empty, Icon, Loaded, Page, Time, toast } from "../lib/ui.js";
import { html, Shared } from "../lib/view.js";
import { AgentPicker, Filter, hrefWith, setQuery } from "./parts.js";

/**
 * @typedef {import("../lib/files.js").FileInfo} FileInfo
 * @typedef {{files: FileInfo[], total: number, page: number, pages: number}} Listing
 */

/** Counts the uploads that have been saved. One may end after the user has left its folder and come back. */
const saved = new Shared(0);

/** @param {string} path */
const folderHref = (path) => hrefWith({ path, q: "", page: "", file: "" });

/** @param {{path: string}} props */
function Breadcrumbs({ path }) {
  const names = path.split("/").filter(Boolean);
  return html`<nav class="row grow folder-path" aria-label="Folders">
    ${["Workspace", ...names].map((name, depth) => html`${depth > 0 && html`<${Icon} name="chevron-right" />`}
      <a href=${folderHref(names.slice(0, depth).join("/"))} aria-current=${depth === names.length ? "location" : undefined}>${name}</a>`)}
  </nav>`;
}

/** @param {{file: FileInfo, agentId: string}} props */
function Entry({ file, agentId }) {
  const { name, path, folder, modified, problem } = file;
  const label = html`<${Icon} name=${iconOf(file)} /><span class="grow clip" title=${name}>${name}</span>`;
  if (problem) return html`<li class="folder-entry muted"><div>${label}<span class="small">${problem}</span></div></li>`;
  return html`<li class="folder-entry">
    <a href=${folder ? folderHref(path) : hrefWith({ file: path })}>
      ${label}${modified && html`<span class="muted small when"><${Time} when=${modified} /></span>`}
      ${folder ? html`<${Icon} name="chevron-right" />` : html`<span class="muted small">${bytes(file.bytes)}</span>`}
    </a>
    ${!folder && html`<${DownloadButton} query=${{ agentId, path }} name=${name} />`}
  </li>`;
}

/** @param {{listing: Listing, agentId: string, filtered: boolean}} props */
function Entries({ listing: { files, total, page, pages }, agentId, filtered }) {
  const turn = (/** @type {number} */ by) => () => {
    setQuery({ page: String(page + by) });
    document.querySelector(".folder")?.scrollIntoView();
  };
  return html`
    <${Card} flush>
      ${total === 0 && (filtered
        ? html`<${Empty} icon="search" title="No name here has that in it" />`
        : html`<${Empty} icon="folder" title="This folder is empty">Drop files here, or press Upload.<//>`)}
      <ul class="folder-entries">${files.map((file) => html`<${Entry} key=${file.path} file=${file} agentId=${agentId} />`)}</ul>
    <//>
    ${pages > 1 && html`<div class="row folder-pages">
      <${Button} disabled=${page === 0} onClick=${turn(-1)}>Previous<//>
      <span class="muted small" role="status">Page ${page + 1} of ${pages} · ${count(total, "item")}</span>
      <${Button} disabled=${page === pages - 1} onClick=${turn(1)}>Next<//>
    </div>`}`;
}

/** @param {import("../routes.js").PageProps} props */
export default function Files({ query }) {
  const [agentId, path, filter, open] = ["agent", "path", "q", "file"].map((name) => query.get(name) ?? "");
  const page = Number.parseInt(query.get("page") ?? "") || 0;
  const listing = useQuery("chela.files.list", { agentId, path, filter, page, saved: saved.use() }, { events: ["sessions.changed"] });
  const add = (/** @type {File[]} */ files) => files.forEach((file) => upload(file, "files", async (id) => {
    try {
      const { name } = await call("chela.upload.save", { id, agentId, folder: path, name: file.name });
      toast(name === file.name ? `Uploaded “${name}”.` : `Uploaded as “${name}”.`);
    } catch (error) {
      if (/** @type {{code?: string}} */ (error).code !== "OFFLINE") throw error;
      toast(`The connection was lost, but “${file.name}” may have been saved. Look for it before you upload it again.`, "warn");
    }
    saved.set(saved.value + 1);
  }));
  const dropping = useDrop(add);
  const actions = html`<${AgentPicker} /><${FilePicker} kind="primary" icon="upload" onFiles=${add}>Upload<//>`;
  return html`<${Page} title="Files" about="The agent's workspace. You can upload files of up to 2 GiB each." actions=${actions}>
    <div class="stack folder ${dropping ? "dropping" : ""}">
      <div class="row"><${Breadcrumbs} path=${path} /><${Filter} label="Filter by name" value=${filter} onInput=${(/** @type {string} */ q) => setQuery({ q, page: "" })} /></div>
      <div class="row files"><${Uploads} target="files" /></div>
      <${Loaded} query=${listing}>${(/** @type {Listing} */ data) => html`<${Entries} listing=${data} agentId=${agentId} filtered=${!!filter} />`}<//>
    </div>
    ${open && html`<${FileDialog} key=${open} query=${{ agentId, path: open }} onClose=${() => setQuery({ file: "" })} />`}
  <//>`;
}
