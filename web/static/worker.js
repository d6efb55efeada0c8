// The service worker. A phone shows notifications only through one. Its scope is app/, which holds no page, and it
// answers no request, so it can never serve an old version.

/** TypeScript cannot load a worker's types beside a page's. @type {any} */
const worker = self;
const home = new URL("..", location.href);

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("notificationclick", (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.place));
});

/** Shows a place in the tab that already has it, or else in the one that was used last, or else in a new one. @param {string} place */
async function show(place) {
  const address = new URL(place, home).href;
  /** @type {{url: string, postMessage: (place: string) => void, focus: () => Promise<unknown>}[]} */
  const windows = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = windows.find(({ url }) => url === address) ?? windows.find(({ url }) => new URL(url).pathname === home.pathname);
  if (!tab) return worker.clients.openWindow(address);
  tab.postMessage(place);
  return tab.focus();
}
