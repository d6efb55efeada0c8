// Keeps a conversation's end in view while it grows, unless the reader has gone up to read, and loads more as either
// edge comes near.
import { useLayoutEffect, useMemo, useState } from "../lib/view.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

/** Scrolling down to within this many pixels of the end follows it again. */
const nearEnd = 40;
/** More entries are asked for this many pixels before they are needed. */
const loadAhead = 1500;

class Scroller {
  /** Where this class last left the scroll position. Any other position is the reader's doing. */
  #top = 0;
  /** The first and the last entry, with their offsets. One of them outlasts a change at either edge. @type {[HTMLElement, number][]} */
  #anchors = [];
  /** What the reader has just unfolded. @type {HTMLDetailsElement | undefined} */
  #unfolded;

  /**
   * @param {HTMLElement} frame The element that scrolls. Its children are the conversation and the prop.
   * @param {Conversation} conversation @param {(following: boolean) => void} onFollow
   */
  constructor(frame, conversation, onFollow) {
    this.frame = frame;
    this.conversation = conversation;
    this.onFollow = onFollow;
    /**
     * An invisible element as tall as the frame, which stays in the frame while the end is followed. Without it, content
     * that shrinks and grows again would make the browser scroll up, just as a reader does.
     */
    this.prop = /** @type {HTMLElement} */ (frame.lastElementChild);
    const found = frame.querySelector(".found");
    found?.scrollIntoView({ block: "center" });
    this.#top = frame.scrollTop;
    this.following = !found && !conversation.ceiling;
    onFollow(this.following);
  }

  /** Listens until the returned function is called. */
  start() {
    const observer = new ResizeObserver(() => this.#resized());
    for (const element of [this.frame, this.frame.children[0]]) observer.observe(element);
    this.frame.onscroll = () => {
      this.#noticeReader();
      this.#moved();
    };
    this.frame.onclick = ({ target }) => {
      const details = /** @type {Element} */ (target).closest("summary")?.closest("details");
      this.#unfolded = details && !details.open ? details : undefined;
    };
    this.#resized();
    return () => {
      observer.disconnect();
      this.frame.onscroll = null;
    };
  }

  toEnd() {
    this.#top = this.frame.scrollTop;
    this.#follow(true);
    this.#resized();
  }

  /** Keeps the visible text in place after entries were added or dropped above it. */
  keepPlace() {
    const top = this.#within(1) ? this.#top : this.frame.scrollTop; // If less is left than was scrolled past, the browser has moved up.
    const anchor = this.#anchors.find(([element]) => element.isConnected);
    if (anchor) this.frame.scrollTop = top + anchor[0].offsetTop - anchor[1];
    this.#top = this.frame.scrollTop;
    this.#resized();
  }

  /** @param {boolean} following */
  #follow(following) {
    this.onFollow((this.following = following));
  }

  /** @param {number} pixels */
  #within(pixels) {
    return this.frame.scrollHeight - this.frame.scrollTop - this.frame.clientHeight < pixels;
  }

  #noticeReader() {
    const moved = this.frame.scrollTop - this.#top;
    if (moved <= -1 && !this.#within(1)) this.#follow(false); // Safari also moves up when it bounces back from the end.
    else if (moved >= 1 && this.#within(nearEnd) && !this.conversation.ceiling) this.#follow(true);
  }

  #resized() {
    this.#noticeReader();
    this.prop.style.top = "0";
    if (this.following) this.frame.scrollTop = this.frame.scrollHeight;
    else if (this.#within(1) && !this.conversation.ceiling) this.#follow(true);
    this.#keepUnfoldedInView();
    const steps = [.../** @type {NodeListOf<HTMLElement>} */ (this.frame.querySelectorAll(":scope > * > [data-seq]"))];
    this.#anchors = [...steps.slice(0, 1), ...steps.slice(-1)].map((step) => [step, step.offsetTop]);
    this.#moved();
  }

  /** Stops following only if what was unfolded is too tall to be seen together with the end. */
  #keepUnfoldedInView() {
    const details = this.#unfolded;
    if (!details || details.childElementCount < 2) return; // Its content is drawn a moment after the click.
    this.#unfolded = undefined;
    if (!this.following || details.getBoundingClientRect().top >= this.frame.getBoundingClientRect().top) return;
    details.scrollIntoView({ block: "start" });
    this.#follow(false);
  }

  #moved() {
    this.#top = this.frame.scrollTop;
    if (this.#top < loadAhead) this.conversation.earlier();
    else if (this.#within(loadAhead)) this.conversation.later();
    if (this.following) this.prop.style.top = `${Math.floor(this.#top)}px`;
  }
}

/** @param {Conversation} conversation */
export function useScroll(conversation) {
  const [following, setFollowing] = useState(true);
  const own = useMemo(() => /** @type {{current: HTMLElement | null, scroller?: Scroller}} */ ({ current: null }), []);
  useLayoutEffect(() => own.scroller?.keepPlace(), [conversation.first]);
  useLayoutEffect(() => {
    if (!own.current) return;
    own.scroller = new Scroller(own.current, conversation, setFollowing);
    return own.scroller.start();
  }, []);
  return { frame: own, following, toEnd: () => own.scroller?.toEnd() };
}
