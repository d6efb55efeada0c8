// Hooks that read from the gateway and act on it.
import { call, connection, on } from "./gateway.js";
import { toast } from "./ui.js";
import { useEffect, useRef, useState } from "./view.js";

/**
 * @template T
 * @typedef {{data: T | undefined, error: Error | undefined, loading: boolean, reload: () => void}} Query
 */

/**
 * Calls a method, and again when the parameters change, after a reconnect, and at each of the given
 * events. The old data is kept until the new data arrives. If method is null, nothing is called.
 * @template [T=any]
 * @param {string | null} method @param {object} [params] @param {{events?: string[], everyMs?: number}} [options]
 * @returns {Query<T>}
 */
export function useQuery(method, params = {}, { events = [], everyMs = 0 } = {}) {
  const { epoch } = connection.use();
  const asked = JSON.stringify([method, params]);
  const [answer, setAnswer] = useState(/** @type {{asked?: string, data?: T, error?: Error}} */ ({}));
  const reload = useRef(() => {});
  useEffect(() => {
    if (!method) return;
    let wanted = true;
    const load = coalesced(() => call(method, params).then(
      (data) => wanted && setAnswer({ asked, data }),
      (error) => wanted && setAnswer((old) => (error.code === "OFFLINE" && old.asked === asked ? old : { asked, error })),
    ));
    reload.current = load;
    load();
    const stops = events.map((name) => on(name, load));
    const ticker = everyMs ? setInterval(() => document.hidden || load(), everyMs) : undefined;
    return () => {
      wanted = false;
      clearInterval(ticker);
      for (const stop of stops) stop();
    };
  }, [asked, epoch, everyMs]);
  const current = answer.asked === asked;
  return { data: answer.data, error: current ? answer.error : undefined, loading: !!method && !current, reload: () => reload.current() };
}

/** Returns a function that starts task, or has it run once more if it is running. @param {() => Promise<unknown>} task */
export function coalesced(task) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}

/**
 * Runs what a button does, and shows its failure in a toast.
 * @returns {[(action: () => Promise<unknown>) => Promise<void>, boolean]} The runner, and whether it is busy.
 */
export function useAction() {
  const [busy, setBusy] = useState(false);
  return [async (action) => {
    setBusy(true);
    try {
      await action();
    } catch (error) {
      toast(/** @type {Error} */ (error).message, "danger");
    } finally {
      setBusy(false);
    }
  }, busy];
}
