// Scrolls through any number of rows. Only the rows in view have elements.

import { h, patch, styled } from "./dom.js";

/** This must match the style sheet. */
const ROW_HEIGHT = 26;
/**
 * Browsers cannot lay out a much taller element. In a longer list, each pixel of scrolling moves
 * the rows further.
 */
const MAX_HEIGHT = 8_000_000;
const ROWS_BEYOND_VIEW = 10;

export class Scroller {
  #rows = h("div", "rows");
  #extent = h("div", "extent", this.#rows);
  #total = 0;
  element = h(
    "div",
    { className: "scroller", role: "listbox", ariaLabel: "Calls", tabIndex: 0 },
    this.#extent,
  );

  /** How many rows fit. */
  get capacity() {
    return this.element.clientHeight / ROW_HEIGHT;
  }

  /** The row at the top, with the fraction of it that is scrolled away. */
  get position() {
    return this.element.scrollTop * this.#rowsPerPixel;
  }

  set position(row) {
    this.element.scrollTop = row / this.#rowsPerPixel;
  }

  get isAtEnd() {
    const { scrollTop, clientHeight, scrollHeight } = this.element;
    return scrollTop + clientHeight >= scrollHeight - ROW_HEIGHT / 2;
  }

  /** The first row to draw, and the one after the last. */
  get range() {
    const first = Math.floor(this.position) - ROWS_BEYOND_VIEW;
    const end = Math.ceil(this.position + this.capacity) + ROWS_BEYOND_VIEW;
    return { first: Math.max(0, first), end: Math.min(this.#total, end) };
  }

  get #rowsPerPixel() {
    const pixels = this.#total * ROW_HEIGHT;
    if (pixels <= MAX_HEIGHT) return 1 / ROW_HEIGHT;
    return (this.#total - this.capacity) / (MAX_HEIGHT - this.element.clientHeight);
  }

  /** @param {number} total */
  resize(total) {
    if (total === this.#total) return;
    const position = this.position;
    this.#total = total;
    styled(this.#extent, { height: `${Math.min(MAX_HEIGHT, total * ROW_HEIGHT)}px` });
    // Setting the position needlessly would interrupt a smooth scroll.
    if (Math.abs(this.position - position) > 0.5) this.position = position;
  }

  /** @param {number} row */
  reveal(row) {
    if (row < this.position) this.position = row;
    if (row + 1 > this.position + this.capacity) this.position = row + 1 - this.capacity;
  }

  /** @param {(at: number) => HTMLElement} row */
  draw(row) {
    const { first, end } = this.range;
    const top = this.element.scrollTop + (first - this.position) * ROW_HEIGHT;
    styled(this.#rows, { top: `${Math.round(top)}px` });
    patch(
      this.#rows,
      Array.from({ length: Math.max(0, end - first) }, (_, at) => row(first + at)),
    );
  }
}
