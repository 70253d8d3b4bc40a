// What a row of the list says about its call.

/** @import { Row } from "./types.d.ts" */

import { grouped } from "./format.js";

const FAILURES = ["tool_error", "error", "cancelled", "unanswered"];

/** @type {(call: {outcome: string}) => boolean} */
export const hasFailed = ({ outcome }) => FAILURES.includes(outcome);

/** @type {(outcome: string) => string} */
export function toneOf(outcome) {
  if (hasFailed({ outcome })) return "bad";
  return { ok: "good", pending: "pending", running: "pending" }[outcome] ?? "plain";
}

/** @type {(row: Row) => string} */
export const stateOf = (row) =>
  row.kind === "agent" && row.outcome === "pending" ? "running" : row.outcome;

/** @type {(row: Row) => string | null} */
export function toolOf({ kind, name }) {
  if (kind === "task" || kind === "model_tool") return name.slice(name.indexOf(" ") + 1);
  return kind === "tool" ? name : null;
}

/** @type {(row: Row) => boolean} */
export const isAgents = (row) =>
  row.kind === "agent" || row.kind === "model_tool" || row.turn !== null;

/** @type {(row: Row) => string} */
const markOf = (row) => (row.at_least ? ">" : row.rough ? "~" : "");

/** @type {(row: Row) => string} */
export const tokensIn = (row) => grouped(row.tokens_in, markOf(row));

/** @type {(row: Row) => string} */
export const tokensOut = (row) =>
  row.uncounted && row.tokens_out === null ? "too large" : grouped(row.tokens_out, markOf(row));
