// Copy buttons, and the parts of a page that are loaded when the reader asks for them.

import { causeOf, load } from "./bridge.js";
import { morph } from "./morph.js";
import { all, around, toast } from "./page.js";
import { changePage } from "./place.js";
import { showTimes } from "./times.js";

/** @type {WeakMap<HTMLElement, string>} the URL that each fold was last filled from */
const sources = new WeakMap();

export function watchControls() {
  document.addEventListener("click", (event) => {
    const button = around(event, "[data-copy]");
    if (button) copy(textToCopy(button));
    const link = around(event, "a[data-load]");
    if (link && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      loadInPlace(link);
    }
  });
  document.addEventListener("toggle", fillFolds, true);
  document.addEventListener("console:updated", fillFolds);
  fillFolds();
}

/** @param {HTMLElement} button has the text, or stands in a figure of code */
function textToCopy(button) {
  return button.dataset.copy || (button.closest("figure")?.querySelector("code")?.textContent ?? "");
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  } catch {
    // A page without TLS has no navigator.clipboard.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    toast(document.execCommand("copy") ? "Copied." : "This browser does not let the page copy. Select the text and copy it yourself.");
    document.removeEventListener("copy", fill);
  }
}

function fillFolds() {
  for (const fold of all("details[data-src][open]")) fillFold(fold);
}

/** @param {HTMLElement} fold */
async function fillFold(fold) {
  const [url = "", content] = [fold.dataset.src, fold.querySelector("[data-lazy]")];
  if (!content || content.ariaBusy || sources.get(fold) === url) return;
  content.ariaBusy = "true";
  const fresh = document.createElement("div");
  try {
    fresh.append(await load(url));
    sources.set(fold, url);
  } catch (error) {
    if (!sources.has(fold)) content.textContent = causeOf(error);
    return;
  } finally {
    content.ariaBusy = null;
  }
  showTimes(fresh);
  changePage(() => morph(content, fresh), { follow: false });
}

/** @param {HTMLElement} link gives way to what it leads to */
async function loadInPlace(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const fragment = await load(link.dataset.load ?? "");
    showTimes(fragment);
    changePage(() => link.replaceWith(fragment), { follow: false, hold: link.nextElementSibling });
  } catch (error) {
    toast(causeOf(error));
    link.ariaBusy = null;
  }
}
