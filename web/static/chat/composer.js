// The box in which the user writes a message.
import { FilePicker, Uploads, useDrop } from "../lib/files.js";
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { discardUpload, uploads } from "../lib/transfer.js";
import { Button, Notice, toast } from "../lib/ui.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { attach, isPicture, PendingFile } from "./attachments.js";
import { draftOf } from "./drafts.js";
import { send } from "./outbox.js";

/** @typedef {{name: string, args?: string, summary: string}} Command */

/** Offers the chat commands that begin with the typed text. @param {string} key @param {string} text */
function useCompletion(key, text) {
  const typed = /^\/(\S*)$/.exec(text)?.[1].toLowerCase();
  const { data } = useQuery(typed === undefined ? null : "chela.session.commands", { sessionKey: key });
  const [choice, setChoice] = useState({ text, at: 0, closed: false });
  const { at, closed } = choice.text === text ? choice : { at: 0, closed: false };
  /** @type {Command[]} */
  const options = typed === undefined || closed ? [] : (data ?? []).filter((/** @type {Command} */ c) => c.name.startsWith(typed));
  useEffect(() => document.getElementById(`command-${at}`)?.scrollIntoView({ block: "nearest" }), [at]);
  return {
    options, at, whole: options[at]?.name === typed,
    move: (/** @type {number} */ by) => setChoice({ text, at: (at + by + options.length) % options.length, closed: false }),
    close: () => setChoice({ text, at: 0, closed: true }),
  };
}

/** On a touch screen Enter makes a new line, and the keyboard must not open by itself. */
const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** The files of a draft. `textOnlyModel` names the session's model if it cannot see pictures. @param {{sessionKey: string, textOnlyModel?: string}} props */
function DraftFiles({ sessionKey, textOnlyModel }) {
  const draft = draftOf(sessionKey);
  const files = draft.files.use();
  /** @param {import("./attachments.js").Attachment} file */
  function remove(file) {
    draft.setFiles(files.filter((other) => other !== file));
    if (file.upload) discardUpload(file.upload);
  }
  return html`
    <div role="status">${textOnlyModel && files.some(isPicture) && html`
      <${Notice} tone="warn">${textOnlyModel} cannot see pictures. Choose another model, or it will only be told that one was left out.<//>`}</div>
    <div class="row files">
      ${files.map((file) => html`<${PendingFile} key=${file} file=${file} onRemove=${() => remove(file)} />`)}
      <${Uploads} target=${sessionKey} />
    </div>`;
}

/** @param {{sessionKey: string, textOnlyModel?: string, busy: boolean, onSend: () => void, children?: import("../lib/view.js").Children}} props */
export function Composer({ sessionKey: key, textOnlyModel, busy, onSend, children }) {
  const draft = draftOf(key);
  const [text, files] = [draft.text.use(), draft.files.use()];
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const dropping = useDrop((dropped) => attach(key, dropped));
  const uploading = uploads.use().some(({ target }) => target === key);
  const completion = useCompletion(key, text);
  const { options, at } = completion;
  const [act, stopping] = useAction();
  const ready = !uploading && (text.trim() !== "" || files.length > 0);

  useEffect(() => void (isTouchScreen() || box.current?.focus()), []);
  useLayoutEffect(() => {
    if (!box.current || CSS.supports("field-sizing", "content")) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  const write = (/** @type {string} */ next) => draft.text.set(next);
  const stop = () => act(() => call("chat.abort", { sessionKey: key }));
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    if (uploading) return toast("Wait for the upload to end, or cancel it.", "warn");
    const message = { text: draft.text.value.trim(), files: draft.files.value };
    if (!message.text && !message.files.length) return;
    send(key, message.text, message.files);
    draft.clear();
    onSend();
    if (!isTouchScreen()) box.current?.focus(); // Send is now disabled, and would lose the focus.
  }
  /** @param {KeyboardEvent} event */
  function handleKey(event) {
    if (event.isComposing || event.keyCode === 229) return; // Safari reports the Enter that picks a character only by this code
    const enter = event.key === "Enter" && !event.shiftKey;
    if (enter && event.repeat) event.preventDefault(); // Holding Enter must not send the command that it has completed.
    else if (options.length && (event.key === "ArrowDown" || event.key === "ArrowUp")) completion.move(event.key === "ArrowUp" ? -1 : 1);
    else if (options.length && ((event.key === "Tab" && !event.shiftKey) || (enter && !completion.whole))) write(`/${options[at].name} `);
    else if (options.length && event.key === "Escape") completion.close();
    else if (event.key === "Escape" && busy) stop();
    else if (enter && (!isTouchScreen() || event.ctrlKey || event.metaKey)) submit(event);
    else return;
    event.preventDefault();
  }
  /** @param {ClipboardEvent} event */
  function paste(event) {
    // Cells copied from a spreadsheet come with a picture of themselves, and the text is what was meant.
    const data = event.clipboardData;
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    attach(key, [...data.files]);
  }

  return html`<form class="composer ${dropping ? "dropping" : ""}" onSubmit=${submit}>
    ${options.length > 0 && html`<ul id="commands" class="commands" role="listbox" aria-label="Commands" tabindex="0">
      ${options.map((command, i) => html`<li id="command-${i}" role="option" aria-selected=${i === at}
          onMouseDown=${(/** @type {Event} */ event) => event.preventDefault()} onClick=${() => write(`/${command.name} `)}>
        <code>/${command.name} <span class="muted">${command.args}</span></code><span class="muted clip">${command.summary}</span>
      </li>`)}
    </ul>`}
    <${DraftFiles} sessionKey=${key} textOnlyModel=${textOnlyModel} />
    <textarea id="message" ref=${box} rows="1" dir="auto" value=${text} aria-label="Message" aria-autocomplete="list"
      aria-controls=${options.length ? "commands" : undefined} aria-activedescendant=${options.length ? `command-${at}` : undefined}
      placeholder=${dropping ? "Drop to attach" : busy ? "Add to what it is doing…" : "Write a message, or / for commands"}
      onInput=${() => write(box.current?.value ?? "")} onKeyDown=${handleKey} onPaste=${paste} />
    <div class="controls">
      <${FilePicker} kind="quiet" icon="paperclip" label="Attach files" onFiles=${(/** @type {File[]} */ picked) => attach(key, picked)} />
      ${children}
      <span class="grow" />
      ${busy && html`<${Button} kind="stop" icon="square" label="Stop" busy=${stopping} onClick=${stop} />`}
      <${Button} kind="primary" icon="arrow-up" label="Send" type="submit" disabled=${!ready} />
    </div>
  </form>`;
}
