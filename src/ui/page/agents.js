// The list of agent runs.

/** @import { AgentRun, Column, View } from "./types.d.ts" */

import { getReport } from "./api.js";
import { changeDetector, fill, h } from "./dom.js";
import { dayAndTime, dollars, duration, grouped } from "./format.js";
import { command, emptyState, missingCosts, outcomeLabel } from "./parts.js";
import { link } from "./route.js";
import { sortableTable } from "./table.js";

/** @type {(run: AgentRun) => number} */
const turnsOf = (run) => run.turns.reduce((most, turn) => Math.max(most, turn.turn), 0);

/** @type {(run: AgentRun) => string} */
const topToolOf = (run) => (run.tools[0]?.carried_tokens ? run.tools[0].tool : "–");

/** @type {(title: string, value: (run: AgentRun) => number | null, show: (value: number | null) => string) => Column<AgentRun>} */
const figure = (title, value, show) => ({ title, value, cell: (run) => show(value(run)) });

/** @type {Column<AgentRun>[]} */
const COLUMNS = [
  {
    title: "Agent",
    isText: true,
    value: (run) => run.agent,
    cell: (run) => h("a", { href: link("trace", { of: run.span_id }) }, run.agent),
  },
  {
    title: "Started",
    isText: true,
    value: (run) => Date.parse(run.started),
    cell: (run) => dayAndTime(run.started),
  },
  {
    title: "Outcome",
    isText: true,
    value: (run) => run.outcome ?? "",
    cell: (run) => outcomeLabel(run.outcome ?? "pending"),
  },
  { title: "Most carried tokens", isText: true, value: topToolOf, cell: topToolOf },
  figure("Time", (run) => run.seconds && run.seconds * 1000, duration),
  figure("Turns", turnsOf, grouped),
  figure("Input", (run) => run.input_tokens, grouped),
  figure("Output", (run) => run.output_tokens, grouped),
  figure("Cost", (run) => run.cost_usd, dollars),
];

/** @returns {View} */
export function agentsView() {
  const table = sortableTable(COLUMNS, "Started");
  const runs = h(
    "section",
    {},
    table.element,
    h("p", "dim", "Tokens are as the provider reported them, and cost is at list price."),
  );
  const none = emptyState(
    "No agent runs",
    h(
      "p",
      {},
      "To see each turn's billed tokens, and which tool filled the context, start the agent through toolspan:",
    ),
    command("toolspan agent -- claude"),
  );
  const missing = h("div");
  const hasChanged = changeDetector();
  return {
    element: h("div", "page", none, runs, missing),
    async update() {
      const { agent_runs, missing_costs } = await getReport();
      if (!hasChanged([agent_runs, missing_costs])) return;
      none.hidden = agent_runs.length > 0;
      runs.hidden = !none.hidden;
      table.show(agent_runs);
      fill(missing, missingCosts(missing_costs));
    },
  };
}
