// Signing in and out. The browser keeps only a key that the gateway made for it.
import { call, connect, connection } from "../lib/gateway.js";
import { navigate } from "../lib/router.js";
import { clearStored, readStored, writeStored } from "../lib/storage.js";
import { Button, Field, Notice, withValue } from "../lib/ui.js";
import { sentence } from "../lib/format.js";
import { html, useState } from "../lib/view.js";

/** The kind of credential that the latest attempt to sign in used. @type {"key" | "ticket" | "typed"} */
let attempt = "key";
let ticketWasRejected = false;

/** Uses the ticket in the address if there is one, and takes it out of the history. */
function redeemTicket() {
  const [, ticket] = /^#ticket=(\w+)$/.exec(location.hash) ?? [];
  if (!ticket) return false;
  navigate("#/", { replace: true });
  attempt = "ticket";
  connect(ticket);
  return true;
}

export function signIn() {
  connection.watch(({ state, hello, refusal }) => {
    if (state === "online") {
      [attempt, ticketWasRejected] = ["key", false];
      writeStored("key", hello.auth.browserKey);
    } else if (state === "refused" && attempt === "ticket") {
      [attempt, ticketWasRejected] = ["key", true];
      connect(readStored("key", ""));
    } else if (state === "refused" && attempt === "key" && refusal?.details.code?.endsWith("MISMATCH")) {
      writeStored("key", undefined);
    }
  });
  addEventListener("hashchange", redeemTicket);
  if (!redeemTicket()) connect(readStored("key", ""));
}

export async function signOut() {
  await call("chela.signOut");
  clearStored();
  location.reload();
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
    attempt = "typed";
    connect(secret.trim());
  }
  return html`<main class="signin"><form class="stack" onSubmit=${submit}>
    <img src="app/logo.svg" alt="" width="44" height="44" />
    <div>
      <h1>Sign in to chela</h1>
      <p class="muted">Run <code>chela dashboard</code> for a link that signs you in, or enter the gateway's ${kind}.</p>
    </div>
    ${problem && html`<${Notice} tone="danger">${problem}<//>`}
    <${Field} label=${kind.replace(/^./, (first) => first.toUpperCase())} hint=${kind === "token" && "Unless you have set one, it is in ~/.chela/gateway.token."}>
      <input type="password" required autofocus autocomplete="current-password" value=${secret} onInput=${withValue(setSecret)} />
    <//>
    <${Button} kind="primary" type="submit" busy=${state === "connecting"}>Sign in<//>
  </form></main>`;
}
