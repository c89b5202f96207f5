// Draws the model. Captured text only ever becomes a text node, and elements
// are kept between updates so that focus, selection and open rows survive.

import { artifactsOf, curlOf, indent, isProblem } from "./model.js";

export const $ = (id) => document.getElementById(id);

// The most threads that the list shows. The filter reaches the others.
const maxThreads = 300;

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== undefined && child !== null && child !== false && child !== ""));
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// sync makes the parent's children stand for the items, in order.
function sync(parent, items, keyOf, create, update = () => {}) {
  const wanted = new Set(items.map(keyOf));
  const nodes = new Map();
  for (const node of [...parent.children]) {
    if (wanted.has(node.syncKey)) nodes.set(node.syncKey, node);
    else node.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const node = nodes.get(keyOf(item)) ?? Object.assign(create(item), { syncKey: keyOf(item) });
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
    update(node, item);
  }
}

const tones = new Map(Object.entries({
  COMPLETED: "good", FAILED: "bad", REJECTED: "bad", CANCELED: "bad",
  INPUT_REQUIRED: "wait", AUTH_REQUIRED: "wait", WORKING: "busy",
}));

const chip = (text, tone = tones.get(text) ?? "") => el("span", `chip ${tone}`, text);
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const clock = (ts) => new Date(ts).toLocaleTimeString([], { hourCycle: "h23" });

function span(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 && ms % 1 ? 1 : 0)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

export function drawList(threads, selected, select) {
  const contexts = new Map();
  for (const thread of threads.slice(-maxThreads).reverse()) {
    contexts.set(thread.contextId, [...(contexts.get(thread.contextId) ?? []), thread]);
  }
  const groups = [...contexts].sort(([a], [b]) => (a === "") - (b === ""));
  sync($("contexts"), groups, ([id]) => id,
    ([id]) => el("section", "context", el("h2", "", id ? "Context " : "No context", el("span", "mono", id)), el("ul")),
    (section, [, members]) => sync(section.lastChild, members, (thread) => thread.key,
      (thread) => {
        const button = el("button", "thread", el("span", "title"), el("span", "facts"));
        button.addEventListener("click", () => select(thread.key));
        return el("li", "", button);
      },
      ({ firstChild: button }, thread) => {
        // The list is one stop for Tab; the arrow keys move within it.
        button.tabIndex = thread === selected ? 0 : -1;
        button.setAttribute("aria-current", thread === selected);
        setText(button.firstChild, thread.title);
        const state = thread.timeline.at(-1)?.state;
        drawChips(button.lastChild, [
          state && [state],
          thread.problems > 0 && [count(thread.problems, "problem"), "bad"],
          [`${count(thread.exchanges.length, "call")} · ${clock(thread.records[0].ts)}`, "bare"],
        ]);
      }));
}

function drawChips(parent, chips) {
  sync(parent, chips.filter(Boolean), String, ([text, tone]) => chip(text, tone));
}

export function drawDetail(thread) {
  $("detail").hidden = !thread;
  $("empty").hidden = Boolean(thread);
  if (!thread) return;
  setText($("title"), thread.title);
  setText($("ids"), [thread.taskId && `task ${thread.taskId}`, thread.contextId && `context ${thread.contextId}`].filter(Boolean).join("  ·  "));

  $("timeline-section").hidden = thread.timeline.length === 0;
  sync($("timeline"), thread.timeline, (step) => step.number,
    (step) => el("li", "", chip(step.state), el("span", "muted", `+${span(step.afterMs)}`)));

  const artifacts = artifactsOf(thread);
  $("artifacts-section").hidden = artifacts.length === 0;
  sync($("artifacts"), artifacts, (artifact) => `${thread.key} ${artifact.id}`,
    () => el("div", "card artifact", el("h4", "", el("span"), el("span", "facts")), el("div")), drawArtifact);

  sync($("exchanges"), thread.exchanges, (exchange) => exchange.id, newExchange, drawExchange);
}

function drawArtifact(node, artifact) {
  const [name, facts] = node.firstChild.children;
  setText(name, artifact.name ?? artifact.id);
  drawChips(facts, [artifact.partial && ["only partly captured", "wait"]]);
  sync(node.lastChild, [...artifact.parts.entries()], ([i, part]) => `${i} ${part.kind}`,
    ([, part]) => Object.assign(el("pre", part.kind), { tabIndex: 0 }),
    (pre, [, part]) => setText(pre, part.kind === "data" ? indent(part.text) : part.text));
}

