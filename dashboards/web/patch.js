// Redraws a part of the page in place, so that what the user has selected, scrolled or focused stays.
import { listens, nodes } from "./dom.js";

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    if (!isSelected(old)) old.data = fresh.data;
    return old;
  }
  // A listener refers to the elements that it was made with.
  if (listens(fresh) || fresh.tagName === "FIGURE") {
    if (isSelected(old)) return old;
    const focused = old === document.activeElement;
    old.replaceWith(fresh);
    if (focused) fresh.focus({ preventScroll: true });
    return fresh;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patch(old, [...fresh.childNodes]);
  return old;
}

/** As `fill`. Children are matched in order, by their tag and their `id` or `data-key`. */
export function patch(element, ...children) {
  const unused = Map.groupBy(element.childNodes, keyOf);
  const wanted = nodes(children)
    .map((child) => (child instanceof Node ? child : new Text(child)))
    .map((fresh) => [unused.get(keyOf(fresh))?.shift(), fresh]);
  for (const old of [...unused.values()].flat()) old.remove();
  let place = element.firstChild;
  for (const [old, fresh] of wanted) {
    if (!old || old !== place) element.insertBefore(old ?? fresh, place);
    place = (old ? update(old, fresh) : fresh).nextSibling;
  }
}
