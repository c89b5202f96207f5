// The parts of the layout, and the ways to tell the reader something.

const toastFor = 4000;

/** @param {string} id of an element that the page always has */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export const main = part("main");

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export const all = (selector, root = main) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * The nearest match around an event's target.
 * @param {Event} event
 * @param {string} selector
 */
export const around = (event, selector) =>
  /** @type {HTMLElement | null} */ (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Sets a text only if it differs, since a screen reader reads a live region out at each change.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} text says why the page may be out of date, or is empty */
export const banner = (text) => setText(part("banner"), text);

/** @param {string} text is only for screen readers */
export const announce = (text) => setText(part("announcer"), text);

let toastTimer = 0;

/** @param {string} text is shown for as long as it takes to read */
export function toast(text) {
  part("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(part("toast"), ""), toastFor + 60 * text.length);
}
