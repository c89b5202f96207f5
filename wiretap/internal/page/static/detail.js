// Draws one thread: its timeline, messages, artifacts and exchanges.

/** @import { Facts } from "./dom.js" */
/** @import { Artifact, Exchange, Message, Thread } from "./thread.js" */
import { chip, el, factsView, longList, setText, words } from "./dom.js";
import { exchangeView } from "./exchange.js";
import { partsView } from "./parts.js";
import { clock, count, duration } from "./record.js";

/** @typedef {{thread: Thread, exchanges: Exchange[], held: boolean, run: string}} Shown */

/** @returns {{node: HTMLElement, update: (shown: Shown) => void}} */
export function detailView() {
  let [held, run, messagesSeen] = [false, "", 0];
  const title = Object.assign(words("h2"), { id: "title" });
  const ids = Object.assign(el("p", "mono muted"), { id: "ids" });
  const [cutNote, filterNote] = [el("p", "cut"), el("p", "muted note")];

  const timeline = longList(
    { first: 1, last: 10, noun: "state" },
    (/** @type {[number, Thread["timeline"][number]]} */ [i, step]) => `${i} ${step.state}`,
    ([, step]) => ({ node: el("div", "step", chip(step.state), el("span", "muted", `+${duration(step.afterMs)}`)) }),
  );
  const messages = longList(
    { first: 1, last: 20, noun: "message" },
    (/** @type {Message} */ message) => `${message.key} ${message.from}`,
    ({ from }) => {
      const card = cardView(`message ${from.toLowerCase()}`);
      /** @param {Message} message */
      const update = ({ parts, state, ts }) => card.update(from, [state && [state], [clock(ts), "bare"]], parts, held);
      return { node: card.node, update };
    },
  );
  const artifacts = longList(
    { first: 10, last: 10, noun: "artifact" },
    (/** @type {Artifact} */ artifact) => artifact.id,
    () => {
      const card = cardView("artifact");
      /** @param {Artifact} artifact */
      const update = ({ id, name, parts, partial }) => card.update(name ?? id, [partial && ["only partly captured", "wait"]], parts, held);
      return { node: card.node, update };
    },
  );
  const exchanges = longList(
    { first: 1, last: 20, noun: "call" },
    (/** @type {Exchange} */ exchange) => `${exchange.key} ${exchange.first.number}`,
    (first) => {
      const view = exchangeView(first);
      return { node: view.node, update: (exchange) => view.update(exchange, held, run) };
    },
  );

  const sections = {
    timeline: section("Timeline", timeline.node),
    messages: section("Messages", messages.node),
    artifacts: section("Artifacts", artifacts.node),
  };
  return {
    node: el("article", "", title, ids, ...Object.values(sections), cutNote, section("Exchanges", filterNote, exchanges.node)),
    update(shown) {
      const { thread } = shown;
      const filtered = thread.exchanges.length - shown.exchanges.length;
      ({ held, run } = shown);
      setText(title, thread.title);
      setText(ids, [thread.taskId && `task ${thread.taskId}`, thread.contextId && `context ${thread.contextId}`].filter(Boolean).join("  ·  "));
      setText(cutNote, thread.cut ? "The task was larger than TAP_CAPTURE_BYTES. An artifact beyond that limit is not shown." : "");
      setText(filterNote, filtered > 0 ? `The filter hides ${count(filtered, "call")}.` : "");
      sections.timeline.hidden = thread.timeline.length === 0;
      sections.messages.hidden = thread.messages.length === 0;
      sections.artifacts.hidden = thread.artifacts.size === 0;
      timeline.update([...thread.timeline.entries()], held);
      messages.update(thread.messages, held);
      artifacts.update([...thread.artifacts.values()], held);
      exchanges.update(shown.exchanges, held);

      // A reply may lie far below the task's first message.
      const replies = [...messages.node.querySelectorAll(".client")].slice(1);
      if (!held && thread.messages.length > messagesSeen) replies.at(-1)?.scrollIntoView({ block: "nearest" });
      messagesSeen = thread.messages.length;
    },
  };
}

/** @type {(name: string, ...children: HTMLElement[]) => HTMLElement} */
const section = (name, ...children) => Object.assign(el("section", "", el("h3", "", name), ...children), { id: name.toLowerCase() });

/** @param {string} className */
function cardView(className) {
  const [name, facts, parts] = [words("span", "name"), factsView(), partsView({ maxLines: 60, indentData: true })];
  return {
    node: el("div", `card ${className}`, el("div", "head", el("h4", "", name, facts.node)), parts.node),
    /** @type {(name: string, facts: Facts, parts: Message["parts"], held: boolean) => void} */
    update(text, shownFacts, shownParts, held) {
      setText(name, text);
      facts.update(shownFacts);
      parts.update(shownParts, held);
    },
  };
}
