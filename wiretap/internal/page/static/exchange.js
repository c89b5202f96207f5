// Draws one exchange: a row for each record, with its bytes behind it.

/** @import { TapRecord } from "./record.js" */
/** @import { Exchange } from "./thread.js" */
import { curlOf, indent } from "./bytes.js";
import { button, chip, el, factsView, longList, setText, words } from "./dom.js";
import { partsView } from "./parts.js";
import { breaksExchange, clock, count, duration, labelOf, partsOf } from "./record.js";

const marks = { request: "→", response: "←", frame: "·", end: "←", fault: "!", notice: "i" };

/**
 * @param {Exchange} exchange
 * @returns {{node: HTMLElement, update: (exchange: Exchange, held: boolean, run: string) => void}}
 */
export function exchangeView({ first, request }) {
  const facts = factsView();
  const rows = longList({ first: 3, last: 40, noun: "row" }, (/** @type {TapRecord} */ record) => record.number, rowView);
  const curl = request && curlView(request);
  const name = words("span", "name", first.call ?? request?.method ?? "Exchange");
  const head = el("h4", "", el("span", "muted mono", `#${first.exchange}`), name, request?.version && chip(`A2A ${request.version}`), facts.node);
  return {
    node: el("div", "card exchange", el("div", "head", head, curl?.button), curl?.panel, rows.node),
    update({ ending, broken, records }, held, run) {
      facts.update([
        !request && ["start not loaded", "wait"],
        !ending && (first.run === run ? ["open", "busy"] : ["end not seen", "wait"]),
        broken && ending?.outcome === "complete" && ["problem", "bad"],
        ending?.outcome && ending.outcome !== "complete" && [ending.outcome.replaceAll("_", " "), broken ? "bad" : "wait"],
        first.run !== run && ["before the restart"],
        ending && [duration(ending.elapsedNs / 1e6), "bare"],
      ]);
      rows.update(records, held);
    },
  };
}

/** @param {TapRecord} request */
function curlView(request) {
  const note = Object.assign(el("p", "muted"), { role: "status" });
  const command = el("pre");
  const panel = Object.assign(el("div", "command", note, command), { hidden: true });
  const unread = !request.body && request.headers?.some(({ name, value }) => name === "Content-Length" && value !== "0");

  async function copy() {
    panel.hidden = false;
    if (request.truncated || unread) return setText(note, "The body was not captured whole, so this request cannot be repeated.");
    const text = curlOf(request, location.origin);
    const masked = text.includes("***") ? " Put back what *** hides." : "";
    setText(command, text);
    try {
      await navigator.clipboard.writeText(text);
      setText(note, `Copied.${masked}`);
    } catch {
      // Over plain HTTP, a browser gives the clipboard only to localhost.
      getSelection()?.selectAllChildren(command);
      setText(note, `Selected: press Ctrl+C or ⌘C to copy.${masked}`);
    }
  }

  return { button: button("curl", "Copy as curl", copy), panel };
}

/** @param {TapRecord} record */
function rowView(record) {
  const node = el("div", `row ${record.type}${breaksExchange(record) ? " problem" : ""}`);
  const line = record.body || record.headers ? rawToggle(record, node) : el("div", "line");
  line.append(el("span", "mark", marks[record.type]), el("span", "label mono", labelOf(record)));
  if (record.state) line.append(chip(record.state));
  if (record.truncated) line.append(chip("truncated", "wait"));
  node.append(line);
  const parts = partsOf(record);
  if (parts.length > 0) {
    const text = partsView({ maxLines: 8, indentData: false });
    text.update(parts, false);
    node.append(text.node);
  }
  node.append(el("span", "when muted mono", record.type === "request" ? clock(record.ts) : `+${duration(record.elapsedNs / 1e6)}`));
  return { node };
}

/**
 * @param {TapRecord} record
 * @param {HTMLElement} row
 */
function rawToggle(record, row) {
  /** @type {HTMLElement | undefined} */
  let raw;
  const toggle = button("line", "", () => {
    const open = toggle.ariaExpanded !== "true";
    raw ??= row.appendChild(rawView(record));
    raw.hidden = !open;
    toggle.ariaExpanded = String(open);
  });
  return Object.assign(toggle, { ariaExpanded: "false", title: "Headers and bytes" });
}

/** @param {TapRecord} record */
function rawView({ headers, body = "", truncated, size = 0 }) {
  const bytes = el("pre", "body", body);
  const laidOut = indent(body).replace(/^(data: ?)(.*)$/gm, (_, field, data) => field + indent(data));
  const box = Object.assign(el("input"), { type: "checkbox", onchange: () => setText(bytes, box.checked ? laidOut : body) });
  return el(
    "div",
    "raw",
    headers && el("pre", "muted", headers.map(({ name, value }) => `${name}: ${value}`).join("\n")),
    laidOut !== body && el("label", "muted", box, " Indent JSON"),
    body && bytes,
    truncated && el("p", "cut", `Capture stopped at TAP_CAPTURE_BYTES. All ${count(size, "byte")} were passed on.`),
  );
}
