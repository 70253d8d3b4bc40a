// Columns that several tables have.

/** @import { AgentRun, Column, ContextCost } from "./types.d.ts" */

import { h } from "./dom.js";
import { dayAndTime, dollars, grouped, inSeconds, markOfMethod, markOfUsage } from "./format.js";
import { anchor, outcomeLabel } from "./parts.js";
import { link } from "./route.js";
import { numberColumn, textColumn } from "./table.js";

/** @type {<T extends {token_method: string}>(title: string, value: (row: T) => number | null, hint: string) => Column<T>} */
export const estimate = (title, value, hint) =>
  numberColumn(title, value, (count, row) => grouped(count, markOfMethod(row.token_method)), hint);

/** @type {<T extends {calls: number, errors: number}>(failed: (row: T) => string | null) => Column<T>[]} */
export const callsAndErrors = (failed) => [
  numberColumn(
    "Calls",
    (row) => row.calls,
    (count) => grouped(count),
  ),
  numberColumn(
    "Errors",
    (row) => row.errors,
    (count, row) => {
      const href = count ? failed(row) : null;
      return href ? anchor(href, grouped(count)) : grouped(count);
    },
  ),
];

/** @type {Column<ContextCost>} */
export const CONTEXT = numberColumn(
  "Context",
  (row) => row.context_tokens,
  (count, row) => (count === null ? "–" : `${grouped(count)} (${row.context_method})`),
  "The tokens that its results added to the model's input",
);

/** @type {Column<ContextCost>[]} */
export const CARRIED = [
  numberColumn(
    "Carried",
    (row) => row.carried_tokens,
    (count, row) => grouped(count, row.carried_is_estimated ? "~" : ""),
    "The input tokens that its results took up in all later model calls",
  ),
  numberColumn(
    "Cost",
    (row) => row.carried_cost_usd,
    dollars,
    "The cost of the carried tokens, at list price",
  ),
];

/** @type {Column<{started: string}>} */
export const STARTED = textColumn(
  "Started",
  (row) => row.started,
  (row) => h("time", {}, dayAndTime(row.started)),
);

/** @type {Column<Pick<AgentRun, "input_tokens" | "output_tokens" | "cost_usd" | "calls_without_usage">>[]} */
export const USAGE = [
  numberColumn(
    "Input",
    (row) => row.input_tokens,
    (count, row) => grouped(count, markOfUsage(row)),
  ),
  numberColumn(
    "Output",
    (row) => row.output_tokens,
    (count, row) => grouped(count, markOfUsage(row)),
  ),
  numberColumn("Cost", (row) => row.cost_usd, dollars),
];
export const USAGE_LEGEND =
  "Tokens are as the provider reported them, and cost is at list price. " +
  "> marks a lower bound, because some model calls had no usage.";

/** @type {(run: AgentRun) => number | null} */
export const lastTurn = (run) =>
  run.turns.reduce((last, call) => Math.max(last, call.turn), 0) || null;

/** @type {Column<AgentRun>[]} */
export const RUN_COLUMNS = [
  textColumn(
    "Agent",
    (run) => run.agent,
    (run) =>
      anchor(link("trace", { of: run.span_id }), run.agent, run.started_by && " (sub-agent)"),
  ),
  STARTED,
  textColumn(
    "Outcome",
    (run) => run.outcome ?? "",
    (run) => outcomeLabel(run.outcome ?? "running"),
  ),
  numberColumn("Time", (run) => run.seconds, inSeconds),
  numberColumn("Turns", lastTurn, (count) => grouped(count)),
  ...USAGE,
];
