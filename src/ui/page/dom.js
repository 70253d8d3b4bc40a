// Builds elements, and brings shown ones up to date. Text only ever becomes a text node, so traffic
// cannot become markup.

/** @import { Child } from "./types.d.ts" */

/** The handlers that `patch` carries over. */
const HANDLERS = /** @type {const} */ (["onclick", "onpointerdown"]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties A string gives the element's classes.
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * Tells `patch` which shown element this one stands for, among siblings that come and go.
 * @type {<T extends HTMLElement>(key: string | number, element: T) => T}
 */
export function keyed(key, element) {
  element.dataset.key = String(key);
  return element;
}

/** @type {<T extends HTMLElement>(element: T, style: Partial<CSSStyleDeclaration>) => T} */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes the children of `parent` equal to `children`, by changing only what differs. So a click,
 * the focus and selected text survive. An element that is kept gets the new one's handlers, which
 * must therefore not refer to the new element.
 * @type {(parent: Element, ...children: (Child | Child[])[]) => void}
 */
export function patch(parent, ...children) {
  patchChildren(parent, h("div", {}, ...children));
}

/** @type {(node: Node) => string} */
const identity = (node) =>
  node instanceof HTMLElement
    ? `${node.tagName} ${node.dataset.key ?? node.classList[0]}`
    : node.nodeName;

/** @type {(parent: Element, wanted: Element) => void} */
function patchChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const nodes = [...wanted.childNodes].map((node) => {
    const shown = spare.get(identity(node))?.pop();
    if (shown) patchNode(shown, node);
    return shown ?? node;
  });
  // Moving a node would take the focus from it. Once the others are gone, few need to move.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {(shown: Node, wanted: Node) => void} */
function patchNode(shown, wanted) {
  if (!(shown instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) === value) continue;
    // The security policy forbids setting a style as an attribute.
    if (name === "style") shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) shown[name] = wanted[name];
  patchChildren(shown, wanted);
}
