// A table that sorts by the column that is clicked. The URL holds its order.

/** @import { Child, Column } from "./types.d.ts" */

import { h, keyed } from "./dom.js";
import { counted } from "./format.js";
import { button } from "./parts.js";
import { choose, parameter } from "./route.js";

const MAX_ROWS = 500;

/** @type {<T>(title: string, value: (row: T) => string, cell?: (row: T) => Child) => Column<T>} */
export const textColumn = (title, value, cell = value) => ({ title, value, cell, isText: true });

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => number | null} value
 * @param {(value: number | null, row: T) => Child} show
 * @param {string} [hint]
 * @returns {Column<T>}
 */
export const numberColumn = (title, value, show, hint) => ({
  title,
  hint,
  value,
  cell: (row) => show(value(row), row),
});

/**
 * @template T
 * @param {string} name Its name in the URL.
 * @param {Column<T>[]} columns
 * @param {T[]} rows They keep this order until the user chooses another.
 * @param {(row: T) => string} keyOf
 */
export function table(name, columns, rows, keyOf) {
  const order = parameter(`${name}_by`);
  const isAscending = !order.startsWith("-");
  const sorted = columns.find((column) => column.title === order.replace(/^-/, ""));

  /** @type {(first: T, second: T) => number} */
  function compare(first, second) {
    const [a, b] = [sorted?.value(first) ?? -1, sorted?.value(second) ?? -1];
    const difference = typeof a === "string" ? a.localeCompare(String(b)) : a - Number(b);
    return isAscending ? difference : -difference;
  }

  /** @type {(column: Column<T>) => string} */
  const classOf = (column) => (column.isText ? "words" : "number");
  const headings = columns.map((column) => {
    const willAscend = column === sorted ? !isAscending : column.isText;
    const sort = () => choose({ [`${name}_by`]: (willAscend ? "" : "-") + column.title });
    const ariaSort = column !== sorted ? null : isAscending ? "ascending" : "descending";
    const sorter = button(column.title, sort, { title: column.hint ?? "" });
    return h("th", { className: classOf(column), ariaSort }, sorter);
  });
  /** @type {(row: T) => HTMLElement} */
  const line = (row) => {
    const cells = columns.map((column) => h("td", classOf(column), column.cell(row)));
    return keyed(keyOf(row), h("tr", {}, cells));
  };
  const isCut = rows.length > MAX_ROWS;
  return h(
    "table",
    { id: name },
    isCut && h("caption", "dim", `The first ${MAX_ROWS} of ${counted(rows.length, "row")}`),
    h("thead", {}, h("tr", {}, headings)),
    h("tbody", {}, rows.toSorted(compare).slice(0, MAX_ROWS).map(line)),
  );
}
