// One gesture acts once. A click often puts another control under the pointer, and a key often moves the focus to
// one, so the second half of a double click or tap, and the repeats of a held key, would press what nobody has read.
import { useEffect, useState } from "./view.js";

/** Two taps this close in time and place are a double tap. For a mouse, the system's own setting decides. */
const doubleTap = { ms: 500, pixels: 24 };
/** How long it takes to notice that a control has changed, and to hold back a click. */
const reactionMs = 500;

/** Keeps the repeated part of every gesture from reaching the page. */
export function ignoreRepeatedGestures() {
  const first = { capture: true };
  /** @type {PointerEvent | undefined} */
  let released;
  let secondTap = false;
  let sameTarget = false;
  /** @type {EventTarget | null} */
  let keyTarget = null;

  addEventListener("pointerup", (event) => (released = event), first);
  addEventListener("pointerdown", (event) => {
    sameTarget = event.target === released?.target;
    secondTap = event.pointerType !== "mouse" && event.pointerType === released?.pointerType && event.timeStamp - released.timeStamp < doubleTap.ms &&
      Math.hypot(event.clientX - released.clientX, event.clientY - released.clientY) < doubleTap.pixels;
  }, first);
  addEventListener("click", (event) => {
    const repeated = event.detail > 1 || (event.detail === 1 && secondTap); // A key's click has a detail of 0.
    // A box may be ticked and unticked, and a word in a field selected.
    const harmless = sameTarget && event.target instanceof Element && event.target.closest("input, textarea, select, label, summary");
    if (repeated && !harmless) discard(event);
  }, first);

  addEventListener("keydown", (event) => {
    if (!event.repeat) return void (keyTarget = event.target);
    const newLine = event.key === "Enter" && event.target === keyTarget && event.target instanceof HTMLTextAreaElement;
    const acts = event.key === "Enter" || event.key === "Escape" || ((event.ctrlKey || event.metaKey) && event.key === "s");
    if (acts && !newLine) discard(event);
  }, first);
}

/** @param {Event} event */
function discard(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * Reports whether a value has been on the screen for long enough to be seen. A control that grants something, and that
 * can appear or move by itself, stays disabled until then, since a click may already be on its way to that place.
 * @param {string} shown
 */
export function useSettled(shown) {
  const [settled, setSettled] = useState(/** @type {string | undefined} */ (undefined));
  useEffect(() => {
    const timer = setTimeout(setSettled, reactionMs, shown);
    return () => clearTimeout(timer);
  }, [shown]);
  return settled === shown;
}
