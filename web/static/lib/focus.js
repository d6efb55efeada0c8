// Keeps the keyboard's focus in the page. A browser drops it when its element is removed or disabled, and a screen
// reader then starts again from the top.

/** Moves a dropped focus back to its control if that works again, and else to the part of the page that held it. */
export function keepFocus() {
  /** The element that last had the focus, and those around it, the nearest first. @type {HTMLElement[]} */
  let trail = [];
  addEventListener("focusin", (event) => (trail = event.composedPath().filter((node) => node instanceof HTMLElement)));
  addEventListener("pointerdown", () => (trail = []), { capture: true });

  new MutationObserver(() => {
    const [control, ...around] = trail;
    if (!control || document.activeElement !== document.body) return;
    if (!control.isConnected) around.find((element) => element.isConnected && element.matches("[tabindex], dialog"))?.focus({ preventScroll: true });
    else if (control.matches("button:enabled")) control.focus({ preventScroll: true });
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}
