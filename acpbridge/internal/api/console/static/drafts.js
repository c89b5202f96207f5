// Keeps what was typed into a form with data-draft in the browser's storage, until it is sent.

import { all, around } from "./page.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{content: string, messageId: string}} Attempt a post that may or may not have arrived */
/** @typedef {{saved: number, values: Record<string, string[]>, attempt?: Attempt}} Draft */

const prefix = "ambassy-draft ";
const keepFor = 30 * 86_400_000;

/** @type {WeakMap<HTMLElement, string | undefined>} the name of the draft that each form was filled from */
const filled = new WeakMap();
/** @type {WeakMap<HTMLElement, Attempt>} */
const attempts = new WeakMap();

export function watchDrafts() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix))) {
    if (Date.now() - (read(key.slice(prefix.length))?.saved ?? 0) > keepFor) localStorage.removeItem(key);
  }
  fillForms();
  document.addEventListener("console:updated", fillForms);
  document.addEventListener("input", (event) => {
    const form = around(event, "form[data-draft]");
    if (form) save(form);
  });
}

/**
 * @param {string | undefined} name
 * @returns {Draft | null}
 */
function read(name) {
  return name === undefined ? null : JSON.parse(localStorage.getItem(prefix + name) ?? "null");
}

/** @param {HTMLElement} form */
const fieldsOf = (form) => /** @type {Field[]} */ (all(":is(input, textarea, select)[name]:not([type=hidden], [type=password])", form));

/**
 * @param {Field} field
 * @returns {field is HTMLInputElement & {type: "checkbox" | "radio"}}
 */
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";

/** @param {HTMLElement} form */
function save(form) {
  if (form.dataset.draft === undefined) return;
  /** @type {Map<string, string[]>} */
  const values = new Map();
  for (const field of fieldsOf(form)) {
    const chosen = field instanceof HTMLSelectElement ? [...field.selectedOptions].map((option) => option.value) : [field.value];
    values.set(field.name, [...(values.get(field.name) ?? []), ...(isTicked(field) && !field.checked ? [] : chosen)]);
  }
  const attempt = form.querySelector("[type=password]") ? undefined : attempts.get(form); // its content would have the secret
  /** @type {Draft} */
  const draft = { saved: Date.now(), values: Object.fromEntries(values), attempt };
  try {
    localStorage.setItem(prefix + form.dataset.draft, JSON.stringify(draft));
  } catch {
    // The storage is full. The text is still in the form, and can be sent.
  }
}

function fillForms() {
  for (const form of all("form[data-draft]").filter((form) => filled.get(form) !== form.dataset.draft)) {
    filled.set(form, form.dataset.draft);
    const draft = read(form.dataset.draft);
    if (!draft) continue;
    if (draft.attempt) attempts.set(form, draft.attempt);
    const saved = new Map(Object.entries(draft.values));
    for (const field of fieldsOf(form)) fill(field, saved.get(field.name));
  }
}

/**
 * @param {Field} field
 * @param {string[] | undefined} values
 */
function fill(field, values) {
  if (!values) return;
  if (field instanceof HTMLSelectElement) for (const option of field.options) option.selected = values.includes(option.value);
  else if (isTicked(field)) field.checked = values.includes(field.value);
  else field.value = values.shift() ?? "";
}

/**
 * The same content gets the same id until it is known to have arrived, so that the bridge acts on it once.
 * @param {HTMLElement} form
 * @param {string} content
 */
export function messageIdFor(form, content) {
  let attempt = attempts.get(form);
  if (attempt?.content !== content) {
    // Unlike randomUUID, this also works without TLS.
    const random = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
    attempt = { content, messageId: random.join("") };
    attempts.set(form, attempt);
    save(form);
  }
  return attempt.messageId;
}

/** @param {HTMLElement} form was refused. With the same id, another try would only get the same answer. */
export function dropMessageId(form) {
  attempts.delete(form);
  save(form);
}

/**
 * Empties a form that was sent, and any that has taken over its draft meanwhile. What was typed since stays.
 * @param {HTMLFormElement} form
 * @param {FormData} sent
 */
export function forget(form, sent) {
  const { draft } = form.dataset;
  if (draft !== undefined) localStorage.removeItem(prefix + draft);
  const heirs = /** @type {HTMLFormElement[]} */ (all("form[data-draft]").filter((other) => other.dataset.draft === draft));
  for (const each of new Set([form, ...heirs])) {
    attempts.delete(each);
    const typedSince = /** @type {HTMLTextAreaElement[]} */ (all("textarea[name]", each)).flatMap((field) => {
      const before = String(sent.get(field.name) ?? field.value);
      return field.value === before ? [] : { field, text: field.value.startsWith(before) ? field.value.slice(before.length) : field.value };
    });
    each.reset();
    for (const { field, text } of typedSince) field.value = text;
    if (typedSince.length > 0) save(each);
  }
}
