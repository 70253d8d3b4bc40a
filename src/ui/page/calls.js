// The live list of calls.
//
// The parameter `at` is the row at the top. Without it, the list follows new calls, or stays at its
// top if it is sorted by a figure.

/** @import { Row, Rows, Status } from "./types.d.ts" */

import { getRows, oneAtATime } from "./api.js";
import { h, keyed, patch } from "./dom.js";
import { counted, duration, shortTime } from "./format.js";
import { button, nameLabel, outcomeLabel } from "./parts.js";
import { adjust, choose, currentRoute, parameter, remember } from "./route.js";
import { stateOf, tokensIn, tokensOut } from "./rows.js";
import { Scroller } from "./scroller.js";
import { listQuery, Toolbar } from "./toolbar.js";
import { nothingToList } from "./welcome.js";

const FETCHED_ROWS = 400;

/** @type {(row: Row, onChosen: () => void) => HTMLElement} */
const rowElement = (row, onChosen) =>
  h(
    "div",
    {
      className: `row ${row.kind}`,
      id: `span-${row.id}`,
      role: "option",
      ariaSelected: String(row.id === parameter("call")),
      // While the list follows, the row may have moved on by the time the button is released.
      onpointerdown: (event) => event.button === 0 && onChosen(),
    },
    h("span", "dim time", shortTime(row.start)),
    h("span", { className: "text server", title: row.server }, row.server),
    nameLabel(row),
    outcomeLabel(stateOf(row)),
    h("span", "number", duration(row.duration)),
    h("span", "number sent", tokensIn(row)),
    h("span", "number", tokensOut(row)),
  );

export class CallsView {
  #toolbar = new Toolbar();
  #empty = h("div");
  #news = h("div", "news");
  #scroller = new Scroller();
  search = this.#toolbar.search;
  list = this.#scroller.element;
  element = h(
    "div",
    "calls",
    h("h1", "unseen", "Calls"),
    this.#toolbar.elements,
    this.#empty,
    this.list,
    this.#news,
  );

  #query = new URLSearchParams();
  /** @type {Rows} */
  #fetched = { total: 0, from: 0, rows: [], located: null };
  #follows = true;
  /** The `at` that the list was last scrolled to, or `null` if it has yet to go there. */
  #at = /** @type {string | null} */ (null);
  /** The chosen call, and whether the list has yet to scroll to it. */
  #chosen = { id: "", isSought: false };
  /** How many calls there were when the list stopped following. */
  #seen = 0;

