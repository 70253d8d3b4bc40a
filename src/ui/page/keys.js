// The keyboard. Keys that scroll act on the part that has the focus, as they do on any page.

/** @import { CallsView } from "./calls.js" */
/** @import { DetailPane } from "./detail.js" */
/** @import { PagesView } from "./pages.js" */

import { byId } from "./dom.js";
import { choose, link, parameter } from "./route.js";

const PAGE_ROWS = 20;

/** @type {Record<string, number>} */
const MOVES = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: PAGE_ROWS,
  PageUp: -PAGE_ROWS,
  End: Number.POSITIVE_INFINITY,
  Home: Number.NEGATIVE_INFINITY,
};

/** @type {(view: string) => void} */
function showAround(view) {
  const call = parameter("call");
  if (call) location.hash = link(view, { of: call, call });
}

/**
 * @param {{calls: CallsView, detail: DetailPane, view: () => CallsView | PagesView, others: Record<string, () => void>}} page
 */
export function listenToKeys({ calls, detail, view, others }) {
  /** @type {Record<string, () => void>} */
  const actions = {
    ...others,
    "?": () => byId("keys").togglePopover(),
    j: () => view().move(1),
    k: () => view().move(-1),
    s: () => showAround("session"),
    t: () => showAround("trace"),
    ArrowLeft: () => detail.moveTab(-1),
    ArrowRight: () => detail.moveTab(1),
    Escape() {
      if (detail.element.contains(document.activeElement))
        view().list?.focus({ preventScroll: true });
      if (parameter("call")) choose({ call: "" });
    },
  };

  /** @type {(key: string, target: Element) => (() => void) | undefined} */
  function actionOf(key, target) {
    const { list, element } = view();
    const rows = MOVES[key];
    if (target === calls.search.input) {
      // The browser's own Escape clears the text. A second one leaves the box.
      const leaves = ["ArrowDown", "ArrowUp", "Enter"].includes(key);
      if (!leaves && (key !== "Escape" || calls.search.input.value)) return;
      return () => {
        list?.focus();
        if (rows) view().move(rows);
      };
    }
    if (key === "Enter" && !target.matches("a, button") && parameter("call")) {
      return () => detail.panel.focus();
    }
    if (target.matches(".bars, pre") && (key === "ArrowLeft" || key === "ArrowRight")) return;
    if (!rows) return Object.hasOwn(actions, key) ? actions[key] : undefined;
    const isInPane = detail.element.contains(target);
    const isStep = Math.abs(rows) === 1;
    if (list && !isInPane && (isStep || view() === calls || target === list)) {
      return () => view().move(rows);
    }
    // The browser then scrolls what has the focus.
    const scrolled = isInPane ? detail.panel : element;
    if (!scrolled.contains(target)) scrolled.focus();
  }

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
    if (target.closest("select, dialog")) return;
    if (key === "Escape" && byId("keys").matches(":popover-open")) return;
    const action = actionOf(key, target);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
