// First-run set-up: a provider, its key and a model, tried before they are saved.
import { money, sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useQuery } from "../lib/query.js";
import { href, navigate } from "../lib/router.js";
import { Button, Field, Icon, Loaded, Notice, toast, useTitle, withValue } from "../lib/ui.js";
import { html, useEffect, useRef, useState } from "../lib/view.js";
import { Option } from "./parts.js";
import { ProviderSignIn } from "./providersignin.js";

/**
 * @typedef {{id: string, name: string, baseUrl?: string, needsKey: boolean, keyPage?: string, keySource?: string, running?: boolean, more?: boolean,
 *   canSignIn?: boolean, signedIn?: boolean, region?: string, deployments?: boolean}} Provider
 * @typedef {{model: string, providers: Provider[], apis: string[], timezone: string, offerSearch: boolean, sandbox: {backend: string, problem?: string, caveat?: string, raise?: string, undecided: boolean}}} Options
 * @typedef {Record<"provider" | "key" | "baseUrl" | "api" | "model" | "workspaceId" | "region" | "deployedModel", string>} Choice
 * @typedef {{field?: string, problem: string, advice?: string}} Failure
 * @typedef {{id: string, input?: number, output?: number}} Model
 */

/** @param {{value: string, problem?: string, onChange: (value: string) => void}} props */
function Unconfined({ value, problem, onChange }) {
  const answer = (/** @type {string} */ own) => ({ name: "unconfined", checked: value === own, onChange: () => onChange(own) });
  return html`<fieldset class="stack tight">
    <legend>No sandbox works on this machine. How should the agent run commands?</legend>
    <${Option} title="Ask me each time" ...${answer("ask")}>A command waits until you approve it.<//>
    <${Option} title="Run them unasked" ...${answer("off")}>They can read and change all that you can. For a machine or container that is only the agent's.<//>
    <details class="muted small"><summary>Why none works</summary>${sentence(problem ?? "")}</details>
  </fieldset>`;
}

/** Lists the models of a choice. Call `list` only once the user has finished typing, so that no key goes to a half-typed address. */
function useModels() {
  const [models, setModels] = useState(/** @type {Model[]} */ ([]));
  const asked = useRef("");
  /** @param {Choice} choice */
  async function list({ model: _, deployedModel: __, ...choice }) {
    const asking = JSON.stringify(choice);
    if (asking === asked.current) return;
    asked.current = asking;
    const answer = await call("chela.setup.models", choice).catch(() => ({})); // A failure is reported when the form is submitted.
    if (asking === asked.current) setModels(answer.models ?? []);
  }
  return { models, list };
}

/** @param {{value: string, onChange: (value: string) => void}} props */
function Pictures({ value, onChange }) {
  return html`<${Field} label="Can the model see pictures?" hint="It is sent pictures only if you, its server or the catalogue say so.">
    <select name="images" value=${value} onInput=${withValue(onChange)}>
      <option value="">Not sure</option><option value="yes">Yes</option><option value="no">No</option>
    </select>
  <//>`;
}

/** @param {{value: string, invalid: boolean, onChange: (value: string) => void}} props */
function Timezone({ value, invalid, onChange }) {
  return html`<${Field} label="Your time zone" hint="Reminders and schedules follow it.">
    <input name="timezone" list="setup-zones" value=${value} placeholder="That of the gateway's machine" aria-invalid=${invalid}
      spellcheck=${false} autocapitalize="off" autocomplete="off" onInput=${withValue(onChange)} />
    <datalist id="setup-zones">${Intl.supportedValuesOf("timeZone").map((zone) => html`<option value=${zone} />`)}</datalist>
  <//>`;
}

/** @param {{provider: Provider, input: object}} props */
function Key({ provider: { needsKey, keySource, keyPage, region }, input }) {
  const hint = keySource ? `Leave it empty to use ${region ? "" : "the one in "}${keySource}.` : html`
    It stays on the gateway's machine. ${region && "Access keys in ~/.chela/.env, or a profile of the AWS CLI, work too. "}
    ${keyPage && html`<a href=${keyPage} target="_blank" rel="noreferrer">Get a key</a>`}`;
  return html`<${Field} label=${needsKey ? "API key" : "API key, if it needs one"} hint=${hint}>
    <input type="password" required=${needsKey && !keySource} ...${input} />
  <//>`;
}

