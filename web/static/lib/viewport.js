// Fits the app above a phone's keyboard. Chrome makes the page smaller, as index.html asks. Safari instead slides the
// whole page up, and the header out of sight.

export function fitAboveKeyboard() {
  const view = visualViewport;
  const root = document.documentElement;
  const fit = () => {
    const covered = view?.scale === 1 && view.height < root.clientHeight - 1; // Zooming in also makes the view smaller.
    root.classList.toggle("above-keyboard", covered);
    root.style.setProperty("--height", covered ? `${view.height}px` : null);
    if (covered) scrollTo(0, 0);
  };
  view?.addEventListener("resize", fit);
  view?.addEventListener("scroll", fit);
}
