// Picks two conversations to compare. A pick outlasts a search and a change of page.

import { all, around, part, setText } from "./page.js";

const storedAs = "ambassy-picked";

/** @type {string[]} each is a conversation's query, with its question mark */
let picked = JSON.parse(sessionStorage.getItem(storedAs) ?? "[]");

/** @param {string[]} queries */
function pick(queries) {
  picked = queries.slice(-2);
  sessionStorage.setItem(storedAs, JSON.stringify(picked));
  show();
}

function show() {
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-item-pick]"))) box.checked = picked.includes(box.value);
  part("picked").hidden = picked.length === 0;
  setText(part("picked-count"), picked.length === 1 ? "Pick one more to compare" : `${picked.length} picked`);
  part("compare").hidden = picked.length < 2;
  part("compare").setAttribute("href", `/compare?${picked.map((query) => query.slice(1)).join("&")}`);
}

document.addEventListener("change", (event) => {
  const box = /** @type {HTMLInputElement | null} */ (around(event, "[data-item-pick]"));
  if (box) pick(box.checked ? [...picked, box.value] : picked.filter((query) => query !== box.value));
});
part("unpick").addEventListener("click", () => pick([]));
document.addEventListener("console:updated", show);
show();
