// The choice of light or dark.
import { Stored } from "../lib/storage.js";
import { Button } from "../lib/ui.js";
import { html } from "../lib/view.js";

const themes = [["system", "monitor"], ["light", "sun"], ["dark", "moon"]];
const theme = new Stored("theme", "system");

/** Gives the page and a phone's status bar the chosen theme, now and at each change. */
export function applyTheme() {
  const apply = () => {
    document.documentElement.dataset.theme = theme.value;
    for (const bar of /** @type {NodeListOf<HTMLMetaElement>} */ (document.querySelectorAll("meta[name=theme-color]"))) {
      const own = bar.dataset.theme;
      bar.media = theme.value === "system" ? `(prefers-color-scheme: ${own})` : theme.value === own ? "all" : "not all";
    }
  };
  theme.watch(apply);
  apply();
}

export function ThemeButton() {
  const chosen = theme.use();
  const at = Math.max(0, themes.findIndex(([name]) => name === chosen));
  return html`<${Button} kind="quiet small" icon=${themes[at][1]} label="Theme: ${chosen}" onClick=${() => theme.set(themes[(at + 1) % themes.length][0])} />`;
}
