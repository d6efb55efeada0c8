// The one WebSocket to the gateway: requests, events, and finding the way back after a break.
import { Shared } from "./view.js";

/**
 * @typedef {object} Link
 * @property {"connecting" | "online" | "offline" | "refused"} state
 * @property {number} epoch Counts the connections made. What was read in an earlier one may be stale.
 * @property {any} [hello] The gateway's answer to the latest handshake.
 * @property {GatewayError} [refusal] Why the latest handshake failed, until one works.
 */

/** A refusal by the gateway, or, with the code OFFLINE, a request whose answer never came. */
export class GatewayError extends Error {
  /** @param {{code: string, message: string, retryable?: boolean, details?: any}} error */
  constructor({ code, message, retryable, details }) {
    super(message);
    this.code = code;
    this.retryable = retryable ?? false;
    this.details = details ?? {};
  }
}

export const link = new Shared(/** @type {Link} */ ({ state: "connecting", epoch: 0 }));

/** @type {Map<string, {resolve: (payload: any) => void, reject: (error: GatewayError) => void}>} */
const waiting = new Map();
const events = new EventTarget();
/** @type {WebSocket | undefined} */
let socket;
let proof = "";
let requests = 0;
let failures = 0;
/** The wait for the next attempt, or, while there is a socket, for its next sign of life. */
let timer = 0;

const offline = () => new GatewayError({ code: "OFFLINE", message: "The gateway cannot be reached.", retryable: true });

/** Calls a method of the gateway. @param {string} method @param {unknown} [params] @returns {Promise<any>} */
export function call(method, params = {}) {
  return link.value.state === "online" ? request(method, params) : Promise.reject(offline());
}

/** Listens to an event of the gateway, until the returned function is called. @param {string} name @param {(payload: any) => void} listener */
export function on(name, listener) {
  const relay = (/** @type {Event} */ event) => listener(/** @type {CustomEvent} */ (event).detail);
  events.addEventListener(name, relay);
  return () => events.removeEventListener(name, relay);
}

/** Connects with a proof of who we are, and stays connected until that is refused. @param {string} key */
export function connect(key) {
  proof = key;
  link.set({ ...link.value, state: "connecting" });
  open();
}

/** @param {string} method @param {unknown} params @returns {Promise<any>} */
function request(method, params) {
  const id = String(++requests);
  const frame = JSON.stringify({ type: "req", id, method, params });
  const limit = link.value.hello?.policy.maxPayload ?? Infinity;
  if (frame.length * 3 > limit && new Blob([frame]).size > limit) { // the gateway would hang up
    return Promise.reject(new GatewayError({ code: "INVALID_REQUEST", message: `This is larger than the limit of ${limit} bytes (gateway.maxBodyBytes).` }));
  }
  socket?.send(frame);
  return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
}

/** @param {() => void} action @param {number} ms */
function schedule(action, ms) {
  clearTimeout(timer);
  timer = window.setTimeout(action, ms);
}

function open() {
  hangUp();
  socket = new WebSocket(new URL(".", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = (message) => receive(JSON.parse(message.data));
  socket.onclose = retry;
  schedule(retry, 15_000);
}

function hangUp() {
  clearTimeout(timer);
  if (socket) {
    socket.onmessage = socket.onclose = null;
    socket.close();
    socket = undefined;
  }
  for (const { reject } of waiting.values()) reject(offline());
  waiting.clear();
}

function retry() {
  hangUp();
  link.set({ ...link.value, state: "offline" });
  schedule(open, Math.min(250 * 2 ** failures++, 5000) * (0.75 + Math.random() / 2));
}

/** @param {any} frame */
function receive(frame) {
  // A connection that a sleeping laptop has lost does not close, but its ticks stop.
  schedule(retry, 2.5 * (link.value.hello?.policy.tickIntervalMs ?? 30_000));
  if (frame.type === "res") {
    const waiter = waiting.get(frame.id);
    waiting.delete(frame.id);
    if (frame.ok) waiter?.resolve(frame.payload);
    else waiter?.reject(new GatewayError(frame.error));
  } else if (frame.event === "connect.challenge") {
    handshake();
  } else {
    events.dispatchEvent(new CustomEvent(frame.event, { detail: frame.payload }));
  }
}

function handshake() {
  const client = { id: "chela-web", mode: "webchat", platform: "web" };
  request("connect", { minProtocol: 4, maxProtocol: 4, client, caps: ["chela-web"], auth: { token: proof } }).then((hello) => {
    failures = 0;
    proof = hello.auth.browserKey;
    request("sessions.subscribe", {}).catch(() => {}); // fails only with the connection
    link.set({ state: "online", epoch: link.value.epoch + 1, hello });
  }, (/** @type {GatewayError} */ refusal) => {
    if (refusal.code === "OFFLINE") return;
    hangUp();
    link.set({ state: "refused", epoch: link.value.epoch, refusal });
  });
}

function hurry() {
  if (!socket && link.value.state === "offline" && !document.hidden) open();
}
addEventListener("online", hurry);
document.addEventListener("visibilitychange", hurry);
