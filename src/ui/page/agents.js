// The lists of agents' sessions and runs.

/** @import { AgentRun, Column, Page, Row, Session } from "./types.d.ts" */

import { getCommands, getReport, getRows } from "./api.js";
import { RUN_COLUMNS, STARTED, USAGE, USAGE_LEGEND } from "./columns.js";
import { h } from "./dom.js";
import { dollars, grouped, inSeconds } from "./format.js";
import { anchor, command, emptyState, missingCosts, note, section } from "./parts.js";
import { link } from "./route.js";
import { numberColumn, table, textColumn } from "./table.js";

const RUNNING = { only: "pending", q: "invoke_agent", count: "500" };

/** @type {Column<Session>[]} */
const SESSION_COLUMNS = [
  textColumn(
    "Session",
    (it) => it.id,
    ({ id }) => anchor(link("session", { id }), id.slice(0, 8)),
  ),
  textColumn("Agent", (session) => session.agent),
  STARTED,
  numberColumn("Time", (session) => session.seconds, inSeconds),
  numberColumn(
    "Runs",
    (session) => session.runs,
    (count) => grouped(count),
  ),
  ...USAGE,
  numberColumn("Cache misses", (session) => session.cache_lost_cost_usd, dollars),
];

/**
 * The report has a run only once its first model call has ended.
 * @type {(row: Row) => AgentRun}
 */
const justStarted = (row) => ({
  agent: row.server,
  span_id: row.id,
  started: new Date(row.start).toISOString(),
  session: null,
  started_by: null,
  seconds: null,
  outcome: null,
  input_tokens: null,
  output_tokens: null,
  cost_usd: null,
  calls_without_usage: 0,
  turns: [],
  tools: [],
});

/** @type {Page} */
export async function agentsPage(status) {
  const { sessions, agent_runs, missing_costs } = await getReport();
  const open = status.pending > 0 ? (await getRows(RUNNING)).rows : [];
  const fresh = open.filter(
    (row) => row.kind === "agent" && agent_runs.every((run) => run.span_id !== row.id),
  );
  const runs = [...agent_runs, ...fresh.map(justStarted)].reverse();
  if (runs.length === 0) {
    const { state_option } = await getCommands();
    const how =
      "To see what a session cost, and which tool filled its context, start the agent through toolspan:";
    return [
      emptyState(
        "No agent runs",
        h("p", {}, how),
        command("toolspan agent", state_option, "-- claude"),
      ),
    ];
  }
  return [
    sessions.length > 0 &&
      section(
        "Sessions",
        table("sessions", SESSION_COLUMNS, sessions.toReversed(), (it) => it.id),
      ),
    section(
      "Runs",
      table("runs", RUN_COLUMNS, runs, (run) => run.span_id),
      note(USAGE_LEGEND),
    ),
    missingCosts(missing_costs),
  ];
}