function newExchange(exchange) {
  const [first] = exchange.records;
  const request = first.type === "request" ? first : undefined;
  const head = el("h4", "",
    el("span", "muted mono", `#${exchange.id}`),
    el("span", "", first.call ?? request?.method ?? "Exchange"),
    request?.version && chip(`A2A ${request.version}`),
    el("span", "facts"));
  const node = el("div", "card exchange", head, el("div", "rows"));
  if (request) addCurl(head, request);
  return node;
}

function addCurl(head, request) {
  const button = el("button", "curl", "Copy as curl");
  const note = el("p", "muted");
  note.setAttribute("role", "status");
  const command = el("pre");
  const panel = el("div", "command", note, command);
  panel.hidden = true;
  head.append(button);
  head.after(panel);
  button.addEventListener("click", async () => {
    panel.hidden = false;
    command.hidden = Boolean(request.truncated || (!request.body && request.headers?.some((h) => h.name === "Content-Length" && h.value !== "0")));
    if (command.hidden) return setText(note, "The body was not captured whole, so this request cannot be repeated.");
    setText(command, curlOf(request, location.origin));
    const masked = command.textContent.includes("***") ? " Put back what *** hides." : "";
    try {
      await navigator.clipboard.writeText(command.textContent);
      setText(note, `Copied.${masked}`);
    } catch {
      // Over plain HTTP, a browser gives the clipboard only to localhost.
      getSelection().selectAllChildren(command);
      setText(note, `Selected: press Ctrl+C or ⌘C to copy.${masked}`);
    }
  });
}

function drawExchange(node, exchange) {
  const ending = exchange.records.findLast((record) => record.outcome);
  drawChips(node.querySelector(".facts"), [
    !ending && ["open", "busy"],
    ending && ending.outcome !== "complete" && [ending.outcome.replaceAll("_", " "), isProblem(ending) ? "bad" : "wait"],
    ending && [span(ending.elapsedNs / 1e6), "bare"],
  ]);
  sync(node.lastChild, exchange.records, (record) => record.number, newRow);
}

const marks = { request: "→", response: "←", frame: "·", end: "←", fault: "!", notice: "i" };

function labelOf(record) {
  switch (record.type) {
    case "request": return `${record.method} ${record.url}`;
    case "response": return [record.status ?? "no response", record.stream ? "stream" : record.kind].join(" ");
    case "end": return `end of stream, ${count(record.frames ?? 0, "frame")}`;
    case "fault": return record.fault;
    case "notice": return "notice";
  }
  if (record.kind !== "artifact") return record.kind ?? "frame";
  return ["artifact", record.append && "append", record.lastChunk && "last"].filter(Boolean).join(" ");
}

function newRow(record) {
  const cells = [
    el("span", "mark", marks[record.type]),
    el("span", "label mono", labelOf(record)),
    record.state && chip(record.state),
    el("span", "text", record.cause ?? record.text),
    record.truncated && chip("truncated", "wait"),
    el("span", "when muted mono", record.type === "request" ? clock(record.ts) : `+${span(record.elapsedNs / 1e6)}`),
  ];
  const className = `row ${record.type}${isProblem(record) ? " problem" : ""}`;
  if (!record.body && !record.headers) return el("div", className, el("div", "line", ...cells));
  const row = el("details", className, el("summary", "line", ...cells));
  row.addEventListener("toggle", () => row.append(rawView(record)), { once: true });
  return row;
}

function rawView(record) {
  const headers = record.headers?.map(({ name, value }) => `${name}: ${value}`).join("\n");
  const body = record.body && el("pre", "body", record.body);
  const view = el("div", "raw", headers && el("pre", "muted", headers), body,
    record.truncated && el("p", "muted", `Capture stopped at TAP_CAPTURE_BYTES. All ${record.size} bytes were passed on.`));
  const laidOut = body && (record.type === "frame" ? record.body.replace(/^(data: ?)(.*)$/gm, (_, field, data) => field + indent(data)) : indent(record.body));
  if (body && laidOut !== record.body) {
    const box = Object.assign(el("input"), { type: "checkbox" });
    box.addEventListener("change", () => setText(body, box.checked ? laidOut : record.body));
    body.before(el("label", "muted", box, " Indent JSON"));
  }
  return view;
}
