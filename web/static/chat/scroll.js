// Keeps a conversation's end in view while it grows, unless the reader has gone up to read.
import { useLayoutEffect, useRef, useState } from "../lib/view.js";

/**
 * @param {number} first The sequence number of the first entry. When earlier entries are added, the visible text stays in place.
 * @param {boolean} fromEnd Whether to begin at the end.
 * @param {() => void} wantEarlier Called when the top comes near.
 */
export function useScroll(first, fromEnd, wantEarlier) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const [away, setAway] = useState(!fromEnd);
  const tracked = useRef({ pinned: fromEnd, top: 0, height: 0, first }).current;

  const pin = (/** @type {boolean} */ pinned) => setAway(!(tracked.pinned = pinned));
  const atEnd = (/** @type {HTMLElement} */ box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  function adjustScroll() {
    const box = frame.current;
    if (!box) return;
    if (tracked.pinned) box.scrollTop = box.scrollHeight;
    tracked.top = box.scrollTop;
    tracked.height = box.scrollHeight;
    if (box.scrollTop < 600) wantEarlier();
  }

  useLayoutEffect(() => {
    const box = frame.current;
    if (box && first < tracked.first) box.scrollTop += box.scrollHeight - tracked.height;
    tracked.first = first;
    if (box && !fromEnd && !tracked.height) box.querySelector(".found")?.scrollIntoView({ block: "center" });
    adjustScroll();
  }, [first]);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(adjustScroll);
    for (const element of [frame.current, frame.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  return {
    away,
    letGo: () => pin(false),
    toEnd() {
      pin(true);
      adjustScroll();
    },
    /** For the element that scrolls, whose one child holds the conversation. */
    props: {
      ref: frame,
      onScroll() {
        const box = frame.current;
        if (!box) return; // a last event can come after the conversation has been left
        // New text also moves the end out of view, so only scrolling up stops following the end.
        if (atEnd(box) || box.scrollTop < tracked.top) pin(atEnd(box));
        tracked.top = box.scrollTop;
        if (box.scrollTop < 600) wantEarlier();
      },
      /** What the reader unfolds must not be pushed out of view. @param {MouseEvent} event */
      onClick(event) {
        if (!(/** @type {Element} */ (event.target).closest("summary"))) return;
        tracked.pinned = false;
        setTimeout(() => frame.current && pin(atEnd(frame.current)), 100);
      },
    },
  };
}
