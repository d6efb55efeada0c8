// Files that go with a message: reading them, and showing them before and after it is sent.
import { DownloadButton } from "../lib/files.js";
import { useQuery } from "../lib/query.js";
import { readBase64, reportFailure, upload } from "../lib/transfer.js";
import { Button, Dialog, Icon } from "../lib/ui.js";
import { html, useEffect, useMemo, useState } from "../lib/view.js";
import { appendToDraft } from "./drafts.js";

/**
 * @typedef {object} Attachment
 * @property {string} fileName
 * @property {string} [mimeType] It is given for a picture.
 * @property {string} [content] A data: address.
 * @property {string} [upload] The id of its upload, in place of the content.
 * @property {Blob} [picture] An uploaded picture, for its thumbnail.
 * @property {{sessionId: string, seq: number, block: number}} [stored] Where the gateway has it, in place of the content.
 */

/** A file up to this size goes inside its message. A larger one is uploaded first. */
const maxInlineBytes = 256 * 1024;

/** @param {Attachment} file */
export const isPicture = (file) => !!file.mimeType?.startsWith("image/");

/** Adds files of any kind to a session's draft. @param {string} key @param {File[]} files */
export async function attach(key, files) {
  for (const file of files) {
    const mimeType = /^image\/(png|jpeg|gif|webp)$/.test(file.type) ? file.type : undefined;
    const add = (/** @type {Partial<Attachment>} */ body) => appendToDraft(key, "", [{ fileName: file.name, mimeType, ...body }]);
    if (file.size > maxInlineBytes) upload(file, key, (id) => add({ upload: id, picture: mimeType ? file : undefined }));
    else await readBase64(file).then((data) => add({ content: `data:${mimeType ?? ""};base64,${data}` }), (error) => reportFailure(file, error));
  }
}

/** @param {{file: Attachment, onRemove: () => void}} props */
export function PendingFile({ file, onRemove }) {
  const uploaded = useMemo(() => file.picture && URL.createObjectURL(file.picture), [file]);
  useEffect(() => () => uploaded && URL.revokeObjectURL(uploaded), [uploaded]);
  const thumbnail = isPicture(file) && (uploaded ?? file.content);
  return html`<span class="chip">
    ${thumbnail ? html`<img src=${thumbnail} alt="" />` : html`<${Icon} name=${isPicture(file) ? "image" : "file-text"} />`}
    <span class="clip">${file.fileName}</span>
    <${Button} kind="quiet small" icon="x" label="Remove ${file.fileName}" onClick=${onRemove} />
  </span>`;
}

/** Returns the name and content of an attached text file, from the block that the gateway made of it. @param {string} text */
export function attachedFile(text) {
  const [head, name, fence] = /^\[Attached file: (.*)\]\n(`{3,})\n/.exec(text) ?? [];
  return head && text.endsWith(`\n${fence}`) ? { name, text: text.slice(head.length, -fence.length - 1) } : undefined;
}

/** Returns the attachments of a stored message, so that another can have them too. @param {string} sessionId @param {import("./types.js").Entry} entry @returns {Attachment[]} */
export function attachmentsOf(sessionId, { seq, message }) {
  return (message?.content ?? []).flatMap(({ type, text = "" }, block) => {
    const fileName = type === "image" ? "Picture" : attachedFile(text)?.name;
    return fileName === undefined ? [] : [{ fileName, mimeType: type === "image" ? "image/*" : undefined, stored: { sessionId, seq, block } }];
  });
}

/** What the model got of an attached file. If the file was saved, the text ends by saying where. @param {{name: string, text: string, agentId: string}} props */
export function TextFile({ name, text, agentId }) {
  const [open, setOpen] = useState(false);
  const path = /\n\[(?:Saved as|There is more\. Use read on) (inbox\/[^\s\]/]+).*\]$/.exec(text.slice(-500))?.[1];
  const actions = path && html`<${DownloadButton} kind="primary" query=${{ agentId, path }} name=${name}>Download<//>`;
  return html`
    <button type="button" class="chip" onClick=${() => setOpen(true)}><${Icon} name="file-text" /><span class="clip">${name}</span></button>
    ${open && html`<${Dialog} wide title=${name} actions=${actions} onClose=${() => setOpen(false)}><pre>${text}</pre><//>`}`;
}

/** Loads and shows an entry's pictures, since a conversation is sent without their data. @param {{sessionId: string, entry: import("./types.js").Entry}} props */
export function Pictures({ sessionId, entry }) {
  const count = entry.message?.content?.filter((block) => block.type === "image").length ?? 0;
  const { data } = useQuery(count ? "chela.entries" : null, { sessionId, from: entry.seq, to: entry.seq + 1 });
  const [large, setLarge] = useState("");
  /** @type {{type: string, mimeType: string, data: string}[]} */
  const blocks = data?.entries[0]?.message.content ?? [];
  const sources = blocks.filter((b) => b.type === "image").map((b) => `data:${b.mimeType};base64,${b.data}`);
  const save = html`<${Button} kind="primary" icon="download" href=${large.replace(/^data:.*?;/, "data:application/octet-stream;")}
    download="picture.${/^data:image\/(jpeg|gif|webp);/.exec(large)?.[1] ?? "png"}">Download<//>`;
  return html`${Array.from({ length: count }, (_, i) => html`
    <button type="button" class="picture" aria-label="Enlarge the picture" onClick=${() => setLarge(sources[i])}>${sources[i] && html`<img src=${sources[i]} alt="" />`}</button>`)}
    ${large && html`<${Dialog} wide title="Picture" actions=${save} onClose=${() => setLarge("")}><img class="enlarged" src=${large} alt="The attached picture" /><//>`}`;
}
