// Captured bytes in other forms: as a command, and laid out. Nothing here touches the page.

/** @import { TapRecord } from "./record.js" */

const setByCurl = ["Content-Length", "Content-Encoding", "Accept-Encoding", "Connection", "User-Agent"];

/**
 * Gives the command that sends a request through the tap again.
 * @param {TapRecord} request
 * @param {string} origin
 */
export function curlOf({ method = "", url = "", headers = [], body }, origin) {
  const words = [`curl -sS -N --globoff -X ${quote(method)} ${quote(origin + url)}`];
  for (const { name, value } of headers) {
    if (setByCurl.includes(name)) continue;
    if (name === "Authorization" && /^bearer /i.test(value)) words.push(`-H "Authorization: Bearer $A2A_TOKEN"`);
    else words.push(`-H ${quote(`${name}: ${value}`)}`);
  }
  if (body) words.push(`--data-raw ${quote(body)}`); // --data would read a body that starts with @ as a file name
  return words.join(" \\\n  ");
}

/**
 * Makes one shell word. A control character would act on the terminal as it is
 * pasted, inside quotes or not, so it is spelt out in the $'…' form.
 * @param {string} text
 */
function quote(text) {
  /** @param {string} character */
  const spell = (character) => [...new TextEncoder().encode(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `'${text.replaceAll("'", `'\\''`).replace(/\p{Cc}/gu, (character) => `'$'${spell(character)}''`)}'`;
}

/**
 * Lays JSON out for reading. It works on the text, as parsing and printing
 * would round large numbers and drop repeated keys.
 * @param {string} json
 */
export function indent(json) {
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  let depth = 0;
  /** @param {number} change */
  const newLine = (change) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, 20))}`;
  };
  // A token is a string, a small flat object (kept on one line), an empty list, a sign or white space.
  return json.replace(/"(?:[^"\\]|\\.)*"|\{(?:"[^"\\]{0,24}"|[^{}[\]"]){0,14}\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token.trim();
  });
}
