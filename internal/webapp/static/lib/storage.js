// What the browser keeps between visits. Storage may be full or switched off, and the app works without it.

/** @template T @param {string} name @param {T} fallback @returns {T} */
export function recall(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(`chela.${name}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** Keeps a value, or forgets it if it is undefined, and reports whether that worked. @param {string} name @param {unknown} value */
export function keep(name, value) {
  try {
    if (value === undefined) localStorage.removeItem(`chela.${name}`);
    else localStorage.setItem(`chela.${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
