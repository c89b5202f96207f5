// Fetches records and handles the controls.

import { matches, threadsOf } from "./model.js";
import { $, drawDetail, drawList, setText } from "./view.js";

const pollGapMs = 100;
const retryMs = 1000;

const state = {
  run: "",
  last: 0,
  records: [], // no more than the tap itself keeps
  frozen: null, // what is shown while paused
  chosen: null, // a thread's key; until there is one, the newest task is shown
  connection: "connecting",
};

function draw() {
  const all = threadsOf(state.frozen ?? state.records);
  const threads = all.filter((thread) => matches(thread, $("filter").value) && (!$("faults").checked || thread.problems > 0));
  const selected = threads.find((thread) => thread.key === state.chosen) ?? threads.findLast((thread) => thread.taskId) ?? threads.at(-1);
  drawList(threads, selected, choose);
  drawDetail(selected);
  setText($("empty-title"), all.length > 0 ? "Nothing matches the filter" : "No traffic yet");
  $("pause").setAttribute("aria-pressed", Boolean(state.frozen));
  const status = state.frozen ? "paused" : state.connection;
  setText($("status"), status);
  $("status").className = `chip ${{ live: "good", paused: "wait", offline: "bad" }[status] ?? ""}`;
}

function choose(key) {
  state.chosen = key;
  draw();
}

function take(batch) {
  if (batch.run !== state.run) {
    // A restarted tap numbers its records afresh, so nothing drawn may be reused.
    Object.assign(state, { run: batch.run, records: [], frozen: null });
    $("exchanges").replaceChildren();
    $("timeline").replaceChildren();
  }
  state.last = batch.last;
  state.records = state.records.filter((record) => record.number > batch.dropped).concat(batch.records);
  setText($("target"), `→ ${batch.target}`);
  $("forgotten").hidden = batch.dropped === 0;
}

async function poll() {
  const query = new URLSearchParams({ run: state.run, after: state.last, wait: state.connection === "live" });
  const response = await fetch(`records?${query}`);
  // A restarted tap has a new login. Polling goes on, since another tab may open the link.
  $("login").hidden = response.status !== 401;
  $("panes").hidden = response.status === 401;
  if (!response.ok) throw new Error(`status ${response.status}`);
  take(await response.json());
  state.connection = "live";
}

$("filter").addEventListener("input", draw);
$("faults").addEventListener("change", draw);
$("pause").addEventListener("click", () => {
  state.frozen = state.frozen ? null : state.records;
  draw();
});
$("clear").addEventListener("click", () => {
  state.records = [];
  state.frozen &&= [];
  choose(null);
});

// Whoever starts to read a task is not carried off to a newer one.
$("detail").addEventListener("focusin", () => document.querySelector('.thread[aria-current="true"]')?.click());

$("contexts").addEventListener("keydown", (event) => {
  const buttons = [...document.querySelectorAll(".thread")];
  const at = buttons.indexOf(event.target);
  const next = buttons[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.click();
  next.focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("#filter")) return;
  event.preventDefault();
  $("filter").focus();
});

setText($("own-url"), `${location.origin}/`);
for (;;) {
  try {
    await poll();
  } catch {
    state.connection = "offline";
  }
  draw();
  await new Promise((resolve) => setTimeout(resolve, state.connection === "offline" ? retryMs : pollGapMs));
}
