// Makes a part of the page equal to a newer copy with the fewest changes. What stays keeps
// its focus, selection and typed text. Children are matched by id, or else by their order.

/** The reader and the scripts set these attributes, so the server's copy says nothing about them. */
const localAttributes = ["open", "aria-busy", "tabindex"];

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/** @param {Node} node may have been added by a script, as a form's error is */
const isLocal = (node) => node instanceof Element && node.hasAttribute("data-local");

/** @param {Node} node is matched only with one of the same kind */
const kindOf = (node) => (node instanceof HTMLOptionElement ? `option ${node.value}` : node.nodeName);

/**
 * @param {Element} root keeps its own attributes
 * @param {Element} fresh is taken apart
 */
export function morph(root, fresh) {
  /** The elements with an id that have no match yet. One may move to another parent. */
  const unmatched = new Map([...root.querySelectorAll("[id]")].map((element) => [idOf(element), element]));
  updateChildren(root, fresh);

  /**
   * @param {Node} node
   * @param {Node} next
   */
  function update(node, next) {
    if (node.isEqualNode(next)) return;
    if (node instanceof CharacterData) return updateText(node, next.nodeValue ?? "");
    if (!(node instanceof Element && next instanceof Element) || node.matches("[data-keep], [data-lazy], select:focus")) return;
    updateAttributes(node, next);
    updateChildren(node, next);
  }

  /**
   * @param {Element} parent
   * @param {Element} next
   */
  function updateChildren(parent, next) {
    const pairs = pairUp(parent, next);
    const merging = next.hasAttribute("data-merge");
    const matched = new Set(pairs.map(({ node }) => node));
    for (const child of [...parent.childNodes]) {
      const stays = matched.has(child) || isLocal(child) || (merging && child instanceof Element);
      if (!stays) child.remove();
    }
    let place = merging ? null : parent.firstChild;
    for (const { node, wanted } of pairs) {
      // An element that moves loses its scroll position and any touch on it, so text moves in its stead.
      while (place && node instanceof Element && (!(place instanceof Element) || isLocal(place))) place = place.nextSibling;
      if (node === place) place = place.nextSibling;
      else if (!merging || node.parentNode !== parent) parent.insertBefore(node, place);
      if (node !== wanted) update(node, wanted);
    }
  }

  /**
   * Finds for each child that is wanted the node that will be it.
   * @param {Element} parent
   * @param {Element} next
   */
  function pairUp(parent, next) {
    const merging = next.hasAttribute("data-merge");
    /** @type {Map<string, Node[]>} the children with no id, last first */
    const spare = new Map();
    for (const child of merging ? [] : [...parent.childNodes].reverse()) {
      if (idOf(child) || isLocal(child)) continue;
      const alike = spare.get(kindOf(child)) ?? [];
      alike.push(child);
      spare.set(kindOf(child), alike);
    }
    const belongs = (/** @type {Element} */ child) => child.id && (!child.hasAttribute("data-if-shown") || unmatched.has(child.id));
    const children = merging ? [...next.children].filter(belongs) : [...next.childNodes];
    return children.map((wanted) => {
      const node = idOf(wanted) ? take(wanted, parent) : spare.get(kindOf(wanted))?.pop();
      return { wanted, node: node ?? (holdsKnown(wanted) ? wanted.cloneNode() : wanted) };
    });
  }

  /**
   * @param {Node} wanted
   * @param {Element} parent
   */
  function take(wanted, parent) {
    const known = unmatched.get(idOf(wanted));
    unmatched.delete(idOf(wanted));
    return known?.nodeName === wanted.nodeName && !known.contains(parent) ? known : undefined;
  }

  /** @param {Node} wanted is new, but may be the new home of elements that are not */
  function holdsKnown(wanted) {
    return wanted instanceof Element && [...wanted.querySelectorAll("[id]")].some((element) => unmatched.has(idOf(element)));
  }
}

/**
 * Leaves the common start alone, so that a selection in a growing answer stays.
 * @param {CharacterData} node
 * @param {string} text
 */
function updateText(node, text) {
  const old = node.data;
  let same = 0;
  while (same < old.length && old[same] === text[same]) same++;
  node.replaceData(same, old.length - same, text.slice(same));
}

/**
 * @param {Element} element
 * @param {Element} next
 */
function updateAttributes(element, next) {
  for (const name of new Set([...element.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (localAttributes.includes(name) || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}
