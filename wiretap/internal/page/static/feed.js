// Fetches records from the tap.

/** @import { Batch, TapRecord } from "./record.js" */
/** @import { Gap } from "./traffic.js" */

/** @typedef {"connecting" | "live" | "offline" | "logged out"} Connection */

const pollGapMs = 100;
const retryMs = 1000;
/** The tap answers a poll within 25 seconds. */
const timeoutMs = 60_000;

class LoggedOut extends Error {}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean>} query
 * @returns {Promise<Batch>}
 */
async function get(path, query) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await fetch(`${path}?${search}`, { signal: AbortSignal.timeout(timeoutMs) });
  if (response.status === 401) throw new LoggedOut("this page is logged out");
  if (!response.ok) throw new Error((await response.text()).trim());
  /** @type {{run: string, target: string, records?: TapRecord[]}} */
  const { run, target, records = [] } = await response.json();
  for (const record of records) record.run = run;
  return { run, target, records };
}

/** @param {Gap} gap */
export const fetchOlder = (gap) => get("older", gap);

/**
 * Polls for as long as the page is open. A restarted tap has a new login, and
 * polling goes on then too, since another tab may open the link.
 * @param {(batch: Batch) => void} take Is called for each run, and for its records in order.
 * @param {(connection: Connection) => void} report Is called after each poll.
 */
export async function follow(take, report) {
  let [run, after, wait] = ["", 0, false];
  for (;;) {
    /** @type {Batch | Connection} */
    const news = await get("records", { run, after, wait }).catch((error) => (error instanceof LoggedOut ? "logged out" : "offline"));
    wait = typeof news !== "string";
    if (typeof news !== "string" && (news.run !== run || news.records.length > 0)) {
      if (run && news.run !== run) {
        // What passed between the last poll and the stop is only in the log.
        const rest = await fetchOlder({ run, after, before: 0 }).catch(() => undefined);
        if (rest) take(rest);
      }
      take(news);
      [run, after] = [news.run, news.records.at(-1)?.number ?? 0];
    }
    report(typeof news === "string" ? news : "live");
    await new Promise((resolve) => setTimeout(resolve, wait ? pollGapMs : retryMs));
  }
}
