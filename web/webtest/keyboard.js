// Goes through a page with the Tab key.

/** Notes which elements listen for clicks. It runs in the page, before the page's own scripts. */
export function noteClickHandlers() {
  const listen = Element.prototype.addEventListener;
  Element.prototype.addEventListener = function (/** @type {string} */ type, /** @type {any[]} */ ...rest) {
    if (type === "click") Object.assign(this, { takesClicks: true });
    return Reflect.apply(listen, this, [type, ...rest]);
  };
}

/** Notes where Tab has led, and says whether it has been there before and whether the focus can be seen. It runs in the page. */
function visit() {
  const control = /** @type {HTMLElement & {visited?: boolean}} */ (document.activeElement);
  if (control === document.body || control.matches("dialog")) return {};
  if (control.visited) return { again: !control.matches("[type^=date], [type=time]") }; // Tab stops at each part of a date.
  control.visited = true;
  const frames = [control, control.closest("label"), control.closest(".composer, .editor")];
  const look = () => frames.map((frame) => frame && ["outlineStyle", "boxShadow", "borderColor"].map((name) => getComputedStyle(frame)[/** @type {any} */ (name)])).join();
  const focused = look();
  control.blur();
  const unmarked = look() === focused;
  control.focus();
  return { problem: unmarked ? `the focus cannot be seen on ${control.outerHTML.slice(0, 120)}` : undefined };
}

/** Returns the controls that Tab has not led to. It runs in the page. */
function missed() {
  /** @type {NodeListOf<HTMLElement & {visited?: boolean, takesClicks?: boolean}>} */
  const all = (document.querySelector("dialog:modal") ?? document).querySelectorAll("*");
  return [...all].flatMap((element) => {
    const { visited, takesClicks } = element;
    element.visited = false;
    const control = takesClicks || element.matches("a[href], button, input, select, textarea, summary");
    const byArrows = element.matches("[type=radio], [role=option]");
    const usable = !element.matches(":disabled") && element.checkVisibility({ visibilityProperty: true });
    return control && usable && !visited && !byArrows ? [`Tab does not reach ${element.outerHTML.slice(0, 120)}`] : [];
  });
}

/** Returns the controls that Tab does not reach, or that do not show the focus. @param {import("playwright-core").Page} page */
export async function walk(page) {
  // After the last control, Chromium hands the focus back in its own time, so a round can miss the first one.
  const found = await goRound(page);
  const again = found.length ? await goRound(page) : [];
  return found.filter((problem) => again.includes(problem));
}

/** @param {import("playwright-core").Page} page */
async function goRound(page) {
  const problems = [];
  for (let step, presses = 0; !step?.again; presses++) {
    if (presses === 500) return ["Tab never comes round to the first control"];
    await page.keyboard.press("Tab");
    step = await page.evaluate(visit);
    if (step.problem) problems.push(step.problem);
  }
  return [...problems, ...(await page.evaluate(missed))];
}
