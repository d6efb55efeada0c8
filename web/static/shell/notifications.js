// The system's notifications. They come from an open tab, since the gateway uses no push service.
import { lookingAtAnyTab } from "../lib/presence.js";
import { navigate } from "../lib/router.js";
import { Stored } from "../lib/storage.js";

/**
 * @typedef {object} News
 * @property {string} id The same in every tab.
 * @property {string} tag A notification replaces the earlier one with its tag.
 * @property {string} title @property {string} text
 * @property {string} place What a click opens.
 */

/** A page over plain HTTP from another machine has neither, and Safari on an iPhone has them only in an installed app. */
export const canNotify = "serviceWorker" in navigator && "Notification" in window;

/** Whether the user has asked for notifications. The browser's permission is needed too. */
export const wanted = new Stored("notify", false);

/** The lock that keeps a notification from being withdrawn before it is shown. */
const inOrder = "chela.notify";

// The one script address that the page may make. The content security policy allows no other policy.
const scripts = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", { createScriptURL: () => "app/worker.js" });

/** Returns the service worker's registration, once it can show notifications. */
async function startWorker() {
  const registration = await navigator.serviceWorker.register(scripts?.createScriptURL("") ?? "app/worker.js");
  const starting = registration.installing ?? registration.waiting;
  if (!registration.active) await new Promise((resolve) => starting?.addEventListener("statechange", () => /^activat|redundant/.test(starting.state) && resolve(null)));
  return registration;
}

/** Asks the browser's permission, which it gives only during a click. */
export async function switchOn() {
  if ((await Notification.requestPermission()) !== "granted") return;
  await startWorker();
  wanted.set(true);
}

/** Reports whether this tab is the first to have an id. Its lock keeps the others away for long after they can have heard. @param {string} id */
const isFirst = (id) => new Promise((resolve) => navigator.locks.request(`chela.news.${id}`, { ifAvailable: true }, (lock) => {
  resolve(!!lock);
  return lock && new Promise((release) => setTimeout(release, 10 * 60_000));
}));

/** Shows a notification, unless the user is looking at the app or another tab has dealt with it. @param {News} news */
export async function notify({ id, tag, title, text, place }) {
  if (!canNotify || !wanted.value || Notification.permission !== "granted") return;
  await navigator.locks.request(inOrder, async () => {
    if (!(await isFirst(id)) || (await lookingAtAnyTab())) return;
    const options = { tag, renotify: true, body: text.match(/^.{0,200}/su)?.[0], icon: "app/icons/192.png", badge: "app/icons/outline.png", data: { place } };
    await (await startWorker()).showNotification(title, options);
  });
}

/** Closes the notification with a tag, or all of them. @param {string} [tag] */
export async function withdraw(tag) {
  if (!canNotify) return;
  await navigator.locks.request(inOrder, async () => {
    const registration = await navigator.serviceWorker.getRegistration("app/");
    for (const notification of (await registration?.getNotifications({ tag })) ?? []) notification.close();
  }).catch(() => {}); // A browser that blocks storage refuses this, and has shown none either.
}

if (canNotify) navigator.serviceWorker.onmessage = ({ data }) => navigate(data);
