// Draws spans on one timeline.

/** @import { Child, Row, Waterfall } from "./types.d.ts" */

import { getWaterfall } from "./api.js";
import { h, keyed, styled } from "./dom.js";
import { counted, duration, grouped, roundStep } from "./format.js";
import { callLink, nameLabel } from "./parts.js";
import { choose, parameter, remember } from "./route.js";
import { hasFailed, stateOf, tokensIn, tokensOut, toneOf } from "./rows.js";

/**
 * Gets the part of a waterfall that holds the chosen call. That part stays when the call is closed.
 * @type {(scope: string) => Promise<Waterfall | null>}
 */
export async function chosenWaterfall(scope) {
  const [of, near] = [parameter("of"), parameter("call") || parameter("near")];
  const found = await getWaterfall(of, scope, near);
  if (found && found.total > found.rows.length && of === parameter("of")) remember({ near });
  return found;
}

/**
 * Orders the spans so that each follows its parent, and pairs each with its depth.
 * @type {(rows: Row[]) => [Row, number][]}
 */
function nested(rows) {
  const ids = new Set(rows.map((row) => row.id));
  const children = Map.groupBy(rows, (row) =>
    row.parent !== null && ids.has(row.parent) ? row.parent : null,
  );
  /** @type {(parent: string | null, depth: number) => [Row, number][]} */
  const under = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((row) => [[row, depth], ...under(row.id, depth + 1)]);
  return under(null, 0);
}

/** @type {(waterfall: Waterfall) => Child} */
const parts = ({ from, rows, total, earlier, later }) =>
  total > rows.length &&
  h(
    "p",
    "line",
    h(
      "span",
      "dim",
      `${grouped(from + 1)} to ${grouped(from + rows.length)} of ${counted(total, "span")}`,
    ),
    earlier && callLink(earlier, "Earlier spans"),
    later && callLink(later, "Later spans"),
  );

/** @type {(waterfall: Waterfall) => HTMLElement} */
export function lanes(waterfall) {
  const { rows } = waterfall;
  const start = Math.min(...rows.map((row) => row.start));
  const span = Math.max(0.5, ...rows.map((row) => row.start + (row.duration ?? 0) - start));
  /** @type {(millis: number) => string} */
  const percent = (millis) => `${(100 * millis) / span}%`;
  const step = roundStep(span, 4);
  const ticks = Array.from({ length: Math.ceil((span * 0.85) / step) }, (_, at) =>
    styled(h("small", "mark", at ? duration(at * step) : "0"), { left: percent(at * step) }),
  );
  const chosen = parameter("call");
  const lines = nested(rows).map(([row, depth]) => {
    const state =
      row.outcome !== "ok" && h("span", hasFailed(row) ? "tag bad" : "tag", stateOf(row));
    const bar = h("span", `span ${row.kind} ${toneOf(row.outcome)}`);
    const line = h(
      "div",
      {
        className: `row ${row.kind}`,
        role: "option",
        id: `span-${row.id}`,
        ariaSelected: String(row.id === chosen),
        onclick: () => choose({ call: row.id }),
      },
      styled(nameLabel(row, state), { paddingLeft: `${Math.min(depth, 8) * 14}px` }),
      h("span", "number", duration(row.duration)),
      h("span", "number", tokensIn(row)),
      h("span", "number", tokensOut(row)),
      h(
        "span",
        "lane",
        styled(bar, { left: percent(row.start - start), width: percent(row.duration ?? 0) }),
      ),
    );
    return keyed(row.id, line);
  });
  const list = h("div", { role: "listbox", ariaLabel: "Spans", tabIndex: 0 }, lines);
  if (rows.some((row) => row.id === chosen))
    list.setAttribute("aria-activedescendant", `span-${chosen}`);
  return h(
    "div",
    "waterfall",
    parts(waterfall),
    h(
      "div",
      "row headings",
      h("span", {}, "Span"),
      ["Time", "Tokens in", "Out"].map((title) => h("span", "number", title)),
      h("span", "lane", ticks),
    ),
    list,
  );
}
