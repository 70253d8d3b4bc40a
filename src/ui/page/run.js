// The view of an agent run, or of a trace that has none.

/** @import { AgentRun, AgentTool, Child, Column, Page, Row, Turn } from "./types.d.ts" */

import { getReport } from "./api.js";
import { contextChart } from "./chart.js";
import { CARRIED, CONTEXT, callsAndErrors, lastTurn } from "./columns.js";
import { conversation } from "./conversation.js";
import { h } from "./dom.js";
import {
  counted,
  dayAndTime,
  dollars,
  duration,
  grouped,
  inSeconds,
  markOfUsage,
} from "./format.js";
import {
  anchor,
  callLink,
  emptyState,
  facts,
  note,
  outcomeLabel,
  section,
  switcher,
} from "./parts.js";
import { link, linkWith, parameter } from "./route.js";
import { stateOf } from "./rows.js";
import { numberColumn, table, textColumn } from "./table.js";
import { chosenWaterfall, lanes } from "./waterfall.js";

/** @type {(title: string, value: (turn: Turn) => number | null) => Column<Turn>} */
const count = (title, value) => numberColumn(title, value, (count) => grouped(count));

/** @type {Column<Turn>[]} */
const TURN_COLUMNS = [
  {
    title: "Turn",
    isText: true,
    value: (turn) => turn.turn,
    cell: (turn) => callLink(turn.span_id, turn.side_call ? "side call" : `${turn.turn}`),
  },
  textColumn("Model", (turn) => turn.model ?? "–"),
  textColumn(
    "Outcome",
    (turn) => turn.outcome,
    (turn) => outcomeLabel(turn.outcome),
  ),
  count("Input", (turn) => turn.input_tokens),
  count("Cached", (turn) => turn.cache_read_tokens),
  count("Output", (turn) => turn.output_tokens),
  numberColumn("Cost", (turn) => turn.cost_usd, dollars),
  textColumn("After", (turn) => turn.after_tools.join(", ")),
];

/** @type {(run: AgentRun) => Child[]} */
function figures({ agent, turns, tools }) {
  /** @type {(tool: AgentTool, only?: string) => string} */
  const calls = ({ tool }, only) => link("calls", { server: agent, tool, only });
  /** @type {Column<AgentTool>[]} */
  const columns = [
    textColumn(
      "Tool",
      (tool) => tool.tool,
      (tool) => anchor(calls(tool), tool.tool),
    ),
    ...callsAndErrors((/** @type {AgentTool} */ tool) => calls(tool, "failed")),
    CONTEXT,
    ...CARRIED,
  ];
  if (tools.some((tool) => tool.sub_agent_tokens !== null)) {
    /** @type {(tokens: number | null, tool: AgentTool) => string} */
    const spent = (tokens, { sub_agent_cost_usd: cost }) =>
      tokens === null || cost !== null ? dollars(cost) : counted(tokens, "token");
    columns.push(numberColumn("Sub-agents", (tool) => tool.sub_agent_tokens, spent));
  }
  return [
    section(
      "By turn",
      table("turns", TURN_COLUMNS, turns, (turn) => turn.span_id),
    ),
    tools.length > 0 &&
      section(
        "By tool",
        table("run_tools", columns, tools, (tool) => tool.tool),
      ),
  ];
}

/** @type {(row: Row, run: AgentRun | undefined) => Child[]} */
function tiles(row, run) {
  const mark = run ? markOfUsage(run) : "";
  /** @type {[string, string][]} */
  const all = [
    ["Cost", dollars(run?.cost_usd ?? null)],
    ["Time", run?.outcome ? inSeconds(run.seconds) : duration(row.duration)],
    ["Turns", grouped(run ? lastTurn(run) : null)],
    ["Input", grouped(run?.input_tokens ?? null, mark)],
    ["Output", grouped(run?.output_tokens ?? null, mark)],
  ];
  const missing = `${counted(run?.calls_without_usage ?? 0, "model call")} had no usage, so the tokens are lower bounds.`;
  return [facts(all, "tiles"), mark && note(missing)];
}

export const traceScope = () => (parameter("whole") ? "trace" : "run");

/** @type {Page} */
export async function runPage(status) {
  const found = await chosenWaterfall(traceScope());
  if (!found)
    return [emptyState(status.loading === null ? "This trace was not found" : "Reading…")];
  const row = traceScope() === "run" ? found.run : null;
  if (!row) {
    const [first = found.of] = found.rows;
    const about = `${dayAndTime(first.start)} · ${counted(found.total, "span")}`;
    const heading = h(
      "div",
      "line title",
      h("h1", {}, `Trace of ${first.server}`),
      h("span", "dim", about),
    );
    return [heading, lanes(found)];
  }
  const report = await getReport();
  const run = report.agent_runs.find((run) => run.span_id === row.id);
  const heading = h(
    "div",
    "line title",
    h("h1", {}, `Run of ${row.server}`),
    outcomeLabel(stateOf(row)),
    h("span", "dim", dayAndTime(row.start)),
    run?.session && anchor(link("session", { id: run.session }), "Its session"),
    run?.started_by &&
      anchor(link("trace", { of: run.started_by, call: run.started_by }), "Its caller"),
    found.trace_total > found.total && anchor(linkWith({ whole: "1" }), "Whole trace"),
    h(
      "span",
      "end",
      switcher("show", { "": "Timeline", conversation: "Conversation", figures: "Figures" }),
    ),
  );
  const top = [heading, ...tiles(row, run)];
  if (run && parameter("show") === "conversation") return [...top, ...(await conversation(run))];
  if (run && parameter("show") === "figures") return [...top, ...figures(run)];
  const servers = report.servers.map((server) => server.server);
  return [...top, run && contextChart([run], servers), lanes(found)];
}
