// Shows times in the reader's zone.

import { all, main, setText } from "./page.js";

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000];

const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dateOnly = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** How far the bridge's clock is ahead of this one. A countdown must end when the bridge's does. */
let skew = 0;

/** @type {Record<string, (time: Date, now: Date) => string>} by data-time */
const formats = {
  ago(time, now) {
    const past = now.getTime() - time.getTime();
    if (past < minute) return "just now";
    if (past < hour) return `${Math.floor(past / minute)} min ago`;
    if (past < day) return `${Math.floor(past / hour)} h ago`;
    return past < 7 * day ? `${Math.floor(past / day)} d ago` : dateOnly.format(time);
  },
  clock: (time, now) => (time.toDateString() === now.toDateString() ? timeOnly : dateAndTime).format(time),
  countdown(time, now) {
    const left = Math.max(0, time.getTime() - now.getTime());
    if (left >= hour) return `${Math.floor(left / hour)} h ${Math.floor((left % hour) / minute)} min`;
    return `${Math.floor(left / minute)}:${String(Math.floor((left % minute) / 1000)).padStart(2, "0")}`;
  },
};

/** @param {number} now is the bridge's time, in milliseconds */
export function setClock(now) {
  const ahead = now - Date.now();
  if (Math.abs(ahead - skew) > 2000) skew = ahead; // less may be the answer's way here
}

/**
 * @param {ParentNode} root
 * @param {string} [selector]
 */
export function showTimes(root, selector = "time[data-time]") {
  const now = new Date(Date.now() + skew);
  for (const element of all(selector, root)) {
    const time = new Date(element.getAttribute("datetime") ?? "");
    setText(element, formats[element.dataset.time ?? ""]?.(time, now) ?? "");
    element.title ||= inFull.format(time);
  }
}

export function keepTimes() {
  showTimes(main);
  setInterval(() => document.hidden || showTimes(main, "time[data-time=ago], time[data-time=countdown]"), 1000);
}
