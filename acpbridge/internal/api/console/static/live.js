// Keeps the page current. It asks the bridge whether anything has changed, and if so gets the page again.

import { load, Outage, Refusal, request } from "./bridge.js";
import { morph } from "./morph.js";
import { announce, banner, main, part, pause, setText } from "./page.js";
import { changePage, handsOff } from "./place.js";
import { setClock, showTimes } from "./times.js";

/** @typedef {{version: string, pageVersion: string, staticVersion: string, waiting: number, now: number}} Status as in live.go */

/** The bridge holds a question for up to 10 s. Silence for longer means that it is lost. */
const answerWithin = { held: 15_000, atOnce: 6000 };
/** The least time from one question to the next. */
const pace = { changing: 300, still: 1000, hidden: 5000 };

let { version = "", pageVersion = "" } = main.dataset;
let waiting = Number(part("waiting").firstElementChild?.textContent);
let refreshed = performance.now();
/** Why the last refresh was refused. */
let refusal = "";
let interruption = new AbortController();

export async function stayCurrent() {
  // A phone that wakes may hold a dead connection, so start afresh.
  const interrupt = () => interruption.abort();
  document.addEventListener("visibilitychange", interrupt);
  addEventListener("online", interrupt);
  addEventListener("pageshow", (event) => event.persisted && interrupt());

  for (let failures = 0; ; ) {
    const inDoubt = failures > 0 || interruption.signal.aborted;
    interruption = new AbortController();
    const { signal } = interruption;
    const [began, known] = [performance.now(), version];
    try {
      await catchUp(!inDoubt && !document.hidden && !main.dataset.every, signal);
      failures = 0;
      banner(refusal);
    } catch (error) {
      // One failure may be a connection that was closed as idle, or this page being left.
      const cause = error instanceof Outage ? error.message : "Lost the bridge.";
      if (!signal.aborted && ++failures > 1) banner(`${cause} Trying again; what you typed is kept.`);
    }
    document.body.classList.toggle("lost", failures > 1);
    const took = performance.now() - began;
    const rest = document.hidden ? pace.hidden : (version === known ? pace.still : pace.changing) - took;
    if (!signal.aborted) await Promise.race([pause(rest), new Promise((resolve) => signal.addEventListener("abort", resolve))]);
  }
}

/**
 * @param {boolean} hold lets the bridge keep its answer until something changes
 * @param {AbortSignal} interrupted
 */
async function catchUp(hold, interrupted) {
  const signal = AbortSignal.any([interrupted, AbortSignal.timeout(hold ? answerWithin.held : answerWithin.atOnce)]);
  const headers = { "Ambassy-Version": hold ? version : "", "Ambassy-Static": document.body.dataset.staticVersion ?? "" };
  const response = await request(main.dataset.live ?? "/live", { signal, headers });
  const status = /** @type {Status} */ (await response.json());
  version = status.version;
  if (status.waiting > waiting) announce(`${status.waiting} waiting for you.`);
  waiting = status.waiting;
  setClock(status.now);
  showWaiting();
  if (document.hidden) return;
  if (status.staticVersion !== document.body.dataset.staticVersion) return location.reload(); // the bridge was upgraded

  const changed = main.dataset.live && status.pageVersion !== pageVersion;
  if (changed || refusal || performance.now() - refreshed >= Number(main.dataset.every ?? Infinity)) {
    const began = performance.now();
    await refresh();
    pageVersion = status.pageVersion;
    await pause(performance.now() - began); // a page that is slow to make takes at most half of the time
  }
}

function showWaiting() {
  const count = part("waiting");
  count.hidden = waiting === 0;
  setText(count.firstElementChild ?? count, String(waiting));
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${main.dataset.title} · Ambassy`;
}

/** Refreshes run one after another, so that an older page never replaces a newer. */
let lastRefresh = Promise.resolve();

/** Gets the page again, and shows what has changed. It fails only if the bridge does not answer. */
export function refresh() {
  lastRefresh = lastRefresh.then(refreshNow, refreshNow);
  return lastRefresh;
}

async function refreshNow() {
  const { search } = location;
  try {
    const page = await load(location.href, { "Ambassy-Cursor": main.dataset.cursor ?? "" });
    const fresh = page.getElementById("main");
    if (fresh?.dataset.template !== main.dataset.template || !fresh) return location.reload();
    await handsOff();
    if (search !== location.search) return; // the reader has typed on, and the next refresh is on its way
    showTimes(fresh);
    for (const name of Object.keys(main.dataset)) delete main.dataset[name];
    Object.assign(main.dataset, fresh.dataset);
    changePage(() => morph(main, fresh));
    showWaiting();
    refusal = "";
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (main.dataset.template !== "error") refusal = `This page is no longer current. ${error.message}`;
  }
  refreshed = performance.now();
  banner(refusal);
}
