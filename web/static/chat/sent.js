// Follows the messages that this browser has sent to one session, until the gateway says what became of each.
import { discard, outbox, remove, updateMessage } from "./outbox.js";

/**
 * @typedef {import("./outbox.js").Outgoing} Outgoing
 * @typedef {import("./types.js").View} View
 * @typedef {import("./types.js").RunState} RunState
 * @typedef {{id: string, at: number, after: number, text: string, outcome: import("./types.js").Outcome}} Answered A chat command and its answer.
 */

/** Whether an input has ended and left nothing in the transcript. @param {RunState} run */
const leftNoEntry = (run) => run.compact || !run.outcome?.sessionId;

/** @param {Outgoing} message @param {RunState} run */
const wasCommand = (message, { compact, outcome }) => compact || outcome?.status === "ok" || (outcome?.status === "error" && message.text.startsWith("/"));

export class SentMessages {
  /** Another tab may take a command out of the outbox before this one has read its answer. @type {Map<string, Outgoing>} */
  #awaited = new Map();

  /** Returns the messages whose fate is not known yet. @param {string} key */
  awaited(key) {
    for (const message of outbox.value) if (message.key === key && !message.problem) this.#awaited.set(message.id, message);
    return [...this.#awaited.values()];
  }

  /** Reports whether the outbox has changed in a way that the view does not account for. @param {string} key @param {View | undefined} view */
  aheadOf(key, view) {
    const unplaced = !view?.active && outbox.value.some((m) => m.key === key && m.problem && !m.place);
    const delivered = (/** @type {Outgoing} */ m) => m.accepted || !outbox.value.some(({ id }) => id === m.id);
    return this.awaited(key).some((m) => delivered(m) && !view?.inputs[m.id]) || unplaced;
  }

  /** Returns the commands among the messages that the view has the answers to. @param {Outgoing[]} asked @param {View} view @returns {Answered[]} */
  static answered(asked, view) {
    return asked.flatMap((message) => {
      const { id, at, text } = message;
      const run = view.inputs[id];
      return run?.outcome && leftNoEntry(run) && wasCommand(message, run) ? [{ id, at, text, after: view.session.entries, outcome: run.outcome }] : [];
    });
  }

  /** Removes the messages that the view now shows from the outbox, and marks those that failed. @param {Outgoing[]} asked @param {View} view */
  settle(asked, view) {
    for (const message of asked) {
      const run = view.inputs[message.id];
      if (!run) {
        if (message.accepted) remove(message.id); // Its session has been deleted.
      } else if (run.outcome && leftNoEntry(run) && !wasCommand(message, run)) {
        updateMessage(message.id, { accepted: false, problem: run.outcome.error });
      } else if (run.outcome || (run.state !== "waiting" && !run.compact)) {
        remove(message.id);
      } else {
        continue;
      }
      this.#awaited.delete(message.id); // If it is still on its way, the outbox brings it back.
    }
    placeUnsent(view);
  }
}

/** Gives each message that was not sent its place, once the run that it waited for has ended. @param {View} view */
function placeUnsent({ session: { key, sessionId, entries }, active }) {
  for (const { id, place } of outbox.value.filter((m) => m.key === key && m.problem)) {
    if (place?.sessionId && !sessionId) discard(id); // Its session has been deleted.
    else if (!place && !active) updateMessage(id, { place: { sessionId, after: entries } });
  }
}
