// Posts forms, and applies those with data-instant as they are filled in.

import { causeOf, post, Refusal } from "./bridge.js";
import { dropMessageId, forget, messageIdFor } from "./drafts.js";
import { refresh } from "./live.js";
import { all, around, toast } from "./page.js";

const typingPause = 200;

/** The query that the page shows. */
let shown = location.search;

export function watchForms() {
  document.addEventListener("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (form.hasAttribute("data-instant")) apply(form, "replaceState");
    else if (form.getAttribute("method") === "post") send(form, event.submitter);
    else return;
    event.preventDefault();
  });

  let timer = 0;
  /** @type {EventTarget | null} One search is one step back, however many keys it took. */
  let typingIn = null;
  document.addEventListener("input", (event) => {
    const form = /** @type {HTMLFormElement | null} */ (around(event, "form[data-instant]"));
    if (!form) return;
    const typed = event instanceof InputEvent;
    clearTimeout(timer);
    const step = () => {
      apply(form, typed && typingIn === event.target ? "replaceState" : "pushState");
      typingIn = event.target;
    };
    timer = setTimeout(step, typed ? typingPause : 0);
  });
  addEventListener("popstate", () => location.search === shown || location.reload());
}

/** @param {FormData} data */
const textsOf = (data) => [...data].map(([name, value]) => [name, String(value)]);

/**
 * @param {HTMLFormElement} form
 * @param {"pushState" | "replaceState"} step
 */
function apply(form, step) {
  const url = new URL(location.pathname, location.href);
  url.search = String(new URLSearchParams(textsOf(new FormData(form)).filter(([, value]) => value)));
  if (url.search === location.search) return;
  history[step](null, "", url);
  shown = url.search;
  refresh().catch((error) => toast(causeOf(error)));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  for (const error of all(".form-error", form)) error.remove();

  const url = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const data = new FormData(form, button);
  const body = new URLSearchParams(textsOf(data));
  body.set("messageId", messageIdFor(form, `${url} ${body}`));
  try {
    const { next } = await post(url, body);
    forget(form, data);
    if (form.dataset.done) toast(form.dataset.done);
    if (next && !isThisPage(next)) {
      // The form stays busy while the browser leaves, but not if the reader comes back.
      addEventListener("pagehide", () => form.removeAttribute("aria-busy"), { once: true });
      return location.assign(next);
    }
    await refresh().catch(() => {}); // it has been done, and live.js tells of a lost bridge
  } catch (error) {
    if (error instanceof Refusal) dropMessageId(form);
    showError(form, causeOf(error));
  }
  form.ariaBusy = null;
}

/** @param {string} url */
const isThisPage = (url) => new URL(url, location.href).href.split("#")[0] === location.href.split("#")[0];

/**
 * @param {HTMLFormElement} form
 * @param {string} cause
 */
function showError(form, cause) {
  const error = Object.assign(document.createElement("p"), { className: "form-error notice bad", role: "alert", textContent: cause });
  error.toggleAttribute("data-local");
  form.append(error);
  error.scrollIntoView({ block: "nearest" });
  // The cause is often that the task has moved on, and then the form is about to go.
  const ifGone = () => form.isConnected || toast(cause);
  refresh().then(ifGone, ifGone);
}
