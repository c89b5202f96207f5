// Changes the page without disturbing its reader: the place, the focus and the selection
// stay, and a tap does not land on a button that has just come under the finger.

import { all, announce, around, main, pause, toast } from "./page.js";

/** A change waits this long after a press has ended, and no longer than the second for a press to end. */
const [afterPress, longestPress] = [150, 3000];
/** A tap that comes sooner after a change was aimed at the page as it was before. */
const reactionTime = 500;
/** A reader this near the end, in pixels, is at the end. */
const nearEnd = 48;
const guarded = "form[method=post] button:not([type=button], [data-confirm])";

let busyUntil = 0;
/** @type {{at: number, boxes: Map<Element, DOMRect>}[]} where the buttons were before each recent change */
let earlier = [];

export function watchPlace() {
  addEventListener("pointerdown", () => busyFor(longestPress), true);
  addEventListener("pointerup", () => busyFor(afterPress), true);
  addEventListener("pointercancel", () => busyFor(afterPress), true);
  addEventListener("click", refuseStrayTap, true);
  // The second half of a double tap on a link must not approve what the link leads to.
  earlier = [{ at: performance.now(), boxes: boxesOf(all(guarded).filter((button) => !button.closest("[data-no-shortcut]"))) }];

  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (follows() && !location.hash && arrival?.type === "navigate") {
    scrollToEnd();
    showFromStart(all("[data-read-whole]"));
  }
}

/** @param {HTMLElement[]} cards must not be met at their buttons, with their start out of sight above */
function showFromStart(cards) {
  const covered = Number.parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
  for (const card of cards) {
    const { top, bottom } = card.getBoundingClientRect();
    if (top < covered && bottom > 0) card.scrollIntoView();
  }
}

/** @param {number} ms */
function busyFor(ms) {
  busyUntil = performance.now() + ms;
}

/** Waits until no finger or mouse button is down. */
export async function handsOff() {
  while (performance.now() < busyUntil) await pause(50);
}

/** @param {MouseEvent} event */
function refuseStrayTap(event) {
  const button = around(event, guarded);
  if (!button) return;
  const { clientX: x, clientY: y } = event;
  const byKey = event.detail === 0;
  const wasThere = (/** @type {DOMRect | undefined} */ box) => box && (byKey || (box.left <= x && x <= box.right && box.top <= y && y <= box.bottom));
  if (earlier.every(({ at, boxes }) => event.timeStamp - at > reactionTime || wasThere(boxes.get(button)))) return;
  event.preventDefault();
  event.stopPropagation();
  toast("The page moved just then, so nothing was done. Look, and press again.");
}

/** @param {Element[]} buttons */
const boxesOf = (buttons) => new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
const follows = () => main.querySelector("[data-follow]") !== null;
const scrollToEnd = () => scrollTo(scrollX, document.documentElement.scrollHeight);

/**
 * @param {() => void} change
 * @param {{follow?: boolean, hold?: Element | null}} [options] whether a reader at the end is taken to the new end, and what else to hold still
 */
export function changePage(change, { follow = follows(), hold = null } = {}) {
  const at = performance.now();
  earlier = [...earlier.filter((old) => at - old.at < reactionTime), { at, boxes: boxesOf(all(guarded)) }];
  const announced = new Set(all("[data-announce]"));
  const restorers = [noteFocus(), noteSelection(), noteScroll(follow, hold)];

  change();
  document.dispatchEvent(new Event("console:updated"));

  for (const restore of restorers) restore();
  const news = all("[data-announce]").filter((element) => !announced.has(element));
  showFromStart(news.filter((element) => element.hasAttribute("data-read-whole")));
  if (news.length > 0) announce(news.map((element) => element.dataset.announce).join(" "));
}

/** An element loses the focus when it moves. If a field has gone, its heir is the one that has its draft. */
function noteFocus() {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement) || !main.contains(focused)) return () => {};
  const draft = focused.closest("form")?.dataset.draft;
  const caret = focused instanceof HTMLTextAreaElement ? /** @type {const} */ ([focused.selectionStart, focused.selectionEnd]) : null;
  return () => {
    if (document.activeElement === focused) return;
    const heir = focused.isConnected
      ? focused
      : all("form[data-draft] textarea").find((field) => caret && field.closest("form")?.dataset.draft === draft);
    (heir ?? main).focus({ preventScroll: true });
    if (caret && heir instanceof HTMLTextAreaElement) heir.setSelectionRange(...caret);
  };
}

function noteSelection() {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return () => {};
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const holds = (/** @type {Node} */ node, /** @type {number} */ offset) =>
    node.isConnected && offset <= (node instanceof CharacterData ? node.length : node.childNodes.length);
  return () => {
    if (anchorNode && focusNode && holds(anchorNode, anchorOffset) && holds(focusNode, focusOffset)) {
      selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  };
}

/**
 * Of several things in view, the one that moves least is held still: another may have left for a different part of the page.
 * @param {boolean} follow
 * @param {Element | null} hold
 */
function noteScroll(follow, hold) {
  const atEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - nearEnd;
  if (follow && atEnd && getSelection()?.isCollapsed !== false) return scrollToEnd;
  if (scrollY === 0 && !hold) return () => {};
  const inView = [0.15, 0.22, 0.3, 0.4, 0.5]
    .flatMap((share) => document.elementFromPoint(innerWidth / 2, innerHeight * share) ?? [])
    .filter((element) => main.contains(element) && (element.childElementCount === 0 || element.clientHeight < innerHeight / 2));
  const marks = (hold ? [hold] : inView).map((element) => ({ element, top: element.getBoundingClientRect().top }));
  return () => {
    const moves = marks.filter(({ element }) => element.isConnected).map(({ element, top }) => element.getBoundingClientRect().top - top);
    const [least] = moves.sort((a, b) => Math.abs(a) - Math.abs(b));
    if (least) scrollBy(0, least);
  };
}
