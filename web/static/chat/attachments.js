// Files that go with a message: reading them, and showing them before and after it is sent.
import { bytes } from "../lib/format.js";
import { connection } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { Button, Dialog, Icon } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";

/**
 * @typedef {object} Attachment
 * @property {string} fileName
 * @property {string} [mimeType]
 * @property {string} [content] A data: address.
 * @property {{sessionId: string, seq: number, block: number}} [stored] Where the gateway has it, in place of the content.
 */

/** Reads a file to attach. It rejects early what the gateway would refuse, but the gateway makes the final check. @param {File} file @returns {Promise<Attachment>} */
export async function readAttachment(file) {
  const picture = /^image\/(png|jpeg|gif|webp)$/.test(file.type);
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 1024).arrayBuffer()));
  const paged = start.startsWith("%PDF-") || /\.(pdf|doc[xm]?|dotx|xls[xmb]?|xltx|ppt[xm]?|ppsx|potx|od[tsp])$/i.test(file.name);
  const limit = picture || paged ? Math.floor(connection.value.hello.policy.maxPayload * 0.74) : 256 * 1024;
  const elsewhere = "Put it in the workspace, and ask the agent to look at it.";
  if (!picture && !paged && start.includes("\0\0\0")) {
    throw new Error(`“${file.name}” is neither text, a picture (PNG, JPEG, GIF, WebP) nor a document (PDF, docx, xlsx, pptx). ${elsewhere}`);
  }
  if (file.size > limit) throw new Error(`“${file.name}” is over the limit of ${bytes(limit)}. ${elsewhere}`);
  const mimeType = picture ? file.type : "text/plain"; // The gateway knows a document by its bytes.
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`“${file.name}” cannot be read.`));
    reader.readAsDataURL(new Blob([file], { type: mimeType }));
  });
  return { fileName: file.name, mimeType, content: String(reader.result) };
}

/** @param {{file: Attachment, onRemove: () => void}} props */
export function PendingFile({ file, onRemove }) {
  return html`<span class="chip">
    ${file.mimeType?.startsWith("image/") ? html`<img src=${file.content} alt="" />` : html`<${Icon} name="file-text" />`}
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
    return fileName === undefined ? [] : [{ fileName, stored: { sessionId, seq, block } }];
  });
}

/** @param {{name: string, text: string}} props */
export function TextFile({ name, text }) {
  const [open, setOpen] = useState(false);
  return html`
    <button type="button" class="chip" onClick=${() => setOpen(true)}><${Icon} name="file-text" /><span class="clip">${name}</span></button>
    ${open && html`<${Dialog} wide title=${name} onClose=${() => setOpen(false)}><pre>${text}</pre><//>`}`;
}

/** Loads and shows an entry's pictures, since a conversation is sent without their data. @param {{sessionId: string, entry: import("./types.js").Entry}} props */
export function Pictures({ sessionId, entry }) {
  const count = entry.message?.content?.filter((block) => block.type === "image").length ?? 0;
  const { data } = useQuery(count ? "chela.entries" : null, { sessionId, from: entry.seq, to: entry.seq + 1 });
  const [large, setLarge] = useState("");
  /** @type {{type: string, mimeType: string, data: string}[]} */
  const blocks = data?.entries[0]?.message.content ?? [];
  const sources = blocks.filter((b) => b.type === "image").map((b) => `data:${b.mimeType};base64,${b.data}`);
  return html`${Array.from({ length: count }, (_, i) => html`
    <button type="button" class="picture" aria-label="Enlarge the picture" onClick=${() => setLarge(sources[i])}>${sources[i] && html`<img src=${sources[i]} alt="" />`}</button>`)}
    ${large && html`<${Dialog} wide title="Picture" onClose=${() => setLarge("")}><img class="enlarged" src=${large} alt="The attached picture" /><//>`}`;
}
