// Captured text only ever becomes a text node. Elements are kept between
// updates, so that focus, selection and open rows survive.

import { count } from "./record.js";

/**
 * @template T
 * @typedef {{node: HTMLElement, update?: (item: T) => void}} View
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const node = document.getElementById(id);
  if (!(node instanceof type)) throw new Error(`the page has no #${id}`);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(Node | string | false | undefined)[]} children
 */
export function el(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * An element for a stranger's words, which may run from right to left.
 * @param {keyof HTMLElementTagNameMap} tag
 */
export const words = (tag, className = "", text = "") => Object.assign(el(tag, className, text), { dir: "auto" });

/** @type {(className: string, text: string, onclick: () => void) => HTMLButtonElement} */
export const button = (className, text, onclick) => Object.assign(el("button", className, text), { type: "button", onclick });

/**
 * Text that has only grown is added to, which keeps a selection in it.
 * @param {HTMLElement} node
 * @param {string} text
 */
export function setText(node, text) {
  const old = node.firstChild;
  if (!(old instanceof Text && text.startsWith(old.data))) node.textContent = text;
  else if (text.length > old.length) old.appendData(text.slice(old.length));
}

/**
 * Returns the function that makes the parent's children stand for some items, in order.
 * @template T
 * @param {HTMLElement} parent
 * @param {(item: T) => string | number} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {(items: T[]) => void}
 */
export function list(parent, keyOf, create) {
  /** @type {Map<string | number, View<T>>} */
  const views = new Map();
  return (items) => {
    const wanted = new Set(items.map(keyOf));
    for (const [key, view] of views) {
      if (!wanted.has(key) && views.delete(key)) view.node.remove();
    }
    let next = parent.firstElementChild;
    for (const item of items) {
      const view = views.get(keyOf(item)) ?? create(item);
      views.set(keyOf(item), view);
      if (view.node === next) next = next.nextElementSibling;
      else parent.insertBefore(view.node, next);
      view.update?.(item);
    }
  };
}

/**
 * A list of any length that draws only its first and last items, with buttons
 * for the rest. While the view is held, what it shows does not slide.
 * @template T
 * @param {{first: number, last: number, noun: string}} size
 * @param {(item: T) => string | number} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {{node: HTMLElement, update: (items: T[], held: boolean) => void}}
 */
export function longList({ first, last, noun }, keyOf, create) {
  const step = 10 * last;
  const [head, body] = [el("div"), el("div")];
  const [drawHead, drawBody] = [list(head, keyOf, create), list(body, keyOf, create)];
  /** @type {T[]} */
  let items = [];
  let [start, end] = [-1, 0];
  const earlier = button("more", "", () => draw(Math.max(start - step, first), end));
  const later = button("more", "", () => draw(start, end + step));

  /** @type {(from: number, to: number) => void} */
  function draw(from, to) {
    [start, end] = [from, to];
    drawHead(items.slice(0, first));
    drawBody(items.slice(start, end));
    offer(earlier, start - first, `earlier ${noun}`);
    offer(later, items.length - end, `later ${noun}`);
  }

  /** @type {(button: HTMLElement, hidden: number, noun: string) => void} */
  function offer(button, hidden, noun) {
    button.hidden = hidden <= 0;
    if (hidden > 0) setText(button, `Show ${hidden > step ? `${step} of ` : ""}${count(hidden, noun)}`);
  }

  return {
    node: el("div", "", head, earlier, body, later),
    update(all, held) {
      items = all;
      const from = Math.max(items.length - last, first);
      if (held && start >= 0 && start <= items.length) draw(start, end);
      else draw(from, from + 2 * last);
    },
  };
}

const tones = new Map([
  ["COMPLETED", "good"],
  ["ANSWERED", "good"],
  ["FAILED", "bad"],
  ["REJECTED", "bad"],
  ["SEND_FAILED", "bad"],
  ["ERROR", "bad"],
  ["INPUT_REQUIRED", "wait"],
  ["AUTH_REQUIRED", "wait"],
  ["WORKING", "busy"],
  ["WAITING", "busy"],
]);

/** @param {string} text */
export const chip = (text, tone = tones.get(text) ?? "") => words("span", `chip ${tone}`, text);

/** @typedef {[text: string, tone?: string]} Fact */
/** @typedef {(Fact | false | "" | undefined)[]} Facts */

/** @returns {{node: HTMLElement, update: (facts: Facts) => void}} */
export function factsView() {
  const node = el("span", "facts");
  const draw = list(node, String, (/** @type {Fact} */ [text, tone]) => ({ node: chip(text, tone) }));
  return { node, update: (facts) => draw(facts.filter((fact) => Array.isArray(fact))) };
}
