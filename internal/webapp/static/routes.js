// Every page of the app. The first route that fits is taken, and the sidebar lists them in this order.

/**
 * @typedef {{params: Record<string, string>, query: URLSearchParams}} PageProps
 *
 * @typedef {object} Route
 * @property {string} path Such as "runs/:id", or "skills/:name?" where the last part may be left out.
 * @property {() => Promise<{default: import("preact").FunctionComponent<PageProps>}>} load
 * @property {{label: string, icon: string, group: "talk" | "manage"}} [nav] Its line in the sidebar.
 * @property {boolean} [bare] Shown without the sidebar.
 */

/** @type {Route[]} */
export const routes = [
];
