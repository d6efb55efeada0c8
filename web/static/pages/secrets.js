// The keys that commands use but never see.
import { sentence } from "../lib/format.js";
import { call } from "../lib/gateway.js";
import { useAction, useQuery } from "../lib/query.js";
import { Button, Card, confirm, Dialog, Empty, Failure, Field, Loaded, Notice, Page, Time, withValue } from "../lib/ui.js";
import { html, useState } from "../lib/view.js";

/** @typedef {{name: string, hosts: string[], setAt: string, warning?: string}} Secret */

/** @param {{secret?: Secret, taken: string[], onClose: () => void}} props */
function SecretForm({ secret, taken, onClose }) {
  const [name, setName] = useState(secret?.name ?? "");
  const [hosts, setHosts] = useState(secret?.hosts.join(", ") ?? "");
  const [value, setValue] = useState("");
  const [{ busy, error }, setState] = useState(/** @type {{busy?: boolean, error?: Error}} */ ({}));
  async function submit() {
    setState({ busy: true });
    try {
      await call("chela.setSecret", { name, value, hosts: hosts.split(/[\s,，]+/).filter(Boolean) });
      onClose();
    } catch (error) {
      setState({ error: /** @type {Error} */ (error) });
    }
  }
  const plain = { required: true, autocomplete: "off", autocapitalize: "off", spellcheck: false };
  const nameHint = taken.includes(name.trim()) ? "This replaces the secret of that name." : "Commands get a variable of this name, which holds a placeholder.";
  return html`<${Dialog} title=${secret ? `Replace ${secret.name}` : "New secret"} onClose=${onClose} onSubmit=${submit} submitLabel="Save" busy=${busy}>
    ${!secret && html`<${Field} label="Name" hint=${nameHint}>
      <input class="mono" autofocus placeholder="GH_TOKEN" value=${name} onInput=${withValue(setName)} ...${plain} />
    <//>`}
    <${Field} label="Hosts" hint="The real value is sent only to these hosts.">
      <input class="mono" placeholder="github.com, api.github.com" value=${hosts} onInput=${withValue(setHosts)} ...${plain} />
    <//>
    <${Field} label="Value" hint="It is never shown again.">
      <input type="password" autofocus=${!!secret} value=${value} onInput=${withValue(setValue)} ...${plain} autocomplete="new-password" />
    <//>
    ${error && html`<${Failure} error=${error} />`}
  <//>`;
}

/** @param {{secret: Secret, onEdit: () => void, onRemoved: () => void}} props */
function SecretRow({ secret: { name, hosts, setAt }, onEdit, onRemoved }) {
  const [act, busy] = useAction();
  const remove = async () => {
    if (await confirm({ title: "Remove this secret?", text: `Commands will no longer be able to use ${name}.`, action: "Remove" })) {
      act(() => call("chela.removeSecret", { name }).then(onRemoved));
    }
  };
  return html`<li class="item">
    <div class="grow">
      <div class="title mono wraps">${name}</div>
      <div class="muted small wraps">${hosts.join(", ")} · set <${Time} when=${setAt} /></div>
    </div>
    <${Button} kind="quiet small" icon="pencil" label="Replace ${name}" onClick=${onEdit} />
    <${Button} kind="quiet small" icon="trash" label="Remove ${name}" disabled=${busy} onClick=${remove} />
  </li>`;
}

export default function Secrets() {
  const listing = useQuery("chela.secrets", {}, { events: ["chela.changed"], everyMs: 15_000 });
  const [editing, setEditing] = useState(/** @type {{secret?: Secret} | null} */ (null));
  const close = () => {
    setEditing(null);
    listing.reload();
  };
  const add = html`<${Button} kind="primary" icon="plus" onClick=${() => setEditing({})}>New secret<//>`;
  return html`<${Page} title="Secrets" about="Keys that the agent's commands can use but never see." actions=${add}>
    <${Loaded} query=${listing}>${(/** @type {Secret[]} */ secrets) => html`
      ${secrets[0]?.warning && html`<${Notice} tone="warn">${sentence(secrets[0].warning)}<//>`}
      <${Card} flush>
        ${secrets.length === 0 && html`<${Empty} icon="key-round" title="No secrets yet">
          Add a token, and the agent can push to git or call an API. It gets a placeholder, which chela replaces on the way to the hosts that you name.
        <//>`}
        <ul class="items">${secrets.map((secret) =>
          html`<${SecretRow} key=${secret.name} secret=${secret} onEdit=${() => setEditing({ secret })} onRemoved=${listing.reload} />`)}</ul>
      <//>
      ${editing && html`<${SecretForm} secret=${editing.secret} taken=${secrets.map((secret) => secret.name)} onClose=${close} />`}`}
    <//>
  <//>`;
}
