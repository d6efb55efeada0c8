// Whether the user is looking at the app.
import { Shared } from "./view.js";

const lookedAt = () => !document.hidden && document.hasFocus();

/** Whether this tab is in front and has the focus. */
export const looking = new Shared(lookedAt());

// A tab holds this lock while it is looked at. Unlike a stored value, it cannot outlast a tab that crashes.
const lock = "chela.looking";
let release = () => {};

function holdLock() {
  release();
  if (!looking.value) return;
  const released = new Promise((resolve) => (release = () => resolve(null)));
  navigator.locks?.request(lock, { mode: "shared" }, () => released); // Only a secure page has locks.
}

for (const name of ["focus", "blur", "visibilitychange"]) addEventListener(name, () => lookedAt() !== looking.value && looking.set(lookedAt()));
looking.watch(holdLock);
holdLock();

/** Reports whether any tab of this browser is being looked at. It needs a secure page. */
export const lookingAtAnyTab = async () => looking.value || !!(await navigator.locks.query()).held?.some(({ name }) => name === lock);
