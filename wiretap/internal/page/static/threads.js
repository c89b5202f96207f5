// Draws the list of threads, grouped by context, and moves through it by keyboard.

/** @import { Thread } from "./thread.js" */
import { button, el, factsView, list, setText, words } from "./dom.js";
import { clock, count } from "./record.js";

/** @typedef {{key: string, run: string, heading: string, id: string, restarted: boolean, threads: Thread[]}} Group */

/**
 * @param {Thread[]} threads Newest first.
 * @param {string} run The latest.
 * @returns {Group[]}
 */
export function groupsOf(threads, run) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  let above = run;
  for (const thread of threads) {
    const { contextId: id } = thread;
    const key = thread.key && `${thread.run} ${id}`;
    const heading = thread.key && (id ? "Context " : "No context");
    const group = groups.get(key) ?? { key, run: thread.run, heading, id, restarted: key !== "" && thread.run !== above, threads: [] };
    groups.set(key, group);
    group.threads.push(thread);
    if (key) above = thread.run;
  }
  return [...groups.values()];
}

/**
 * @param {HTMLElement} parent
 * @param {(key: string) => void} choose
 * @returns {(groups: Group[], selected: Thread | undefined, run: string) => void}
 */
export function threadsView(parent, choose) {
  /** @type {Thread | undefined} */
  let selected;
  /** @type {Thread | undefined} The list is one stop for Tab. The arrow keys move within it. */
  let tabStop;
  let run = "";

  /** @param {Thread} thread */
  function threadView({ key }) {
    const [title, facts] = [words("span", "title"), factsView()];
    const node = button("thread", "", () => choose(key));
    node.append(title, facts.node);
    /** @param {Thread} thread */
    const update = (thread) => {
      const { state, problems, exchanges } = thread;
      node.tabIndex = thread === tabStop ? 0 : -1;
      node.ariaCurrent = String(thread === selected);
      setText(title, thread.title);
      facts.update([
        state && [state === "WAITING" && thread.run !== run ? "NO_STATE" : state],
        problems.size > 0 && [count(problems.size, "problem"), "bad"],
        [`${count(exchanges.length, "call")} · ${clock(thread.ts)}`, "bare"],
      ]);
    };
    return { node: el("li", "", node), update };
  }

  const drawGroups = list(
    parent,
    (/** @type {Group} */ group) => group.key,
    ({ heading, id }) => {
      const [line, members] = [el("p", "restart", "Before wiretap restarted"), el("ul")];
      const draw = list(members, (/** @type {Thread} */ thread) => thread.key, threadView);
      return {
        node: el("section", "context", line, heading && el("h2", "", heading, el("bdi", "mono", id)), members),
        update(group) {
          line.hidden = !group.restarted;
          draw(group.threads);
        },
      };
    },
  );

  parent.addEventListener("keydown", (event) => {
    const buttons = [...parent.querySelectorAll("button")];
    const at = buttons.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    const next = buttons[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key] ?? -1];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  });

  return (groups, current, latest) => {
    const focused = parent.contains(document.activeElement);
    [selected, run] = [current, latest];
    tabStop = groups.some((group) => current && group.threads.includes(current)) ? current : groups[0]?.threads[0];
    drawGroups(groups);
    // A button that moves in the list loses the focus.
    if (focused && !parent.contains(document.activeElement)) {
      /** @type {HTMLElement | null} */ (parent.querySelector('[tabindex="0"]'))?.focus({ preventScroll: true });
    }
  };
}
