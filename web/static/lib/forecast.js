// What the next message will cost, as the chat and the usage page say it.
import { compact, money } from "./format.js";
import { html, useEffect, useState } from "./view.js";

/**
 * @typedef {{tokens: number, cost: number, unpriced?: boolean}} RequestCost
 * @typedef {{model: string, unpriced?: boolean, warm?: RequestCost, warmUntil?: string, cold: RequestCost, summary?: RequestCost}} Estimate
 * @typedef {{nextMessage?: Estimate, month: {spent: number, likely: number | null, unpricedTokens?: number, method: string}}} Forecast
 */

/** It changes by itself when the cache expires. @param {{estimate: Estimate}} props */
export function NextMessage({ estimate: { model, unpriced, warm, warmUntil, cold, summary } }) {
  const [, setExpired] = useState("");
  const left = warmUntil ? Date.parse(warmUntil) - Date.now() : 0;
  useEffect(() => {
    if (left <= 0) return;
    const timer = setTimeout(() => setExpired(warmUntil ?? ""), left + 50);
    return () => clearTimeout(timer);
  }, [warmUntil]);
  if (unpriced) return html`Next message: about ${compact(warm && left > 0 ? warm.tokens : cold.tokens)} tokens. No price is known for ${model}.`;
  const whenCold = html`<b>${cold.unpriced ? "over " : ""}${money(cold.cost)}</b>${summary ? " with a summary" : ""}`;
  if (!warm || (!summary && money(warm.cost) === money(cold.cost))) return html`Next message: about ${whenCold}`;
  if (left <= 0) return html`Next message: about ${whenCold}, as the cache is cold (${money(warm.cost)} warm)`;
  const until = new Date(warmUntil ?? 0).toLocaleTimeString(undefined, { timeStyle: "short" });
  return html`Next message: about <b>${money(warm.cost)}</b> while the cache is warm, until ${until}; then ${whenCold}`;
}
