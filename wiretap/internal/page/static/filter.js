// Finds what a person sees on the page. The bytes behind it are searched only on request.

/** @import { TapRecord } from "./record.js" */
/** @import { Exchange, Thread } from "./thread.js" */
import { labelOf, partsOf, textOf } from "./record.js";

/** @typedef {{raw: boolean, isIn: (text: string) => boolean}} Term */

/** @param {string} text */
const normalize = (text) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_]+/g, " ");

/**
 * A term is a word or a "quoted phrase", either of which may follow raw:.
 * @param {string} query
 * @returns {Term[]}
 */
function termsOf(query) {
  return [...query.matchAll(/(raw:)?(?:["“„]([^"“”]*)["“”]?(?=\s|$)|(\S+))/gi)].map(([, raw, phrase, word]) => {
    const wanted = normalize(phrase ?? word ?? "").trim();
    // A short number is in most ids, so it has to stand alone.
    const number = /^\d{1,6}$/.test(wanted) && new RegExp(`(?<![\\da-z])${wanted}(?![\\da-f])`);
    return { raw: Boolean(raw), isIn: (text) => (number ? number.test(text) : text.includes(wanted)) };
  });
}

/** @type {WeakMap<TapRecord, string>} */
const shownTexts = new WeakMap();

/** @param {TapRecord} record */
function shownText(record) {
  const { type, call, state, outcome, artifacts = [] } = record;
  const heading = type === "request" ? [call] : [state, outcome !== "complete" && outcome, ...artifacts.map((a) => a.name ?? a.id)];
  const text = shownTexts.get(record) ?? joined([labelOf(record), ...heading, textOf(partsOf(record))]);
  shownTexts.set(record, text);
  return text;
}

/** @param {TapRecord} record */
const rawText = ({ headers = [], body }) => joined([...headers.map(({ name, value }) => `${name}: ${value}`), body]);

/**
 * No phrase reaches over the line break between two texts.
 * @param {(string | false | undefined)[]} texts
 */
const joined = (texts) => texts.map((text) => normalize(text || "")).join("\n");

/** A Filter remembers what it has read, so that traffic costs it only the new records. */
export class Filter {
  /** @type {WeakMap<Exchange, {read: number, found: Set<Term>}>} */
  #exchanges = new WeakMap();
  /** @type {WeakMap<Thread, {version: number, matches: boolean}>} */
  #threads = new WeakMap();

  /**
   * @param {string} query
   * @param {boolean} problemsOnly
   */
  constructor(query, problemsOnly) {
    this.terms = termsOf(query);
    this.problemsOnly = problemsOnly;
  }

  /** @param {Thread} thread */
  matches(thread) {
    if (this.problemsOnly && thread.problems.size === 0) return false;
    if (this.terms.length === 0) return thread.exchanges.length > 0;
    const known = this.#threads.get(thread);
    if (known?.version === thread.version) return known.matches;
    const matches = thread.key ? this.#hasEveryTerm(thread) : this.exchangesOf(thread).length > 0;
    this.#threads.set(thread, { version: thread.version, matches });
    return matches;
  }

  /**
   * The other calls have nothing to do with each other, so each must match by itself.
   * @param {Thread} thread
   */
  exchangesOf(thread) {
    const all = this.problemsOnly ? thread.exchanges.filter((exchange) => thread.problems.has(exchange)) : thread.exchanges;
    return thread.key || this.terms.length === 0 ? all : all.filter((exchange) => this.#found(exchange).size === this.terms.length);
  }

  /** @param {Thread} thread */
  #hasEveryTerm(thread) {
    const artifacts = [...thread.artifacts.values()].map((artifact) => textOf(artifact.parts)); // a word may span chunks
    const own = joined([thread.taskId, thread.contextId, thread.state, ...artifacts]);
    return this.terms.every((term) => term.isIn(own) || thread.exchanges.some((exchange) => this.#found(exchange).has(term)));
  }

  /** @param {Exchange} exchange */
  #found(exchange) {
    const known = this.#exchanges.get(exchange) ?? { read: 0, found: new Set() };
    for (const record of exchange.records.slice(known.read)) {
      for (const term of this.terms) {
        if (!known.found.has(term) && term.isIn(term.raw ? rawText(record) : shownText(record))) known.found.add(term);
      }
    }
    known.read = exchange.records.length;
    this.#exchanges.set(exchange, known);
    return known.found;
  }
}
