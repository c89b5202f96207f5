// What the tap sends (package trace has the original), and the words for it.

/** @typedef {{kind: "text" | "thought" | "data" | "file" | "cut", text: string}} Part */

/**
 * @typedef {object} TapRecord
 * @property {string} run Of the tap. Numbers and exchanges start afresh in each.
 * @property {number} number
 * @property {"request" | "response" | "frame" | "end" | "fault" | "notice"} type
 * @property {number} exchange
 * @property {string} ts
 * @property {number} elapsedNs
 * @property {string} [call]
 * @property {string} [taskId]
 * @property {string} [contextId]
 * @property {string} [method]
 * @property {string} [url]
 * @property {string} [version]
 * @property {boolean} [sends]
 * @property {number} [status]
 * @property {boolean} [stream]
 * @property {{name: string, value: string}[]} [headers]
 * @property {string} [kind]
 * @property {string} [state]
 * @property {string} [text]
 * @property {Part[]} [parts]
 * @property {boolean} [append]
 * @property {boolean} [lastChunk]
 * @property {{id: string, name?: string, parts: Part[]}[]} [artifacts]
 * @property {string} [body]
 * @property {number} [size]
 * @property {boolean} [truncated]
 * @property {number} [frames]
 * @property {string} [outcome]
 * @property {string} [cause]
 * @property {string} [fault]
 */

/** @typedef {{run: string, target: string, records: TapRecord[]}} Batch */

/** @param {string} [state] */
export const hasFailed = (state) => state === "FAILED" || state === "REJECTED";

/** @param {string} [state] */
export const hasEnded = (state) => hasFailed(state) || state === "COMPLETED" || state === "CANCELED";

/**
 * A client that hangs up breaks nothing: its task goes on.
 * @param {TapRecord} record
 */
export function breaksExchange({ type, kind, status = 0, outcome = "complete" }) {
  return type === "fault" || kind === "error" || status >= 400 || !["complete", "client_left"].includes(outcome);
}

/** @param {TapRecord} record */
export function labelOf(record) {
  switch (record.type) {
    case "request":
      return `${record.method} ${record.url}`;
    case "response":
      return [record.status ?? "no response", record.stream ? "stream" : record.kind].join(" ").trim();
    case "end":
      return `end of stream, ${count(record.frames ?? 0, "frame")}`;
    case "frame":
      return [record.kind ?? "frame", record.append && "append", record.lastChunk && "last"].filter(Boolean).join(" ");
    default:
      return record.fault ?? record.type;
  }
}

/**
 * All that a record says. Its `text` is a summary, which ends in … if it is short of that.
 * @param {TapRecord} record
 * @returns {Part[]}
 */
export function partsOf({ kind, text, parts, artifacts, body, cause }) {
  /** @type {(text?: string) => Part[]} */
  const plain = (text) => (text ? [{ kind: "text", text }] : []);
  const shortened = text?.endsWith("…");
  if (kind === "error" && !shortened) return [...plain(text), ...plain(cause)];
  const said = parts ?? artifacts?.flatMap((artifact) => artifact.parts) ?? plain((shortened && body) || text);
  return [...said, ...plain(cause)];
}

/** @param {Part[]} parts */
export const textOf = (parts) => parts.map((part) => part.text).join("\n");

/**
 * About how much of the page's memory the records take.
 * @param {TapRecord[]} records
 */
export const weightOf = (records) => records.reduce((sum, record) => sum + 500 + 2 * (record.body?.length ?? 0), 0);

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

const timeOfDay = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

/** @param {string | number} time */
export const clock = (time) => timeOfDay.format(new Date(time));

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 && ms % 1 ? 1 : 0)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}
