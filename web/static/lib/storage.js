// What the browser keeps between visits. Storage may be full or switched off, and the app works without it.

/** @template T @param {string} name @param {T} fallback @returns {T} */
export function readStored(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(`chela.${name}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** Stores a value, or removes it if it is undefined, and reports whether that worked. @param {string} name @param {unknown} value */
export function writeStored(name, value) {
  try {
    if (value === undefined) localStorage.removeItem(`chela.${name}`);
    else localStorage.setItem(`chela.${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** Removes everything but the theme, so that the next person at this browser finds no draft. */
export function clearStored() {
  try {
    for (const name of Object.keys(localStorage)) if (name.startsWith("chela.") && name !== "chela.theme") localStorage.removeItem(name);
  } catch { /* Storage is unavailable, so nothing was stored. */ }
}
