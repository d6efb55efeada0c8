// The dialog for this browser's own settings: notifications, and installing the app.
import { call, connection } from "../lib/gateway.js";
import { useAction } from "../lib/query.js";
import { Button, CopyButton, Dialog, Notice } from "../lib/ui.js";
import { html, Shared, useState } from "../lib/view.js";
import { canNotify, switchOn, wanted, withdraw } from "./notifications.js";

/** Chromium's offer to install the app. */
const installOffer = new Shared(/** @type {{prompt: () => Promise<unknown>} | undefined} */ (undefined));
addEventListener("beforeinstallprompt", (event) => installOffer.set(/** @type {any} */ (event)));

function whyNoNotifications() {
  if (!isSecureContext) return "A browser allows them only at an https:// address, or on the gateway's own machine.";
  if (!canNotify) return "This browser has none. On an iPhone or iPad, install the app first.";
  return Notification.permission === "denied" ? "The browser blocks them for this address. Allow them in its site settings." : "";
}

function Notifications() {
  const [act, busy] = useAction();
  const obstacle = whyNoNotifications();
  const on = wanted.use() && !obstacle && Notification.permission === "granted";
  const switchOff = () => withdraw().then(() => wanted.set(false));
  return html`<section class="stack tight">
    <h3>Notifications</h3>
    <p class="muted">
      Be told of a reply or an approval while you are looking elsewhere. None comes once the app is closed, or a phone has put it to sleep.
    </p>
    ${obstacle
      ? html`<${Notice} tone="warn">${obstacle}<//>`
      : html`<div><${Button} kind=${on ? "" : "primary"} busy=${busy} onClick=${() => act(on ? switchOff : switchOn)}>Turn ${on ? "off" : "on"} notifications<//></div>`}
  </section>`;
}

/** An app that is installed on an iPhone shares nothing with Safari, and a scanned code never opens it. */
function SignInLink() {
  const [link, setLink] = useState("");
  const [act, busy] = useAction();
  const make = () => act(async () => setLink(new URL(`#ticket=${(await call("chela.ticket")).ticket}`, location.href).href));
  return html`<p class="muted">If the installed app asks you to sign in, paste a link from here. It works once, within five minutes.</p>
    ${link && html`<div class="row"><input class="grow" readonly aria-label="Sign-in link" value=${link} /><${CopyButton} text=${link} label="Copy the link" /></div>`}
    <div><${Button} busy=${busy} onClick=${make}>Make a sign-in link<//></div>`;
}

function Install() {
  const offer = installOffer.use();
  const install = () => offer?.prompt().finally(() => installOffer.set(undefined)); // An offer can be used once.
  if (matchMedia("(display-mode: standalone)").matches) return null;
  return html`<section class="stack tight">
    <h3>Install</h3>
    ${offer
      ? html`<div><${Button} icon="download" onClick=${install}>Install the app<//></div>`
      : html`<p class="muted">Choose “Add to Home Screen” or “Install” in the browser's menu. On an iPhone, it is under Share.</p>`}
    ${connection.value.hello.auth.browserKey && html`<${SignInLink} />`}
  </section>`;
}

/** @param {{onClose: () => void}} props */
export const DeviceDialog = ({ onClose }) => html`<${Dialog} title="This device" onClose=${onClose}><${Notifications} /><${Install} /><//>`;
