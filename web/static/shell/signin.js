// Signing in and out. The browser keeps only a key that the gateway made for it.
import { call, connect, link } from "../lib/gateway.js";
import { navigate } from "../lib/router.js";
import { forgetAll, keep, recall } from "../lib/storage.js";
import { Button, Field, Notice } from "../lib/ui.js";
import { sentence } from "../lib/format.js";
import { html, useState } from "../lib/view.js";

/** What the latest attempt was made with. @type {"key" | "ticket" | "typed"} */
let attempt = "key";
let linkWasSpent = false;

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
  link.watch(({ state, hello, refusal }) => {
    if (state === "online") {
      [attempt, linkWasSpent] = ["key", false];
      keep("key", hello.auth.browserKey);
    } else if (state === "refused" && attempt === "ticket") {
      [attempt, linkWasSpent] = ["key", true];
      connect(recall("key", ""));
    } else if (state === "refused" && attempt === "key" && refusal?.details.code?.endsWith("MISMATCH")) {
      keep("key", undefined);
    }
  });
  addEventListener("hashchange", redeemTicket);
  if (!redeemTicket()) connect(recall("key", ""));
}

export async function signOut() {
  await call("chela.signOut");
  forgetAll();
  location.reload();
}

/** @param {{refusal: import("../lib/gateway.js").GatewayError}} props */
export function SignIn({ refusal }) {
  const { state } = link.use();
  const [secret, setSecret] = useState("");
  const code = refusal.details.code ?? "";
  const kind = code.includes("PASSWORD") ? "password" : code.includes("TOKEN") ? "token" : "token or password";
  let problem = "";
  if (state === "offline") problem = "The gateway cannot be reached.";
  else if (!/MISSING|MISMATCH/.test(code)) problem = sentence(refusal.message.replace("unauthorized: ", ""));
  else if (attempt === "typed") problem = state === "refused" ? `That is not the gateway's ${kind}.` : "";
  else if (linkWasSpent) problem = "That link has been used, or has expired.";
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
      <input type="password" required autofocus autocomplete="current-password" value=${secret} onInput=${(/** @type {any} */ event) => setSecret(event.target.value)} />
    <//>
    <${Button} kind="primary" type="submit" busy=${state === "connecting"}>Sign in<//>
  </form></main>`;
}
