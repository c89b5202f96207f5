// The keyboard's shortcuts. The dialog in layout.html lists them.

import { all, around, part } from "./page.js";

const offSetting = "ambassy-single-keys-off";
const help = /** @type {HTMLDialogElement} */ (part("keys"));
/** Single keys can get in the way of speech input and screen readers, so they can be turned off. */
const singleKeys = /** @type {HTMLInputElement} */ (part("single-keys"));

/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["/", search],
  ["j", () => step(1)],
  ["k", () => step(-1)],
  ["x", () => all("[data-item]:focus-within [data-item-pick]")[0]?.click()],
  ["?", () => help.showModal()],
]);

export function watchKeys() {
  part("show-keys").addEventListener("click", () => help.showModal());
  singleKeys.checked = !localStorage.getItem(offSetting);
  singleKeys.addEventListener("change", () => localStorage.setItem(offSetting, singleKeys.checked ? "" : "yes"));
  if (location.hash === "#search") search();

  document.addEventListener("keydown", (event) => {
    if (event.isComposing || help.open) return;
    const field = around(event, "textarea, select, input:not([type=checkbox], [type=radio])");
    const modified = event.ctrlKey || event.metaKey;
    const form = /** @type {HTMLFormElement | null} */ (around(event, "form[method=post]:not([data-no-shortcut])"));
    const shortcut = singleKeys.checked && !field && !modified && !event.altKey && shortcuts.get(keyOf(event));
    if (event.key === "Enter" && modified && form) all("button:not([type=button])", form)[0]?.click();
    else if (event.key === "Escape" && field) field.blur();
    else if (shortcut) shortcut();
    else return;
    event.preventDefault();
  });
}

/** @param {KeyboardEvent} event on a Hebrew or Cyrillic keyboard counts by the key's place */
const keyOf = ({ key, code }) => (key.length === 1 && key > "~" ? code.replace("Key", "").toLowerCase() : key);

function search() {
  const field = document.getElementById("search");
  if (!(field instanceof HTMLInputElement)) return location.assign("/#search");
  field.focus();
  field.select();
}

/** @param {1 | -1} direction leads from the item in focus, or else to the first or last in view */
function step(direction) {
  const items = all("[data-item]").filter((item) => item.getClientRects().length > 0);
  const current = items.findLastIndex((item) => item.contains(document.activeElement));
  const inView = items.filter(
    (item) => item.getBoundingClientRect().bottom > part("main").offsetTop && item.getBoundingClientRect().top < innerHeight,
  );
  const item = current >= 0 ? items[current + direction] : (inView.at(direction > 0 ? 0 : -1) ?? items[0]);
  if (!item) return;
  const target = all("[data-item-link]", item)[0] ?? item;
  if (target.tabIndex < 0) target.tabIndex = -1; // which lets it take the focus
  target.focus({ preventScroll: true });
  item.scrollIntoView({ block: "nearest" });
}