  constructor() {
    const redraw = () => {
      this.#draw();
      // A failure is shown by the next poll.
      if (this.#needsRows()) this.#fetch().catch(() => {});
    };
    let top = 0;
    this.list.onscroll = () => {
      // The list itself only ever scrolls down, so a move up is the user's.
      if (this.list.scrollTop < top && !this.#scroller.isAtEnd) this.#follows = false;
      top = this.list.scrollTop;
      redraw();
    };
    this.list.addEventListener("scrollend", () => {
      if (currentRoute().view !== "calls" || parameter("at") !== this.#at) return;
      this.#follows ||= this.#scroller.isAtEnd && !this.#query.has("sort") && !parameter("call");
      remember({ at: this.#noteAt() });
    });
    new ResizeObserver(redraw).observe(this.list);
  }

  /** @param {Status} status */
  async update(status) {
    const [query, at, call] = [listQuery(), parameter("at"), parameter("call")];
    const isNewQuery = String(query) !== String(this.#query);
    this.#query = query;
    if (isNewQuery) this.#seen = Number.POSITIVE_INFINITY;
    if (isNewQuery || at !== this.#at) {
      this.#follows = !at && !query.has("sort");
      this.#at = null;
    }
    if (call !== this.#chosen.id) {
      this.#chosen = { id: call, isSought: call !== "" && !at && !query.has("sort") };
    }
    this.#toolbar.draw(status);
    this.#draw();
    await this.search.update();
    await this.#fetch();

    const { total } = this.#fetched;
    this.#chosen.isSought &&= status.loading !== null;
    if (status.loading !== null) this.#seen = total;
    const isFiltered = [...query.keys()].some((name) => name !== "sort");
    patch(this.#toolbar.count, counted(total, isFiltered ? "matching call" : "call"));
    patch(this.#empty, total === 0 && !this.search.isBusy && (await nothingToList(status)));
  }

  /** A browser forgets the scroll position while another view is shown. */
  async leave() {
    this.#at = null;
    await this.search.stop();
  }

  /** @param {number} rows */
  move(rows) {
    const { total, from, rows: fetched } = this.#fetched;
    const at = fetched.findIndex((row) => row.id === parameter("call"));
    const top = Math.ceil(this.#scroller.position);
    const bottom = Math.min(total, top + Math.floor(this.#scroller.capacity));
    const start = at >= 0 ? from + at : rows > 0 ? top - 1 : bottom;
    const target = Math.max(0, Math.min(total - 1, start + rows));
    this.#follows = rows === Number.POSITIVE_INFINITY && !this.#query.has("sort");
    this.#scroller.reveal(target);
    const chooseTarget = () => {
      const row = this.#rowAt(this.#follows ? this.#fetched.total - 1 : target);
      if (row) this.#choose(row, parameter("call") ? adjust : choose);
    };
    if (this.#rowAt(target)) chooseTarget();
    else this.#fetch().then(chooseTarget, () => {});
  }

  /** @type {(row: Row, change: typeof choose) => void} */
  #choose(row, change) {
    this.#chosen = { id: row.id, isSought: false };
    change({ call: row.id, at: this.#noteAt() });
  }

  #noteAt() {
    this.#at = this.#follows ? "" : String(Number(this.#scroller.position.toFixed(2)));
    return this.#at;
  }

  #fetch = oneAtATime(async () => {
    const [asked, followed] = [this.#query, this.#follows];
    const query = new URLSearchParams(asked);
    query.set("count", String(FETCHED_ROWS));
    query.set("merge_pairs", "true");
    const top = this.#at === null ? Number(parameter("at")) || 0 : this.#scroller.position;
    if (!followed) query.set("from", String(Math.max(0, Math.floor(top - FETCHED_ROWS / 3))));
    if (this.#chosen.isSought) query.set("locate", this.#chosen.id);
    const fetched = await getRows(query);
    if (String(asked) !== String(this.#query) || currentRoute().view !== "calls") return;
    this.#fetched = fetched;
    const { total, located } = fetched;
    this.#scroller.resize(total);
    if (this.#at === null) {
      // The user may have left and come back while the rows were on their way.
      const wanted = Number(parameter("at")) || 0;
      this.#scroller.position = wanted;
      // While toolspan is still reading, that row may not be there yet.
      if (wanted <= total) this.#at = parameter("at");
    }
    if (this.#follows) this.#scroller.position = total;
    if (located !== null && this.#chosen.isSought) {
      this.#chosen.isSought = false;
      this.#scroller.reveal(located);
      this.#follows &&= located === total - 1;
      remember({ at: this.#noteAt() });
    }
    this.#draw();
    if (this.#needsRows() && followed !== this.#follows) this.#fetch();
  });

  /** @type {(at: number) => Row | undefined} */
  #rowAt = (at) => this.#fetched.rows[at - this.#fetched.from];

  /** Whether the view is near the edge of what has been fetched. */
  #needsRows() {
    const { first, end } = this.#scroller.range;
    const margin = FETCHED_ROWS / 8;
    const edges = [Math.max(0, first - margin), Math.min(this.#fetched.total, end + margin) - 1];
    return first < end && edges.some((at) => !this.#rowAt(at));
  }

  #draw() {
    this.#scroller.draw((at) => {
      const row = this.#rowAt(at);
      if (!row) return h("div", "row");
      const onChosen = () => {
        this.#follows = false;
        this.#choose(row, choose);
      };
      return keyed(row.id, rowElement(row, onChosen));
    });
    this.list.ariaActiveDescendantElement = this.list.querySelector("[aria-selected=true]");

    const { total } = this.#fetched;
    const isUpToDate = this.#follows || this.#scroller.isAtEnd || this.#query.has("sort");
    if (isUpToDate || this.#seen > total) this.#seen = total || Number.POSITIVE_INFINITY;
    const unseen = total - this.#seen;
    const follow = () => choose({ at: "" });
    patch(this.#news, unseen > 0 && button(`↓ ${counted(unseen, "new call")}`, follow));
  }
}
