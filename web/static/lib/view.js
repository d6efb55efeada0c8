// Preact, its hooks, and the `html` template tag. What a template interpolates is always text, never markup.
import { h } from "../vendor/preact.js";
import htm from "../vendor/htm.js";
import { useEffect, useState } from "../vendor/hooks.js";

export { h, render } from "../vendor/preact.js";
export { useEffect, useErrorBoundary, useId, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

/** @typedef {import("preact").ComponentChildren} Children */

export const html = htm.bind(h);

/**
 * A value that lives outside any component. A component that calls `use` is rendered again when the value changes.
 * @template T
 */
export class Shared {
  /** @type {Set<(value: T) => void>} */
  #watchers = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    this.value = value;
    for (const watcher of [...this.#watchers]) watcher(value);
  }

  /** Calls watcher at each change, until the returned function is called. @param {(value: T) => void} watcher */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  use() {
    const drawn = this.value;
    const [, redraw] = useState({});
    useEffect(() => {
      if (this.value !== drawn) redraw({});
      return this.watch(() => redraw({}));
    }, [this]);
    return drawn;
  }
}
