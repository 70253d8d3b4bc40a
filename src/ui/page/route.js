// The URL holds the view and every choice in it, as `#/VIEW?NAME=VALUE`. So a reload, the Back button
// and a copied link all give the same view.

/** @typedef {Record<string, string | null | undefined>} Changes An empty value removes the parameter. */

/** These describe the body in the pane, so they go when it does. */
const NEW_BODY = { pane_y: "", more: "" };

/** @type {() => {view: string, parameters: URLSearchParams}} */
export function currentRoute() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view: view || "calls", parameters: new URLSearchParams(query) };
}

/** @type {(name: string) => string} */
export const parameter = (name) => currentRoute().parameters.get(name) ?? "";

/** @type {(view: string, parameters: Changes) => string} */
export function link(view, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  return query.size ? `#/${view}?${query}` : `#/${view}`;
}

/**
 * A link to the current view, with other parameters.
 * @type {(changes: Changes) => string}
 */
export function linkWith(changes) {
  const { view, parameters } = currentRoute();
  const reset = "call" in changes || "tab" in changes ? NEW_BODY : {};
  return link(view, { ...Object.fromEntries(parameters), ...reset, ...changes });
}

/**
 * Makes a choice that the Back button undoes.
 * @type {(changes: Changes) => void}
 */
export function choose(changes) {
  location.hash = linkWith(changes);
}

/**
 * Makes one of many small steps, such as a typed letter, without adding to the history.
 * @type {(changes: Changes) => void}
 */
export function adjust(changes) {
  location.replace(linkWith(changes));
}

/**
 * Notes something that is already on the screen, so nothing needs to be drawn.
 * @type {(changes: Changes) => void}
 */
export function remember(changes) {
  const hash = linkWith(changes);
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

/**
 * Keeps an element's scroll position in the parameter `name`. Returns a function to call after each
 * redraw, with a key for what the element now shows.
 * @type {(element: HTMLElement, name: string) => (key: string) => void}
 */
export function keepScroll(element, name) {
  let [shownKey, noted] = ["", ""];
  element.addEventListener("scrollend", () => {
    // If they differ, the user has gone elsewhere, and that view is not drawn yet.
    if (parameter(name) !== noted) return;
    noted = String(Math.round(element.scrollTop) || "");
    remember({ [name]: noted });
  });
  return (key) => {
    if (key === shownKey && parameter(name) === noted) return;
    [shownKey, noted] = [key, parameter(name)];
    element.scrollTop = Number(noted);
  };
}
