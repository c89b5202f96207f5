// All requests to the bridge.

const answerWithin = 30_000;

/** The bridge has answered, and said no. Any other error means that no answer came. */
export class Refusal extends Error {}

/** The bridge has answered, but its database has not. */
export class Outage extends Error {}

// The content security policy lets only this policy turn text into elements. It gets nothing but the bridge's own pages.
const { trustedTypes } = /** @type {{trustedTypes?: {createPolicy<T>(name: string, rules: T): T}}} */ (globalThis);
const rules = { createHTML: (/** @type {string} */ html) => html };
const policy = trustedTypes?.createPolicy("console", rules) ?? rules;

/** @param {string} html */
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(html);
  return template.content;
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(answerWithin), ...options });
  if (response.ok) return response;
  if (response.headers.has("Ambassy-Outage")) throw new Outage((await response.text()).trim());
  if (response.status >= 502) throw new Error("a proxy answered in place of the bridge");
  // Without a login, this URL shows a page that says so, and comes back here after the next sign-in.
  if (response.status === 401) location.reload();
  const text = await response.text();
  const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
  throw new Refusal((isPage ? parse(text).getElementById("cause")?.textContent : text.trim()) || `The bridge answered ${response.status}.`);
}

/**
 * Gets a page or a fragment.
 * @param {string} url
 * @param {Record<string, string>} [headers]
 */
export async function load(url, headers = {}) {
  return parse(await (await request(url, { headers })).text());
}

/**
 * Acts. A cookie also goes to other ports of the host, so the bridge asks for a key that only this origin holds.
 * @param {string} url
 * @param {URLSearchParams} body
 * @returns {Promise<{next: string}>}
 */
export async function post(url, body) {
  const headers = { "Ambassy-Key": localStorage.getItem("ambassy-key") ?? "" };
  return (await request(url, { method: "POST", headers, body })).json();
}

/** @param {unknown} error */
export function causeOf(error) {
  if (error instanceof Refusal) return error.message;
  return `${error instanceof Outage ? error.message : "The bridge did not answer."} Try again.`;
}
