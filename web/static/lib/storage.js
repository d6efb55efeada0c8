// What the browser keeps between visits, and shares among its tabs. Storage may be full or switched off, and the app
// works without it.
import { Shared } from "./view.js";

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

/**
 * A small value that is the same in every tab, and after a reload.
 * @template T
 * @extends {Shared<T>}
 */
export class Stored extends Shared {
  #works = true;

  /** With `everyValue`, a tab that was busy also tells its watchers of the values that it missed. @param {string} name @param {T} fallback */
  constructor(name, fallback, { everyValue = false } = {}) {
    super(readStored(name, fallback));
    this.name = name;
    this.fallback = fallback;
    addEventListener("storage", ({ key, newValue }) => {
      if (key !== null && key !== `chela.${name}`) return;
      if (everyValue && newValue && newValue !== localStorage.getItem(`chela.${name}`)) super.set(JSON.parse(newValue));
      super.set(readStored(name, fallback));
    });
  }

  /** @param {T} value */
  set(value) {
    this.#works = writeStored(this.name, value === this.fallback ? undefined : value);
    super.set(value);
  }

  /** Changes the value as it is stored now, since news of another tab's change may be on its way. @param {(value: T) => T} change */
  update(change) {
    this.set(change(this.#works ? readStored(this.name, this.fallback) : this.value));
  }
}

/** Removes everything but the theme, so that the next person at this browser finds no draft. */
export function clearStored() {
  try {
    for (const name of Object.keys(localStorage)) if (name.startsWith("chela.") && name !== "chela.theme") localStorage.removeItem(name);
    indexedDB.deleteDatabase("chela");
  } catch { /* Storage is unavailable, so nothing was stored. */ }
}
