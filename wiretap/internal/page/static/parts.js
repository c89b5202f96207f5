// Draws the parts of a message or an artifact.

/** @import { Part } from "./record.js" */
import { indent } from "./bytes.js";
import { button, el, longList, setText, words } from "./dom.js";
import { count } from "./record.js";

/** @typedef {{maxLines: number, indentData: boolean}} Layout A part shows maxLines until it is opened. */

const charactersPerLine = 100;
const cutNote = "The rest was passed on, but not captured. Raise TAP_CAPTURE_BYTES to see more.";

/**
 * @param {Layout} layout
 * @returns {{node: HTMLElement, update: (parts: Part[], held: boolean) => void}}
 */
export function partsView(layout) {
  const { node, update } = longList(
    { first: 10, last: 10, noun: "part" },
    (/** @type {[number, Part]} */ [i, part]) => `${i} ${part.kind}`,
    ([, { kind }]) => {
      if (kind === "cut") return { node: el("p", "part cut", cutNote) };
      const view = foldedText(kind, layout);
      return { node: view.node, update: ([, part]) => view.update(part.text) };
    },
  );
  node.className = "parts";
  return { node, update: (parts, held) => update([...parts.entries()], held) };
}

/**
 * @param {Part["kind"]} kind
 * @param {Layout} layout
 */
function foldedText(kind, { maxLines, indentData }) {
  const body = kind === "data" ? el("pre") : words("div", "words");
  const toggle = button("more", "", () => {
    open = !open;
    draw();
    if (!open) toggle.scrollIntoView({ block: "nearest" });
  });
  let [source, text, open] = ["", "", false];

  function draw() {
    const start = text
      .slice(0, maxLines * charactersPerLine)
      .replace(/[\ud800-\udbff]$/, "")
      .split("\n", maxLines)
      .join("\n");
    toggle.hidden = start.length >= text.trimEnd().length;
    toggle.ariaExpanded = String(open);
    body.classList.toggle("blank", !text.trim());
    setText(body, open || toggle.hidden ? text : `${start} …`);
    setText(toggle, open ? "Show less" : `Show all ${count(text.length, "character")}`);
  }

  toggle.hidden = true;
  return {
    node: el("div", `part ${kind}`, body, toggle),
    /** @param {string} latest */
    update(latest) {
      if (latest === source) return;
      [source, text] = [latest, kind === "data" && indentData ? indent(latest) : latest];
      draw();
    },
  };
}
