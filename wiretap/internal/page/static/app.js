// Joins the feed, the controls and the views.
//
// The page follows the newest task until its reader scrolls, chooses a task or
// starts on its detail. The view is then held: what is shown goes on updating,
// but stays where it is. A pause stops the updates too.

/** @import { Connection } from "./feed.js" */
/** @import { Batch } from "./record.js" */
/** @import { Thread } from "./thread.js" */
import { detailView } from "./detail.js";
import { byId, setText } from "./dom.js";
import { fetchOlder, follow } from "./feed.js";
import { Filter } from "./filter.js";
import { clock, count, weightOf } from "./record.js";
import { groupsOf, threadsView } from "./threads.js";
import { maxWeight, Traffic } from "./traffic.js";

/** How many threads the list shows at first, and how many more at each request. */
const [firstThreads, moreThreads] = [100, 500];

/** @param {string} id */
const $ = (id) => byId(id, HTMLElement);
const [query, problemsOnly] = [byId("filter", HTMLInputElement), byId("problems", HTMLInputElement)];
const [nav, main] = [$("list"), $("main")];

const traffic = new Traffic();
const drawThreads = threadsView($("contexts"), choose);
let filter = new Filter(query.value, problemsOnly.checked);

/** @type {Connection} */
let connection = "connecting";
let [feedRun, restartedAt, loadNote] = ["", 0, ""];
/** @type {{batches: Batch[], weight: number, calls: number} | undefined} What has come during a pause. */
let paused;
/** @type {{key: string | undefined, arrivals: number} | undefined} The thread that is held, and the traffic until then. */
let held;
/** @type {Thread | undefined} */
let selected;
let listed = { threads: /** @type {Thread[]} */ ([]), limit: firstThreads, groups: groupsOf([], "") };
let detail = { key: /** @type {string | undefined} */ (undefined), ...detailView() };
/** Where the last drawing left the panes. Any other place is the reader's doing. */
let scrolled = { nav: 0, main: 0 };

/** @param {boolean} [relist] Whether the list changes even under a reader who has scrolled it. */
function draw(relist = false) {
  noticeScrolling();
  const threads = [traffic.other, ...[...traffic.threads].reverse()].filter((thread) => filter.matches(thread));
  if (relist || nav.scrollTop === 0) listThreads(threads, listed.limit);
  const chosen = held?.key === undefined ? undefined : traffic.threadOf(held.key);
  selected = chosen && filter.matches(chosen) ? chosen : (threads.find((thread) => thread.key) ?? threads[0]);
  if (held) held.key = selected?.key;
  drawThreads(listed.groups, selected, traffic.run);
  drawLeftOut();
  drawDetail();
  drawStatus();
  scrolled = { nav: nav.scrollTop, main: main.scrollTop };
}

/** @type {(threads: Thread[], limit: number) => void} */
function listThreads(threads, limit) {
  listed = { threads, limit, groups: groupsOf(threads.slice(0, limit), traffic.run) };
}

/** @type {(id: string, text: string | false) => void} */
function say(id, text) {
  $(id).hidden = !text;
  setText($(`${id}-text`), text || "");
}

function drawLeftOut() {
  const unlisted = listed.threads.slice(listed.limit);
  const troubled = unlisted.filter((thread) => thread.problems.size > 0).length;
  const problems = troubled > 0 ? `, ${troubled.toLocaleString("en")} with a problem` : "";
  say("unlisted", unlisted.length > 0 && `Not listed: ${count(unlisted.length, "older task")}${problems}.`);
  const missing = traffic.missingCalls > 0 ? count(traffic.missingCalls, "older call") : "the start of a call";
  say("unloaded", traffic.gaps.length > 0 && `Not loaded or searched: ${missing}. ${loadNote}`.trim());
}

function drawDetail() {
  $("empty").hidden = Boolean(selected);
  const anyTraffic = traffic.threads.size + traffic.other.exchanges.length > 0;
  const nothing = filter.terms.length > 0 ? "Nothing matches the filter" : "No problems";
  setText($("empty-title"), anyTraffic ? nothing : "No traffic yet");
  $("empty-help").hidden = anyTraffic;
  if (selected?.key !== detail.key) {
    detail.node.remove();
    detail = { key: selected?.key, ...detailView() };
    if (selected) main.append(detail.node);
    main.scrollTop = 0;
  }
  if (selected) detail.update({ thread: selected, exchanges: filter.exchangesOf(selected), held: Boolean(held), run: traffic.run });
}

