// Shows every view but the list of calls. Each is a function of the URL and of toolspan's answers.

/** @import { Page, Status } from "./types.d.ts" */

import { agentsPage } from "./agents.js";
import { callersPage } from "./callers.js";
import { h, keyed, patch } from "./dom.js";
import { findingsPage } from "./findings.js";
import { adjust, choose, currentRoute, keepScroll, parameter } from "./route.js";
import { runPage } from "./run.js";
import { serverPage } from "./server.js";
import { sessionPage } from "./session.js";
import { toolsPage } from "./tools.js";

/**
 * Each page, with its tab in the header. A page that is its own tab has no heading, and gets a hidden one.
 * @type {Map<string, {draw: Page, tab: string}>}
 */
export const PAGES = new Map([
  ["tools", { draw: toolsPage, tab: "tools" }],
  ["agents", { draw: agentsPage, tab: "agents" }],
  ["findings", { draw: findingsPage, tab: "findings" }],
  ["callers", { draw: callersPage, tab: "callers" }],
  ["server", { draw: serverPage, tab: "tools" }],
  ["session", { draw: sessionPage, tab: "" }],
  ["trace", { draw: runPage, tab: "" }],
]);

const subject = () => [currentRoute().view, ...["of", "name", "show"].map(parameter)].join(" ");

export class PagesView {
  element = h("div", { className: "page", tabIndex: 0, role: "region", ariaLabel: "The view" });
  #restoreScroll = keepScroll(this.element, "y");
  #chosen = "";

  /** The waterfall, if the page has one. */
  get list() {
    return /** @type {HTMLElement | null} */ (this.element.querySelector("[role=listbox]"));
  }

  /** @param {Status} status */
  async update(status) {
    const { view } = currentRoute();
    const page = PAGES.get(view);
    const content = await page?.draw(status);
    if (view !== currentRoute().view) return;
    const heading = page?.tab === view && h("h1", "unseen", view);
    patch(this.element, keyed(view, h("div", {}, heading, content)));
    const isFirst = this.element.dataset.subject !== subject();
    this.element.dataset.subject = subject();
    this.#restoreScroll(`${subject()} ${status.loading === null}`);

    const chosen = this.element.querySelector("[role=option][aria-selected=true]");
    const isNew = (chosen?.id ?? "") !== this.#chosen;
    if (isNew && !(isFirst && parameter("y"))) chosen?.scrollIntoView({ block: "nearest" });
    this.#chosen = chosen?.id ?? "";
  }

  /** A browser forgets the scroll position while another view is shown. */
  async leave() {
    this.#restoreScroll("");
    patch(this.element);
  }

  /** @param {number} rows */
  move(rows) {
    const ids = [...(this.list?.children ?? [])].map((line) => line.id.replace("span-", ""));
    const at = ids.indexOf(parameter("call"));
    const call = ids[Math.max(0, Math.min(ids.length - 1, at + rows))];
    if (call) (at < 0 ? choose : adjust)({ call });
  }
}
