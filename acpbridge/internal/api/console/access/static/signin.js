// Stores a new login's key, and takes the person to the page that they came for.

const keyItem = "ambassy-key";
const wantedItem = "ambassy-wanted";
const wantedForMs = 60 * 60 * 1000;

/** @returns {string} the path that was last asked for while signed out */
function takeWanted() {
  /** @type {{path: string, at: number} | null} */
  const wanted = JSON.parse(localStorage.getItem(wantedItem) ?? "null");
  localStorage.removeItem(wantedItem);
  return wanted && Date.now() - wanted.at < wantedForMs ? wanted.path : "/";
}

const { state, key } = document.querySelector("main")?.dataset ?? {};
if (key) {
  localStorage.setItem(keyItem, key);
  // With the origin in front, a path that starts with two slashes names no other host.
  location.replace(location.origin + takeWanted());
} else if (state === "signed-out") {
  const path = location.pathname + location.search + location.hash;
  localStorage.setItem(wantedItem, JSON.stringify({ path, at: Date.now() }));
  addEventListener("storage", (event) => {
    if (event.key === keyItem && event.newValue) location.reload();
  });
}
