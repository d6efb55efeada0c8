// Signing in to a model provider, in place of giving a key.
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { Button, Dialog, Failure, Field, Loading, Notice, toast, withValue } from "../lib/ui.js";
import { html, useEffect, useState } from "../lib/view.js";

/**
 * @typedef {import("./setup.js").Provider} Provider
 * @typedef {{id: string, address: string}} Started
 * @typedef {{account?: string, notes?: string[]}} Result
 */

/** @param {Provider} provider */
const serviceOf = ({ id, name }) => (id === "openai" ? "ChatGPT" : name);

/** Starts a sign-in, which is given up when the component goes or the request changes. @param {{provider: string, account: string}} request */
function useStarted(request) {
  const [outcome, setOutcome] = useState(/** @type {{started?: Started, error?: Error}} */ ({}));
  useEffect(() => {
    let wanted = true;
    setOutcome({});
    const starting = call("chela.setup.signIn", request);
    starting.then((started) => wanted && setOutcome({ started }), (error) => wanted && setOutcome({ error }));
    return () => {
      wanted = false;
      // If this fails, the gateway gives the sign-in up by itself.
      starting.then(({ id }) => call("chela.setup.signIn.cancel", { id })).catch(() => {});
    };
  }, [request]);
  return outcome;
}

/** @param {{provider: Provider, onClose: () => void, onDone: (result: Result) => void}} props */
function SignInDialog({ provider, onClose, onDone }) {
  const [request, setRequest] = useState({ provider: provider.id, account: "" });
  const [pasted, setPasted] = useState("");
  const [{ busy, refusal }, setState] = useState(/** @type {{busy?: boolean, refusal?: Error}} */ ({}));
  const { started, error } = useStarted(request);
  // This is answered when the sign-in ends, whether by a pasted address or by the browser's own return.
  const end = useQuery(started ? "chela.setup.signIn.finish" : null, { id: started?.id });
  useEffect(() => void (end.data && onDone(end.data)), [end.data]);
  const failure = error ?? (/** @type {any} */ (end.error)?.code === "OFFLINE" ? undefined : end.error);
  function restart(account = request.account) {
    setPasted("");
    setState({});
    setRequest({ provider: provider.id, account });
  }
  async function submit() {
    setState({ busy: true });
    await call("chela.setup.signIn.finish", { id: started?.id, pasted }).catch((refusal) => setState({ refusal }));
  }
  const waiting = started && !failure;
  const actions = html`${provider.id === "openai" && !request.account && html`<${Button} kind="quiet" onClick=${() => restart("new")}>Use another account<//>`}
    ${waiting && html`<${Button} type="submit" busy=${busy} disabled=${!pasted.trim()}>Finish<//>`}`;
  return html`<${Dialog} title="Sign in with ${serviceOf(provider)}" onClose=${onClose} onSubmit=${submit} actions=${actions}>
    ${failure ? html`<${Failure} error=${failure} retry=${() => restart()} />` : !started && html`<${Loading} />`}
    ${waiting && html`
      <${Button} kind="primary" icon="external-link" href=${started.address} target="_blank" rel="noreferrer">Open the sign-in page<//>
      <div>Sign in there, and come back. If the gateway is on another machine, that tab ends on a page that does not load. Copy its whole address, and paste it here.</div>
      <${Field} label="The address at which it ended">
        <input inputmode="url" autocomplete="off" autocapitalize="off" spellcheck=${false} value=${pasted} onInput=${withValue(setPasted)} />
      <//>
      ${refusal && html`<${Failure} error=${refusal} />`}`}
  <//>`;
}

/** `onChange` is called after a sign-in or a sign-out. @param {{provider: Provider, onChange: () => void}} props */
export function ProviderSignIn({ provider, onChange }) {
  const [open, setOpen] = useState(false);
  const [notes, setNotes] = useState(/** @type {string[]} */ ([]));
  const [act, busy] = useAction();
  const service = serviceOf(provider);
  const changed = (/** @type {string} */ verb) => (/** @type {Result} */ { account, notes = [] }) => {
    toast(`${verb} ${service}${account ? ` as ${account}` : ""}`);
    setOpen(false);
    setNotes(notes);
    onChange();
  };
  const signOut = html`<${Button} kind="small" busy=${busy}
    onClick=${() => act(() => call("chela.setup.signOut", { provider: provider.id }).then(changed("Signed out of")))}>Sign out<//>`;
  const usable = provider.signedIn && provider.keySource;
  return html`
    ${provider.signedIn && html`<${Notice} tone=${usable ? "ok" : "warn"} action=${signOut}>
      ${usable ? `You are signed in to ${service}, which takes the place of a key.` : `The sign-in to ${service} has ended.`}
    <//>`}
    ${!usable && html`<div class="field">
      <${Button} onClick=${() => setOpen(true)}>${provider.id === "openai" ? "Continue" : "Sign in"} with ${service}<//>
      <p class="muted small">${provider.id === "openai" ? "It uses your Plus or Pro plan" : "It makes a key in your account"}, so you need not paste a key.</p>
    </div>`}
    ${notes.map((note) => html`<${Notice}>${note}<//>`)}
    ${open && html`<${SignInDialog} provider=${provider} onClose=${() => setOpen(false)} onDone=${changed("Signed in to")} />`}`;
}
