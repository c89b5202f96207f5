// An exchange and a task, each built up one record at a time. Nothing here touches the page.

/** @import { Part, TapRecord } from "./record.js" */
import { breaksExchange, hasEnded, hasFailed, partsOf, textOf } from "./record.js";

/** @typedef {{id: string, name?: string, parts: Part[], length: number, partial: boolean, updated: number}} Artifact */
/** @typedef {{key: number, from: "Client" | "Agent" | "Error", parts: Part[], ts: string, state?: string}} Message */

const maxTitle = 80;

/** One request and its response. */
export class Exchange {
  /** @type {TapRecord[]} */
  records = [];
  /** @type {Map<string, Artifact>} As this exchange alone tells them: two subscribers are both sent every chunk. */
  artifacts = new Map();
  /** @type {TapRecord | undefined} */
  ending;
  broken = false;
  answered = false;

  /** @param {TapRecord} first */
  constructor(first) {
    this.key = Exchange.keyOf(first);
    this.first = first;
    this.request = first.type === "request" ? first : undefined;
  }

  /** @param {TapRecord} record */
  static keyOf(record) {
    return `${record.run} ${record.exchange}`;
  }

  /** @param {TapRecord} record */
  add(record) {
    this.records.push(record);
    if (record.outcome) this.ending = record;
    this.answered ||= record.kind === "message";
    this.broken ||= breaksExchange(record) || this.#isNoAnswer(record);
    for (const { id, name, parts } of record.artifacts ?? []) {
      const before = record.append ? this.artifacts.get(id) : undefined;
      const artifact = before ?? { id, parts: [], length: 0, partial: Boolean(record.append), updated: 0 };
      this.artifacts.set(id, Object.assign(artifact, { name: name ?? artifact.name, updated: Date.parse(record.ts) }));
      artifact.partial ||= Boolean(record.truncated) && (parts.length === 0 || parts.at(-1)?.kind === "cut");
      for (const part of parts) {
        const last = artifact.parts.at(-1);
        if (last?.kind === part.kind && (part.kind === "text" || part.kind === "thought")) last.text += part.text;
        else artifact.parts.push({ ...part });
        artifact.length += part.text.length;
      }
    }
  }

  /**
   * A send was answered in good order with something that is not A2A, such as a proxy's page.
   * @param {TapRecord} record
   */
  #isNoAnswer({ type, outcome, kind, status = 0, truncated, headers = [] }) {
    const read = !truncated && !headers.some((header) => header.name === "Content-Encoding");
    return Boolean(this.request?.sends) && type === "response" && outcome === "complete" && status < 300 && !kind && read;
  }
}

/** The calls of one task, or a send that has no task, or all the other calls. */
export class Thread {
  /** @type {Exchange[]} */
  exchanges = [];
  /** @type {Set<Exchange>} Those that broke, and the one that first told of the task's failure. */
  problems = new Set();
  /** @type {{state: string, afterMs: number}[]} */
  timeline = [];
  /** @type {Message[]} */
  messages = [];
  /** @type {Map<string, Artifact>} The best version of each. */
  artifacts = new Map();
  taskId = "";
  contextId = "";
  /** The run and the time at which it began or was last sent a message. */
  run = "";
  ts = "";
  /** Rises at each change. */
  version = 0;
  /** The task was cut at the capture limit, and may have artifacts beyond it. */
  cut = false;
  #prompt = "";
  #lastSaid = "";

  /** @param {string} key "" for the other calls, else that of the first exchange. */
  constructor(key) {
    this.key = key;
  }

  get title() {
    if (!this.key) return "Cards, lists and other calls";
    const first = this.exchanges[0]?.first;
    return this.#prompt || (this.taskId ? `Task ${this.taskId}` : (first?.call ?? `${first?.method} ${first?.url}`));
  }

  /** The task's state. Where the agent has named none, that of the first call. */
  get state() {
    const [first] = this.exchanges;
    if (!this.key || !first) return "";
    const known = this.timeline.at(-1)?.state;
    if (known) return known;
    if (first.answered) return "ANSWERED";
    if (first.broken) return first.request?.sends ? "SEND_FAILED" : "ERROR";
    if (!first.ending) return "WAITING";
    return first.ending.outcome === "client_left" ? "CLIENT_LEFT" : "NO_STATE";
  }

  /**
   * @param {TapRecord} record
   * @param {Exchange} exchange Which has the record already.
   */
  add(record, exchange) {
    this.version++;
    if (exchange.broken) this.problems.add(exchange);
    if (!this.key) return;
    this.contextId ||= record.contextId ?? "";
    this.cut ||= record.kind === "task" && Boolean(record.truncated);
    this.#addMessage(record, exchange);
    this.#addState(record, exchange);
    for (const { id } of record.artifacts ?? []) {
      const [artifact, rival] = [exchange.artifacts.get(id), this.artifacts.get(id)];
      if (artifact && (!rival || isBetter(artifact, rival))) this.artifacts.set(id, artifact);
    }
  }

  /**
   * The timeline stops at the ending, as a slower subscriber may still be told of earlier states.
   * @param {TapRecord} record
   * @param {Exchange} exchange
   */
  #addState({ state, ts }, exchange) {
    const last = this.timeline.at(-1)?.state;
    if (!state || state === last || hasEnded(last)) return;
    this.timeline.push({ state, afterMs: Math.max(Date.parse(ts) - Date.parse(this.exchanges[0]?.first.ts ?? ts), 0) });
    if (hasFailed(state)) this.problems.add(exchange);
  }

  /**
   * @param {TapRecord} record
   * @param {Exchange} exchange
   */
  #addMessage(record, exchange) {
    const { type, kind, state, parts, ts } = record;
    const [key, last, sends] = [this.messages.length, this.messages.at(-1), exchange.request?.sends];
    if (type === "request") {
      if (parts) this.messages.push({ key, from: "Client", parts, ts });
      this.#prompt ||= headline(record.text ?? "");
    } else if (sends && exchange.broken && (kind === "error" || (record === exchange.ending && (!state || record.cause)))) {
      const said = partsOf(record);
      if (said.length > 0) this.messages.push({ key, from: "Error", parts: said, ts });
    } else if (parts && kind !== "error") {
      // Each subscriber and each read is told the same status, and a reply's stream opens with the old one.
      const text = textOf(parts);
      const isNews = sends && last?.from !== "Agent" && (kind !== "task" || type === "response");
      if (kind !== "message" && text === this.#lastSaid && !isNews) return;
      if (state && !hasEnded(state) && hasEnded(this.timeline.at(-1)?.state)) return;
      this.#lastSaid = text;
      // Of the reports of progress, only the latest is kept here. The exchanges have them all.
      const at = last?.state === "WORKING" && state ? last.key : key;
      this.messages[at] = { key: at, from: "Agent", parts, ts, state };
    }
  }
}

/** @type {(a: Artifact, b: Artifact) => boolean} */
const isBetter = (a, b) => (a.partial || b.partial ? a.length >= b.length : a.updated >= b.updated);

/** @param {string} text */
function headline(text) {
  const [line = "", ...rest] = text.trim().split(/[\r\n]+/);
  const characters = [...line];
  if (characters.length > maxTitle) return `${characters.slice(0, maxTitle).join("").trimEnd()}…`;
  return rest.length > 0 ? `${line} …` : line;
}
