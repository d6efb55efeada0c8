// The dialog that links a chat account to a phone.
import { sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { Button, Dialog, Failure, Field, toast, withValue } from "../lib/ui.js";
import { html, useEffect, useState } from "../lib/view.js";

/**
 * @typedef {{id: string, step: number, help: string, progress?: string, picture?: string, code?: string,
 *   linked?: {id: string, name?: string}, owner?: boolean}} LinkState
 * @typedef {{channel: string, accountId?: string, phone?: string}} LinkRequest
 */

/**
 * Runs a link for as long as the component is shown. A new request starts it again.
 * @param {LinkRequest} request
 * @returns {{state?: LinkState, error?: Error}}
 */
function useLink(request) {
  const [outcome, setOutcome] = useState({});
  useEffect(() => {
    let wanted = true;
    setOutcome({});
    /** @type {Promise<LinkState>} */
    const started = call("chela.channels.login", request);
    started.then(async (state) => {
      while (wanted) {
        setOutcome({ state });
        if (state.linked) return;
        state = await call("chela.channels.login.wait", { id: state.id, step: state.step });
      }
    }).catch((error) => wanted && setOutcome({ error }));
    return () => {
      wanted = false;
      // If this fails, the gateway gives the link up by itself.
      started.then(({ id }) => call("chela.channels.login.cancel", { id })).catch(() => {});
    };
  }, [request]);
  return outcome;
}

/** @param {{state?: LinkState}} props */
function Code({ state }) {
  if (state?.picture) {
    return html`<p>${state.help} Then scan this code.</p><img class="link-qr" src=${state.picture} alt="The QR code to scan" />`;
  }
  if (state?.code) {
    return html`<p>${state.help} Choose to link with a phone number, and type this code.</p><p class="link-code"><code>${state.code}</code></p>`;
  }
  return html`<p class="row muted"><span class="spinner" />${sentence(state?.progress ?? "Asking for a code")}</p>`;
}

/** @param {{name: string, channel: string, accountId?: string, onClose: () => void}} props */
export function LinkDialog({ name, channel, accountId, onClose }) {
  const [request, setRequest] = useState(/** @type {LinkRequest} */ ({ channel, accountId }));
  const [phone, setPhone] = useState("");
  const { state, error } = useLink(request);
  useEffect(() => {
    if (!state?.linked) return;
    toast(`${name} is linked.${state.owner ? " Write in your chat with yourself to talk to the agent." : ""}`);
    onClose();
  }, [state]);
  const ask = (number = "") => setRequest({ channel, accountId, phone: number });
  const actions = html`
    ${request.phone && html`<${Button} onClick=${() => ask()}>Show a QR code<//>`}
    <${Button} type="submit" disabled=${!phone.trim()}>Get a code to type<//>`;
  return html`<${Dialog} title="Link ${name}" onClose=${onClose} onSubmit=${() => ask(phone)} actions=${actions}>
    <div class="stack tight" aria-live="polite">
      ${error ? html`<${Failure} error=${error} retry=${() => ask(request.phone)} />` : html`<${Code} state=${state} />`}
    </div>
    <${Field} label="Phone number" hint="If you cannot scan a code, give the number with its country code.">
      <input type="tel" autocomplete="tel" value=${phone} onInput=${withValue(setPhone)} />
    <//>
  <//>`;
}
