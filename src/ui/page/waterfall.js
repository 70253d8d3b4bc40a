// Draws the spans of a session or a trace on one timeline.

/** @import { Row, View } from "./types.d.ts" */

import { getReport, getWaterfall } from "./api.js";
import { contextChart } from "./chart.js";
import { changeDetector, fill, h, styled } from "./dom.js";
import { counted, dayAndTime, dollars, duration, grouped, roundStep } from "./format.js";
import { chooser, emptyState, nameLabel, toneOf } from "./parts.js";
import { choose } from "./route.js";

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

/** @type {(tree: [Row, number][]) => HTMLElement} */
function lanes(tree) {
  const start = Math.min(...tree.map(([row]) => row.start));
  const span = Math.max(0.5, ...tree.map(([row]) => row.start + (row.duration ?? 0) - start));
  /** @type {(millis: number) => string} */
  const percent = (millis) => `${(100 * millis) / span}%`;
  const step = roundStep(span, 6);
  const ticks = Array.from({ length: Math.ceil((span * 0.92) / step) }, (_, at) =>
    styled(h("small", "mark", at ? duration(at * step) : "0"), { left: percent(at * step) }),
  );
  const lines = tree.map(([row, depth]) => {
    const bar = h("span", `span ${row.kind} ${toneOf(row.outcome)}`);
    return h(
      "div",
      {
        className: `row ${row.kind}`,
        role: "option",
        id: `span-${row.id}`,
        onpointerdown: chooser(row),
      },
      styled(nameLabel(row), { paddingLeft: `${Math.min(depth, 8) * 16}px` }),
      h("span", `number ${toneOf(row.outcome)}`, duration(row.duration)),
      h("span", "number", grouped(row.tokens_out, row.rough)),
      h(
        "span",
        { className: "lane", title: row.outcome },
        styled(bar, { left: percent(row.start - start), width: percent(row.duration ?? 0) }),
      ),
    );
  });
  return h(
    "div",
    "waterfall",
    h(
      "div",
      "row headings",
      h("span", {}, "Span"),
      h("span", "number", "Time"),
      h("span", "number", "Tokens out"),
      h("span", "lane", ticks),
    ),
    h("div", { role: "listbox", ariaLabel: "Spans" }, lines),
  );
}

/**
 * @param {"session" | "trace"} of
 * @returns {View}
 */
export function waterfallView(of) {
  const [title, chart, spans] = [h("div", "line title"), h("div"), h("div")];
  const [haveRowsChanged, hasRunChanged] = [changeDetector(), changeDetector()];
  /** @type {Row[]} */
  let order = [];
  /** @type {string | null} */
  let chosen = null;

  /** @type {(rows: Row[], total: number) => Promise<void>} */
  async function draw(rows, total) {
    const tree = nested(rows);
    order = tree.map(([row]) => row);
    const agent = rows.find((row) => row.kind === "agent");
    const run = agent && (await getReport()).agent_runs.find((run) => run.span_id === agent.id);
    const first = agent ?? order[0];
    const kind = of === "session" ? "Session of" : "Trace of";
    const notes = [
      first && dayAndTime(first.start),
      total > rows.length
        ? `${grouped(rows.length)} of ${counted(total, "span")}`
        : counted(total, "span"),
      run?.input_tokens &&
        `${counted(run.input_tokens, "token")} in and ${grouped(run.output_tokens)} out, as reported`,
      run?.cost_usd && `${dollars(run.cost_usd)} at list price`,
    ];
    fill(
      title,
      h("h2", {}, `${agent && of === "trace" ? "Run of" : kind} ${first?.server}`),
      h("span", "dim", notes.filter(Boolean).join(" · ")),
    );
    if (hasRunChanged(run ?? null)) fill(chart, run && of === "trace" && contextChart(run));
    fill(spans, lanes(tree));
  }

  return {
    element: h("div", "page", title, chart, spans),
    async update(parameters, status) {
      const found = await getWaterfall(parameters.get("of") ?? "", of);
      if (haveRowsChanged(found ?? status.loading === null)) {
        if (found) {
          await draw(found.rows, found.total);
        } else {
          fill(title);
          hasRunChanged(null);
          fill(chart);
          fill(
            spans,
            emptyState(status.loading === null ? `This ${of} was not found` : "Reading…"),
          );
        }
      }
      const call = parameters.get("call");
      for (const line of spans.querySelectorAll("[role=option]")) {
        line.ariaSelected = String(line.id === `span-${call}`);
        if (line.ariaSelected === "true" && call !== chosen)
          line.scrollIntoView({ block: "nearest" });
      }
      chosen = call;
    },
    move(rows) {
      const at = order.findIndex((row) => row.id === chosen);
      const next = order[Math.max(0, Math.min(order.length - 1, at + rows))];
      if (next) choose({ call: next.id });
    },
  };
}
