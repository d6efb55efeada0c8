// Numbers and times as people read them.

/** 1,234,567 @param {number} n */
export const number = (n) => n.toLocaleString("en");

/** 1.2M @param {number} n */
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** "1 run", "2 runs" @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Dollars, with the digits that a small amount needs. @param {number} dollars */
export function money(dollars) {
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  return dollars.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: dollars < 0.1 ? 4 : 2 });
}

/** @param {number} n */
export function bytes(n) {
  if (n < 1000) return `${n} B`;
  if (n >= 1e9) return `${(n / 1e9).toFixed(1)} GB`;
  return n < 1e6 ? `${(n / 1e3).toFixed(1)} kB` : `${(n / 1e6).toFixed(1)} MB`;
}

/** A no-break space keeps each number on the line of its unit. @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${Math.round(ms)}\u00a0ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)}\u00a0s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}\u00a0min ${seconds % 60}\u00a0s`;
  return `${Math.floor(seconds / 3600)}\u00a0h ${Math.floor(seconds / 60) % 60}\u00a0min`;
}

/** @param {string | number} when An RFC 3339 time, or milliseconds since 1970. @param {string} [timeZone] The browser's if unset. */
export const dateTime = (when, timeZone) => new Date(when).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", timeZone });

/** "5 min ago", "in 2 h", or the date of what is over a week away. @param {string | number} when @param {string} [timeZone] */
export function relative(when, timeZone) {
  const ahead = (new Date(when).getTime() - Date.now()) / 60_000;
  const minutes = Math.round(Math.abs(ahead));
  if (minutes < 1) return ahead > 0.1 ? "in a moment" : "just now";
  if (minutes > 7 * 1440) return new Date(when).toLocaleDateString(undefined, { dateStyle: "medium", timeZone });
  const span = minutes < 60 ? `${minutes} min` : minutes < 1440 ? `${Math.round(minutes / 60)} h` : count(Math.round(minutes / 1440), "day");
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** Go's errors start in lower case and have no full stop. @param {string} text */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*[ :])/, (first) => first.toUpperCase()).replace(/[\p{L}\d)]$/u, "$&.");

/** Names why a tool call has no result of its own. @param {string} status */
export const callStatus = (status) => (status === "skipped" ? "not run" : status);