function drawStatus() {
  const status = paused ? "paused" : held && connection === "live" ? "held" : connection;
  setText($("status"), status);
  $("status").dataset.status = status;
  $("pause").ariaPressed = String(Boolean(paused));

  const arrivals = traffic.arrivals - (held?.arrivals ?? 0);
  if (paused) say("resume", `Paused${paused.calls > 0 ? ` · ${count(paused.calls, "new call")}` : ""} · Resume`);
  else say("resume", Boolean(held) && `Held${arrivals > 0 ? ` · ${arrivals.toLocaleString("en")} new` : ""} · Follow the newest`);

  const notices = {
    connecting: "",
    offline: "wiretap does not answer. What you see stays, and this page keeps trying.",
    "logged out": "wiretap has restarted. What you see stays. To go on, open its new login link in another tab: it printed one as it started.",
    live: restartedAt > 0 && `wiretap restarted, and this page has followed it since ${clock(restartedAt)}. What came before stays.`,
  };
  say("notice", notices[connection]);
  $("dismiss").hidden = connection !== "live";
}

function hold() {
  held ??= { key: selected?.key, arrivals: traffic.arrivals };
  drawStatus();
}

function noticeScrolling() {
  if (nav.scrollTop !== scrolled.nav || main.scrollTop !== scrolled.main) hold();
}

/** @param {string} key */
function choose(key) {
  held = { key, arrivals: held?.arrivals ?? traffic.arrivals };
  draw();
}

/** Lists afresh from the top, which is no scrolling by the reader. */
function drawFromTop() {
  nav.scrollTop = 0;
  scrolled = { nav: 0, main: main.scrollTop };
  listed.limit = firstThreads;
  draw();
}

function followNewest() {
  held = undefined;
  drawFromTop();
}

/** @param {Batch} batch */
function take(batch) {
  if (feedRun && batch.run !== feedRun) restartedAt = Date.now();
  feedRun = batch.run;
  setText($("target"), `→ ${batch.target}`);
  if (!paused) return traffic.add(batch);
  paused.batches.push(batch);
  paused.weight += weightOf(batch.records);
  paused.calls += batch.records.filter((record) => record.type === "request").length;
  // What a long pause lets go becomes a gap, which can be loaded.
  while (paused.weight > maxWeight) paused.weight -= weightOf(paused.batches.shift()?.records ?? []);
}

function togglePause() {
  for (const batch of paused?.batches ?? []) traffic.add(batch);
  paused = paused ? undefined : { batches: [], weight: 0, calls: 0 };
  draw();
}

async function loadOlder() {
  const gap = traffic.gaps.at(-1);
  if (!gap || $("load").ariaBusy) return;
  $("load").ariaBusy = "true";
  try {
    const { records } = await fetchOlder(gap);
    loadNote = records.length > 0 ? "" : "The log no longer has them. LOG_MAX_BYTES and LOG_MAX_FILES say how much it keeps.";
    traffic.fill(gap, records);
    if (listed.threads.length <= listed.limit) listed.limit += moreThreads;
  } catch (error) {
    loadNote = `Loading failed: ${error instanceof Error ? error.message : error}.`;
  }
  $("load").ariaBusy = null;
  draw(true);
}

for (const control of [query, problemsOnly]) {
  control.addEventListener("input", () => {
    filter = new Filter(query.value, problemsOnly.checked);
    drawFromTop();
  });
}
for (const pane of [nav, main]) pane.addEventListener("scroll", noticeScrolling);
for (const type of ["focusin", "pointerdown", "click"]) main.addEventListener(type, () => selected && hold());
$("pause").addEventListener("click", togglePause);
$("resume").addEventListener("click", () => (paused ? togglePause() : followNewest()));
$("load").addEventListener("click", loadOlder);
$("more").addEventListener("click", () => {
  listThreads(listed.threads, listed.limit + moreThreads);
  draw();
});
$("clear").addEventListener("click", () => {
  traffic.clear();
  [restartedAt, loadNote] = [0, ""];
  followNewest();
});
$("dismiss").addEventListener("click", () => {
  restartedAt = 0;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.target === query) return;
  if (event.key === "Escape") followNewest();
  if (event.key !== "/") return;
  event.preventDefault();
  query.focus();
});

setText($("own-url"), `${location.origin}/`);
await follow(take, (latest) => {
  connection = latest;
  draw();
});
