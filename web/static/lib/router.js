// Routing. The current page is named by the URL's fragment, such as #/runs/ID?tab=tools.
import { Shared } from "./view.js";

function read() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  const parts = path.split("/").filter(Boolean).map((part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  });
  return { parts, query: new URLSearchParams(query) };
}

export const currentRoute = new Shared(read());
addEventListener("hashchange", () => currentRoute.set(read()));

/** Returns the URL of a page, as in href("runs", id). @param {...string} parts */
export function href(...parts) {
  return "#/" + parts.map((part) => encodeURIComponent(part).replaceAll("%3A", ":")).join("/");
}

/** Goes to an address that href made. @param {string} address @param {{replace?: boolean}} [options] */
export function navigate(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  currentRoute.set(read());
}

/**
 * Returns the parameters of a pattern such as "runs/:id" or "chat/:key?", or undefined if it does not fit.
 * @param {string} pattern @param {string[]} parts
 */
export function match(pattern, parts) {
  const wanted = pattern.split("/");
  /** @type {Record<string, string>} */
  const params = {};
  const fits = parts.length <= wanted.length && wanted.every((want, i) => {
    if (!want.startsWith(":")) return want === parts[i];
    params[want.replace(/^:|\?$/g, "")] = parts[i];
    return i < parts.length || want.endsWith("?");
  });
  return fits ? params : undefined;
}
