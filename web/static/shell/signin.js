// Signing in and out. The browser keeps only a key that the gateway made for it.
import { call, connect, connection } from "../lib/gateway.js";
import { navigate } from "../lib/router.js";
import { clearStored, readStored, writeStored } from "../lib/storage.js";
import { Button, Field, Notice, withValue } from "../lib/ui.js";
import { sentence } from "../lib/format.js";
import { html, useState } from "../lib/view.js";
import { withdraw } from "./notifications.js";

/** The kind of credential that the latest attempt to sign in used. @type {"key" | "ticket" | "typed"} */
let attempt = "key";
let ticketWasRejected = false;
/** Why a browser that was signed in has to sign in again. */
let whySignedOut = "";

/** Tells this browser's other tabs that it has signed out. */
const signOuts = new BroadcastChannel("chela.signOut");

/** @param {string} link */
const ticketIn = (link) => /#ticket=(\w+)$/.exec(link)?.[1];

/** Uses the ticket in the address if there is one, and takes it out of the history. */
function redeemTicket() {
  const ticket = ticketIn(location.hash);
  if (!ticket) return false;
  navigate("#/", { replace: true });
  attempt = "ticket";
  connect(ticket);
  return true;
}

export function signIn() {
  let keyInUse = readStored("key", "");
  connection.watch(({ state, hello, refusal }) => {
    if (state === "online") {
      [attempt, ticketWasRejected, whySignedOut] = ["key", false, ""];
      keyInUse = hello.auth.browserKey;
      writeStored("key", keyInUse);
    } else if (state === "refused" && attempt === "ticket") {
      [attempt, ticketWasRejected] = ["key", true];
      connect(readStored("key", ""));
    } else if (state === "refused" && attempt === "key" && refusal?.details.code?.endsWith("MISMATCH")) {
      whySignedOut ||= "You were signed out, perhaps because the gateway's token or password has changed.";
      if (readStored("key", "") === keyInUse) writeStored("key", undefined); // Another tab may have signed in since.
    }
  });
  // Tabs that first signed in at the same moment have a key each, so each withdraws its own.
  signOuts.onmessage = () => call("chela.signOut").catch(() => {}).then(leave);
  addEventListener("hashchange", redeemTicket);
  if (!redeemTicket()) connect(readStored("key", ""));
}

export async function signOut() {
  await call("chela.signOut");
  signOuts.postMessage(null);
  await leave();
}

async function leave() {
  await clearStored();
  await withdraw();
  location.reload();
}

/** Goes straight to the sign-in page, for when the gateway is about to refuse this browser's key. @param {string} why */
export function signInAgain(why) {
  whySignedOut = why;
  connect(readStored("key", ""));
}

/** @param {{refusal: import("../lib/gateway.js").GatewayError}} props */
export function SignIn({ refusal }) {
  const { state } = connection.use();
  const [secret, setSecret] = useState("");
  const code = refusal.details.code ?? "";
  const kind = code.includes("PASSWORD") ? "password" : code.includes("TOKEN") ? "token" : "token or password";
  let problem = "";
  if (state === "offline") problem = "The gateway cannot be reached.";
  else if (!/MISSING|MISMATCH/.test(code)) problem = sentence(refusal.message.replace("unauthorized: ", ""));
  else if (attempt === "typed") problem = state === "refused" ? `That is not the gateway's ${kind}.` : "";
  else if (ticketWasRejected) problem = "That link has been used, or has expired.";
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const ticket = ticketIn(secret.trim()); // An installed app has no address bar to paste a link into.
    attempt = ticket ? "ticket" : "typed";
    connect(ticket ?? secret.trim());
  }
  return html`<main class="signin"><form class="stack" onSubmit=${submit}>
    <img src="app/logo.svg" alt="" width="44" height="44" />
    <div>
      <h1>Sign in to chela</h1>
      <p class="muted">Run <code>chela dashboard</code> for a link that signs you in. Open it or paste it here, or enter the gateway's ${kind}.</p>
    </div>
    ${problem ? html`<${Notice} tone="danger">${problem}<//>` : whySignedOut && html`<${Notice}>${whySignedOut}<//>`}
    <${Field} label=${kind.replace(/^./, (first) => first.toUpperCase())} hint=${kind === "token" && "Unless you have set one, it is in ~/.chela/gateway.token."}>
      <input type="password" required autofocus autocomplete="current-password" value=${secret} onInput=${withValue(setSecret)} />
    <//>
    <${Button} kind="primary" type="submit" busy=${state === "connecting"}>Sign in<//>
  </form></main>`;
}
