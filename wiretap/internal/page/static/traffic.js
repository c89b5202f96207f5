// All that the page has been sent, sorted into threads. A new record costs the
// same however many came before it. Nothing here touches the page.

/** @import { Batch, TapRecord } from "./record.js" */
import { hasEnded, weightOf } from "./record.js";
import { Exchange, Thread } from "./thread.js";

/**
 * One life of the tap. Of its `calls`, the first `cleared` were put away on purpose, and `loaded` of the rest are here.
 * @typedef {{order: number, last: number, calls: number, cleared: number, loaded: number}} Run
 */

/** @typedef {{run: string, after: number, before: number}} Gap The records between two numbers are not here. */

/** Beyond this weight the page lets its oldest records go. */
export const maxWeight = 256 * 2 ** 20;

export class Traffic {
  /** @type {Map<string, Run>} */
  runs = new Map();
  /** The latest run. */
  run = "";
  /** @type {Gap[]} Oldest first. */
  gaps = [];
  /** @type {Set<Thread>} The one that last began or was sent a message comes last. */
  threads = new Set();
  other = new Thread("");
  /** How often a thread has gone to the end of `threads`. */
  arrivals = 0;

  /** @type {TapRecord[]} */
  #records = [];
  #weight = 0;
  /** @type {Map<string, {exchange: Exchange, thread: Thread}>} */
  #places = new Map();
  /** @type {Map<string, Thread>} */
  #tasks = new Map();

  constructor(limit = maxWeight) {
    this.limit = limit;
  }

  /** How many calls lie in the gaps. */
  get missingCalls() {
    return [...this.runs.values()].reduce((sum, run) => sum + run.calls - run.cleared - run.loaded, 0);
  }

  /** @param {string} exchangeKey "" stands for the other calls. */
  threadOf(exchangeKey) {
    return exchangeKey ? this.#places.get(exchangeKey)?.thread : this.other;
  }

  /** @param {Batch} batch The records that follow those so far. */
  add({ run: name, records }) {
    const run = this.runs.get(name) ?? { order: this.runs.size, last: 0, calls: 0, cleared: 0, loaded: 0 };
    this.runs.set(name, run);
    this.run = name;
    for (const record of records) {
      if (record.number > run.last + 1) this.gaps.push({ run: name, after: run.last, before: record.number });
      run.last = record.number;
      run.calls = Math.max(run.calls, record.exchange);
      this.#records.push(record);
      this.#place(record);
    }
    this.#weight += weightOf(records);
    if (this.#weight > this.limit) this.#dropOldest();
  }

  /**
   * @param {Gap} gap
   * @param {TapRecord[]} records Those at its end.
   */
  fill(gap, records) {
    if (!this.gaps.includes(gap) || records.at(-1)?.number !== gap.before - 1) return; // it changed while they were fetched
    gap.before -= records.length;
    this.gaps = this.gaps.filter(({ after, before }) => before > after + 1);
    this.#rebuild(this.#records.concat(records).sort((a, b) => this.#order(a) - this.#order(b) || a.number - b.number));
  }

  clear() {
    for (const run of this.runs.values()) run.cleared = run.calls;
    this.gaps = [];
    this.#rebuild([]);
  }

  /** @param {{run: string}} item */
  #order({ run }) {
    return this.runs.get(run)?.order ?? 0;
  }

  /** A quarter goes at once, so that rebuilding is rare. */
  #dropOldest() {
    const kept = [];
    let last = this.gaps[0];
    for (const record of this.#records) {
      if (this.#weight <= 0.75 * this.limit) {
        kept.push(record);
        continue;
      }
      this.#weight -= weightOf([record]);
      if (last?.run === record.run && last.before === record.number) last.before++;
      else {
        last = { run: record.run, after: record.number - 1, before: record.number + 1 };
        this.gaps.push(last);
      }
    }
    this.gaps.sort((a, b) => this.#order(a) - this.#order(b) || a.after - b.after);
    this.#rebuild(kept);
  }

  /** @param {TapRecord[]} records */
  #rebuild(records) {
    const { arrivals } = this;
    this.#records = records;
    this.#weight = weightOf(records);
    this.other = new Thread("");
    for (const collection of [this.threads, this.#places, this.#tasks]) collection.clear();
    for (const run of this.runs.values()) run.loaded = 0;
    for (const record of records) this.#place(record);
    this.arrivals = arrivals;
  }

  /** @param {TapRecord} record */
  #place(record) {
    const place = this.#places.get(Exchange.keyOf(record)) ?? this.#begin(record);
    const { exchange, thread } = place;
    if (record.taskId && !thread.taskId) {
      const task = this.#knownTask(record.taskId, exchange) ?? (thread.key ? thread : new Thread(exchange.key));
      this.#tasks.set(record.taskId, Object.assign(task, { taskId: record.taskId }));
      if (task !== thread) {
        this.#leave(thread, exchange);
        place.thread = this.#join(task, exchange);
      }
    }
    exchange.add(record);
    place.thread.add(record, exchange);
  }

  /**
   * A send has a thread of its own until its task is known. So has a POST that could not be read, which may be one.
   * @param {TapRecord} record
   */
  #begin(record) {
    const exchange = new Exchange(record);
    const alone = record.taskId || record.sends || (record.method === "POST" && !record.call);
    const thread = this.#tasks.get(record.taskId ?? "") ?? (alone ? new Thread(exchange.key) : this.other);
    const place = { exchange, thread: this.#join(thread, exchange) };
    this.#places.set(exchange.key, place);
    const run = this.runs.get(record.run);
    if (run && record.exchange > run.cleared) run.loaded++;
    return place;
  }

  /**
   * An agent that was restarted with the tap may give an ended task's id to a new one.
   * @type {(id: string, exchange: Exchange) => Thread | undefined}
   */
  #knownTask(id, { request }) {
    const task = this.#tasks.get(id);
    return task && request?.sends && !request.taskId && task.run !== request.run && hasEnded(task.state) ? undefined : task;
  }

  /** @type {(thread: Thread, exchange: Exchange) => Thread} */
  #join(thread, exchange) {
    if (thread.exchanges.push(exchange) === 1 || exchange.request?.sends || !thread.key) {
      Object.assign(thread, { run: exchange.first.run, ts: exchange.first.ts });
      if (thread.key) {
        this.threads.delete(thread);
        this.threads.add(thread);
        this.arrivals++;
      }
    }
    for (const record of exchange.records) thread.add(record, exchange);
    return thread;
  }

  /** @type {(thread: Thread, exchange: Exchange) => void} */
  #leave(thread, exchange) {
    thread.exchanges.splice(thread.exchanges.lastIndexOf(exchange), 1);
    thread.problems.delete(exchange);
    thread.version++;
    if (this.threads.delete(thread)) this.arrivals--;
  }
}
