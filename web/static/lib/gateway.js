// The one WebSocket to the gateway: requests, events and reconnecting.
import { readStored } from "./storage.js";
import { Shared } from "./view.js";

/**
 * @typedef {object} Connection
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

export const connection = new Shared(/** @type {Connection} */ ({ state: "connecting", epoch: 0 }));

/** @type {Map<string, {resolve: (payload: any) => void, reject: (error: GatewayError) => void}>} */
const pending = new Map();
const events = new EventTarget();
/** @type {WebSocket | undefined} */
let socket;
let credential = "";
let requests = 0;
let failures = 0;
/** The timer for the next attempt to connect or, while there is a socket, for the deadline of its next frame. */
let timer = 0;

const offline = () => new GatewayError({ code: "OFFLINE", message: "The gateway cannot be reached.", retryable: true });

/** Calls a method of the gateway. @param {string} method @param {unknown} [params] @returns {Promise<any>} */
export function call(method, params = {}) {
  return connection.value.state === "online" ? request(method, params) : Promise.reject(offline());
}

/** Listens to an event of the gateway, until the returned function is called. @param {string} name @param {(payload: any) => void} listener */
export function on(name, listener) {
  const relay = (/** @type {Event} */ event) => listener(/** @type {CustomEvent} */ (event).detail);
  events.addEventListener(name, relay);
  return () => events.removeEventListener(name, relay);
}

/** Connects with a key, ticket or secret, and keeps reconnecting until the gateway refuses it. @param {string} key */
export function connect(key) {
  credential = key;
  connection.set({ ...connection.value, state: "connecting" });
  open();
}

/** @param {string} method @param {unknown} params @returns {Promise<any>} */
function request(method, params) {
  const id = String(++requests);
  const frame = JSON.stringify({ type: "req", id, method, params });
  const limit = connection.value.hello?.policy.maxPayload ?? Infinity;
  if (frame.length * 3 > limit && new Blob([frame]).size > limit) { // the gateway would hang up
    return Promise.reject(new GatewayError({ code: "INVALID_REQUEST", message: `This is larger than the limit of ${limit} bytes (gateway.maxBodyBytes).` }));
  }
  if (socket?.readyState === WebSocket.OPEN) socket.send(frame); // One that is closing is about to reject all that is pending.
  return new Promise((resolve, reject) => pending.set(id, { resolve, reject }));
}

/** @param {() => void} action @param {number} ms */
function schedule(action, ms) {
  clearTimeout(timer);
  timer = window.setTimeout(action, ms);
}

function open() {
  disconnect();
  socket = new WebSocket(new URL(".", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = (message) => receive(JSON.parse(message.data));
  socket.onclose = retry;
  schedule(retry, 15_000);
}

function disconnect() {
  clearTimeout(timer);
  if (socket) {
    socket.onmessage = socket.onclose = null;
    socket.close();
    socket = undefined;
  }
  for (const { reject } of pending.values()) reject(offline());
  pending.clear();
}

function retry() {
  disconnect();
  connection.set({ ...connection.value, state: "offline" });
  schedule(open, Math.min(250 * 2 ** failures++, 5000) * (0.75 + Math.random() / 2));
}

/** @param {any} frame */
function receive(frame) {
  // A connection that a sleeping laptop has lost does not close, but its ticks stop.
  schedule(retry, 2.5 * (connection.value.hello?.policy.tickIntervalMs ?? 30_000));
  if (frame.type === "res") {
    const waiter = pending.get(frame.id);
    pending.delete(frame.id);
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
  request("connect", { minProtocol: 4, maxProtocol: 4, client, caps: ["chela-web"], auth: { token: credential, browserKey: readStored("key", "") } }).then((hello) => {
    failures = 0;
    credential = hello.auth.browserKey;
    request("sessions.subscribe", {}).catch(() => {}); // This fails only if the connection is lost.
    connection.set({ state: "online", epoch: connection.value.epoch + 1, hello });
  }, (/** @type {GatewayError} */ refusal) => {
    if (refusal.code === "OFFLINE") return;
    disconnect();
    connection.set({ state: "refused", epoch: connection.value.epoch, refusal });
  });
}

function reconnectNow() {
  if (!socket && connection.value.state === "offline" && !document.hidden) open();
}
addEventListener("online", reconnectNow);
document.addEventListener("visibilitychange", reconnectNow);
