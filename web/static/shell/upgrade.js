// Reloads a page that is not the gateway's own version. An installed app may stay open for weeks, or be restored from a cache.
import { connection } from "../lib/gateway.js";

export function reloadAfterUpgrade() {
  const own = document.querySelector("meta[name=build]")?.getAttribute("content");
  connection.watch(async ({ state }) => {
    if (state !== "online" && state !== "refused") return;
    const served = await fetch("app/build.txt").then((response) => (response.ok ? response.text() : own), () => own);
    if (served === own || served === history.state?.reloadedFor) return; // A proxy that keeps the old page must not cause a loop.
    history.replaceState({ reloadedFor: served }, "");
    location.reload();
  });
}
