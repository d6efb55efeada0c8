// Keeps a conversation's end in view while it grows, unless the reader has gone up to read.
import { useLayoutEffect, useRef, useState } from "../lib/view.js";

/**
 * @param {number} first The place of the first entry. When it falls, what is being read stays where it is.
 * @param {boolean} fromEnd Whether to begin at the end.
 * @param {() => void} wantEarlier Called when the top comes near.
 */
export function useScroll(first, fromEnd, wantEarlier) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const [away, setAway] = useState(!fromEnd);
  const memory = useRef({ pinned: fromEnd, top: 0, height: 0, first }).current;

  const pin = (/** @type {boolean} */ pinned) => setAway(!(memory.pinned = pinned));
  const atEnd = (/** @type {HTMLElement} */ box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  function settle() {
    const box = frame.current;
    if (!box) return;
    if (memory.pinned) box.scrollTop = box.scrollHeight;
    memory.top = box.scrollTop;
    memory.height = box.scrollHeight;
    if (box.scrollTop < 600) wantEarlier();
  }

  useLayoutEffect(() => {
    const box = frame.current;
    if (box && first < memory.first) box.scrollTop += box.scrollHeight - memory.height;
    memory.first = first;
    if (box && !fromEnd && !memory.height) box.querySelector(".found")?.scrollIntoView({ block: "center" });
    settle();
  }, [first]);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(settle);
    for (const element of [frame.current, frame.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  return {
    away,
    letGo: () => pin(false),
    toEnd() {
      pin(true);
      settle();
    },
    /** For the element that scrolls, whose one child holds the conversation. */
    props: {
      ref: frame,
      onScroll() {
        const box = frame.current;
        if (!box) return; // a last event can come after the conversation has been left
        // The end also moves off when text is added, so only a move upwards lets go of it.
        if (atEnd(box) || box.scrollTop < memory.top) pin(atEnd(box));
        memory.top = box.scrollTop;
        if (box.scrollTop < 600) wantEarlier();
      },
      /** What the reader unfolds must not be pushed out of view. @param {MouseEvent} event */
      onClick(event) {
        if (!(/** @type {Element} */ (event.target).closest("summary"))) return;
        memory.pinned = false;
        setTimeout(() => frame.current && pin(atEnd(frame.current)), 100);
      },
    },
  };
}
