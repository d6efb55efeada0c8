// Shows the agent's files, and takes the user's. The styles are in files.css.
import { bytes, sentence } from "./format.js";
import { Markdown } from "./markdown.js";
import { useAction, useQuery } from "./query.js";
import { addressOf, download, uploads } from "./transfer.js";
import { Button, Dialog, Empty, Failure, Icon, Loaded, Loading, Notice } from "./ui.js";
import { html, useEffect, useRef, useState } from "./view.js";

/**
 * @typedef {import("./transfer.js").FileQuery} FileQuery
 * @typedef {{name: string, path: string, bytes: number, folder?: boolean, modified?: string, problem?: string}} FileInfo
 * @typedef {FileInfo & {kind: "text" | "document" | "picture" | "other", text?: string, cut?: boolean}} Preview
 */

/** A picture over this size is not fetched until the user asks for it. */
const maxThumbnailBytes = 5e6;

/** @param {FileInfo} file */
const namedAsPicture = ({ name }) => /\.(png|jpe?g|gif|webp)$/i.test(name);

/** @param {FileInfo} file */
export const iconOf = (file) => (file.problem ? "circle-alert" : file.folder ? "folder" : namedAsPicture(file) ? "image" : "file-text");

/** @param {{query: FileQuery, name: string, kind?: string, children?: import("./view.js").Children}} props */
export function DownloadButton({ query, name, kind = "quiet small", children }) {
  const [act, busy] = useAction();
  return html`<${Button} kind=${kind} icon="download" label=${children ? undefined : `Download ${name}`} busy=${busy} onClick=${() => act(() => download(query))}>${children}<//>`;
}

/** Returns a picture's address, or why there is none. @param {FileQuery} query */
function usePicture(query) {
  const [state, setState] = useState(/** @type {{address?: string, error?: Error}} */ ({}));
  useEffect(() => void addressOf(query).then((address) => setState({ address }), (error) => setState({ error })), []);
  return { ...state, onError: () => setState({ error: new Error("This picture cannot be shown.") }) };
}

/** @param {{query: FileQuery, name: string}} props */
function Picture({ query, name }) {
  const { address, error, onError } = usePicture(query);
  if (error) return html`<${Failure} error=${error} />`;
  return address ? html`<img class="enlarged" src=${address} alt=${name} onError=${onError} />` : html`<${Loading} />`;
}

/** @param {{query: FileQuery, name: string, onOpen: () => void}} props */
function Thumbnail({ query, name, onOpen }) {
  const { address, error, onError } = usePicture(query);
  return !error && html`<button type="button" class="picture" aria-label="Enlarge ${name}" onClick=${onOpen}>${address && html`<img src=${address} alt="" onError=${onError} />`}</button>`;
}

/** @param {{query: FileQuery, preview: Preview}} props */
function Content({ query, preview: { name, kind, text, cut, problem } }) {
  if (kind === "picture") return html`<${Picture} query=${query} name=${name} />`;
  if (kind === "other") return html`<${Empty} icon="eye-off" title="No preview">${problem ? sentence(problem) : "Download the file to open it."}<//>`;
  if (!text) return html`<p class="muted">${kind === "document" ? "This document has no text." : "This file is empty."}</p>`;
  return html`
    ${cut && html`<${Notice}>Only the start is shown. Download the file to see all of it.<//>`}
    <div class="file-preview" tabindex="0" role="region" aria-label="Preview">
      ${/\.(md|markdown)$/i.test(name) ? html`<${Markdown} text=${text} />` : html`<pre dir="auto">${text}</pre>`}
    </div>`;
}

/** Previews a file as it is now. HTML and SVG show as their source. @param {{query: FileQuery, onClose: () => void}} props */
export function FileDialog({ query, onClose }) {
  /** @type {import("./query.js").Query<Preview>} */
  const preview = useQuery("chela.files.preview", query);
  const { data } = preview;
  const actions = data && html`<span class="grow muted small">${bytes(data.bytes)}${data.kind === "document" && " · shown as text"}</span>
    <${DownloadButton} kind="primary" query=${query} name=${data.name}>Download<//>`;
  return html`<${Dialog} wide title=${data?.name ?? query.path.split("/").at(-1)} onClose=${onClose} actions=${actions}>
    <${Loaded} query=${preview}>${(/** @type {Preview} */ loaded) => html`<${Content} query=${query} preview=${loaded} />`}<//>
  <//>`;
}

/** @param {{file: FileInfo, query: FileQuery}} props */
function FileCard({ file, query }) {
  const [open, setOpen] = useState(false);
  if (file.problem) return html`<${Notice} tone="warn">${file.name} cannot be downloaded: ${file.problem}.<//>`;
  return html`<div class="file-card">
    ${namedAsPicture(file) && file.bytes <= maxThumbnailBytes && html`<${Thumbnail} query=${query} name=${file.name} onOpen=${() => setOpen(true)} />`}
    <div class="file-line">
      <${Button} kind="quiet" icon=${iconOf(file)} label="Preview ${file.name}" onClick=${() => setOpen(true)}><span class="clip">${file.name}</span><//>
      <span class="muted small">${bytes(file.bytes)}</span>
      <${DownloadButton} kind="quiet" query=${query} name=${file.name} />
    </div>
    ${open && html`<${FileDialog} query=${query} onClose=${() => setOpen(false)} />`}
  </div>`;
}

/** The files that a message of a session names. @param {{files?: FileInfo[], session: {sessionKey: string, sessionId: string}}} props */
export function FileCards({ files, session }) {
  return files && html`<div class="row file-cards">${files.map((file) => html`<${FileCard} key=${file.path} file=${file} query=${{ ...session, path: file.path }} />`)}</div>`;
}

/** The progress of the uploads that have a target. @param {{target: string}} props */
export function Uploads({ target }) {
  return uploads.use().filter((upload) => upload.target === target).map((upload) => html`<span key=${upload} class="chip uploading">
    <${Icon} name="upload" /><span class="clip">${upload.name}</span>
    <progress max=${upload.size || 1} value=${upload.sent} aria-label="Uploading ${upload.name}" title="${bytes(upload.sent)} of ${bytes(upload.size)}" />
    <${Button} kind="quiet small" icon="x" label="Cancel ${upload.name}" disabled=${upload.size > 0 && upload.sent === upload.size} onClick=${upload.cancel} />
  </span>`);
}

/** A button that opens the system's file chooser. Other properties go to the button. @param {{onFiles: (files: File[]) => void}} props */
export function FilePicker({ onFiles, ...button }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  function picked() {
    if (!input.current) return;
    onFiles([...(input.current.files ?? [])]);
    input.current.value = "";
  }
  return html`<input ref=${input} type="file" multiple hidden onChange=${picked} /><${Button} ...${button} onClick=${() => input.current?.click()} />`;
}

/** Takes files that are dropped anywhere on the page, and reports whether some are being held over it. @param {(files: File[]) => void} onFiles */
export function useDrop(onFiles) {
  const [over, setOver] = useState(false);
  const take = useRef(onFiles);
  take.current = onFiles;
  useEffect(() => {
    const kinds = /** @type {const} */ (["dragover", "dragleave", "drop"]);
    const handle = (/** @type {DragEvent} */ event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") take.current([...event.dataTransfer.files]);
    };
    kinds.forEach((kind) => addEventListener(kind, handle));
    return () => kinds.forEach((kind) => removeEventListener(kind, handle));
  }, []);
  return over;
}