/** On Azure, a model goes by the name that the user gave its deployment. @param {{name: object, model: object}} props */
function Deployment({ name, model }) {
  return html`<${Field} label="Name of your deployment"><input required ...${name} /><//>
    <${Field} label="The model that it runs" hint="Give it if the deployment's name does not tell, so that chela knows its price and its window.">
      <input placeholder="gpt-5.5" ...${model} />
    <//>`;
}

/** @param {{provider: Provider, options: Options, timezone: string, setTimezone: (value: string) => void}} props */
function Connect({ provider, options, timezone, setTimezone }) {
  const [choice, setChoice] = useState({ provider: provider.id, key: "", baseUrl: "", api: "", model: "", workspaceId: "", region: "", deployedModel: "" });
  const [unconfined, setUnconfined] = useState("ask");
  const [search, setSearch] = useState("");
  const [needsWorkspace, setNeedsWorkspace] = useState(false);
  const [images, setImages] = useState("");
  const [{ busy, failure }, setState] = useState(/** @type {{busy?: boolean, failure?: Failure}} */ ({}));
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const { models, list } = useModels();
  useEffect(() => void ((provider.needsKey || provider.running || provider.keySource) && list(choice)), []);
  useEffect(() => {
    /** @type {HTMLElement | null | undefined} */ (form.current?.querySelector("[aria-invalid=true]"))?.focus();
    form.current?.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }, [failure]);

  async function submit(/** @type {Event} */ event) {
    event.preventDefault();
    setState({ busy: true });
    const plan = { model: { ...choice, images: images ? images === "yes" : undefined }, timezone, search, unconfined: options.sandbox.undecided ? unconfined : "" };
    const answer = await call("chela.setup.apply", plan).catch((error) => ({ failure: { problem: error.message } }));
    if (answer.failure?.field === "workspaceId") setNeedsWorkspace(true);
    if (answer.failure) return setState({ failure: answer.failure });
    toast(`Connected to ${answer.model}. ${answer.note ?? ""}`.trim());
    navigate(href("chat"), { replace: true });
  }
  const control = (/** @type {keyof Choice} */ name) => ({
    name, value: choice[name], spellcheck: false, autocapitalize: "off", autocomplete: "off", "aria-invalid": failure?.field === name,
    onInput: withValue((value) => setChoice((old) => ({ ...old, [name]: value }))),
  });

  const failureNotice = failure && html`<${Notice} tone="danger">${sentence(failure.problem)}${failure.advice && `\n${sentence(failure.advice)}`}<//>`;
  const failedField = ["baseUrl", !provider.signedIn && "key", provider.region && "region", "workspaceId", "model", "timezone"].find((name) => name === failure?.field);
  const model = choice.model ? models.find((m) => m.id === choice.model) : models[0];
  const modelHint = model?.input ? `A million tokens cost ${money(model.input)} in and ${money(model.output ?? 0)} out.` : models.length > 0 && "Choose from the list, or type any name.";
  return html`<form ref=${form} class="stack" onSubmit=${submit}>
    ${(!provider.needsKey || !provider.baseUrl || failure?.field === "baseUrl" || choice.baseUrl) && html`<${Field} label="Address of the server">
      <input inputmode="url" required=${!provider.baseUrl} placeholder=${provider.baseUrl ?? (provider.deployments ? "https://NAME.openai.azure.com" : "https://host/v1")} ...${control("baseUrl")} />
    <//>`}
    ${failedField === "baseUrl" && failureNotice}
    ${!provider.baseUrl && !provider.needsKey && html`<${Field} label="The API that it speaks">
      <select ...${control("api")}>${options.apis.map((api, i) => html`<option value=${i ? api : ""}>${api}</option>`)}</select>
    <//>`}
    ${!provider.signedIn && html`<${Key} provider=${provider} input=${control("key")} />`}
    ${failedField === "key" && failureNotice}
    ${provider.region && html`<${Field} label="AWS region"><input placeholder=${provider.region} ...${control("region")} /><//>`}
    ${failedField === "region" && failureNotice}
    ${needsWorkspace && html`<${Field} label="Workspace id"><input placeholder="wrkspc_…" ...${control("workspaceId")} /><//>`}
    ${failedField === "workspaceId" && failureNotice}
    ${provider.deployments ? html`<${Deployment} name=${control("model")} model=${control("deployedModel")} />` : html`<${Field} label="Model" hint=${modelHint}>
      <input list="setup-models" placeholder=${models[0]?.id ?? "The first that the server lists"} onFocus=${() => list(choice)} ...${control("model")} />
      <datalist id="setup-models">${models.map(({ id }) => html`<option value=${id} />`)}</datalist>
    <//>`}
    ${failedField === "model" && failureNotice}
    ${(!provider.needsKey || (choice.model && !model && !choice.deployedModel)) && html`<${Pictures} value=${images} onChange=${setImages} />`}
    <${Timezone} value=${timezone} invalid=${failedField === "timezone"} onChange=${setTimezone} />
    ${failedField === "timezone" && failureNotice}
    ${options.offerSearch && html`<${Field} label="Web search, if this model has none of its own" hint=${search && "Parallel (parallel.ai) gets the agent's search queries, under its own terms."}>
      <select name="search" value=${search} onInput=${withValue(setSearch)}>
        <option value="">None</option><option value="parallel-free">Parallel's free search, with no account</option>
      </select>
    <//>`}
    ${options.sandbox.undecided && html`<${Unconfined} value=${unconfined} problem=${options.sandbox.problem} onChange=${setUnconfined} />`}
    ${options.sandbox.raise && html`<details class="muted small"><summary>How to get a stronger sandbox</summary>
      ${options.sandbox.caveat && `Commands are confined by ${options.sandbox.backend}. ${options.sandbox.caveat} `}${sentence(options.sandbox.raise)}</details>`}
    ${!failedField && failureNotice}
    <${Button} kind="primary" type="submit" busy=${busy}>${busy ? "Asking the model…" : "Check and start chatting"}<//>
    <p class="muted small">The check asks the model for one word. Nothing is saved unless it answers.</p>
  </form>`;
}

/** @param {{options: Options, reload: () => void}} props */
function ProviderChooser({ options, reload }) {
  const { providers, model } = options;
  const [id, setId] = useState(model.split("/")[0] || providers[0].id);
  const [timezone, setTimezone] = useState(options.timezone || Intl.DateTimeFormat().resolvedOptions().timeZone || "");
  const provider = providers.find((p) => p.id === id) ?? providers[0];
  const more = providers.filter((p) => p.more).sort((a, b) => a.name.localeCompare(b.name));
  return html`<div class="card card-body stack">
    <fieldset>
      <legend>Provider</legend>
      <div class="providers">${providers.filter((p) => !p.more).map((p) => html`<label class="option">
        <input type="radio" name="provider" checked=${p === provider} onChange=${() => setId(p.id)} />
        <span class="grow clip">${p.name}</span>${(p.running || p.keySource) && html`<span class="found" role="img" aria-label="found" title="Found on this machine"><${Icon} name="circle-check" /></span>`}
      </label>`)}
        <select aria-label="More providers" class=${provider.more ? "chosen" : ""} value=${provider.more ? provider.id : ""} onInput=${withValue(setId)}>
          <option value="" disabled>More…</option>${more.map((p) => html`<option value=${p.id}>${p.name}</option>`)}
        </select>
      </div>
    </fieldset>
    ${provider.canSignIn && html`<${ProviderSignIn} key=${provider.id} provider=${provider} onChange=${reload} />`}
    <${Connect} key="${provider.id} ${provider.signedIn}" provider=${provider} options=${options} timezone=${timezone} setTimezone=${setTimezone} />
  </div>`;
}

export default function Setup() {
  useTitle("Set-up");
  const query = useQuery("chela.setup.options");
  const model = query.data?.model;
  return html`<div class="page setup">
    <header>
      <img src="app/logo.svg" alt="" width="44" height="44" />
      <h1>${model ? "Change the model" : "Welcome to chela"}</h1>
      <p class="muted">${model ? `The agent now uses ${model}.` : "Connect a model, and your agent is ready."}</p>
    </header>
    <${Loaded} query=${query}>${(/** @type {Options} */ options) => html`<${ProviderChooser} options=${options} reload=${query.reload} />`}<//>
    <p class="muted small">
      ${model ? html`<a href=${href("chat")}>Back to the chat</a>` : html`Coming from OpenClaw? <code>chela migrate openclaw</code> brings your set-up along.`}
      ${" · "}<a href=${href("config")}>Edit the config</a>
    </p>
  </div>`;
}
