// Each tool's totals, and a card for each server.

/** @import { Column, HostTool, Page, Tool } from "./types.d.ts" */

import { getReport } from "./api.js";
import { apiSections, keyOfTool } from "./apis.js";
import { CARRIED, CONTEXT, callsAndErrors, estimate } from "./columns.js";
import { h } from "./dom.js";
import { counted, duration, grouped, percent } from "./format.js";
import { anchor, emptyState, meter, missingCosts, note, section, serverLink } from "./parts.js";
import { link } from "./route.js";
import { serverCards } from "./server.js";
import { numberColumn, table, textColumn } from "./table.js";

const LEGEND =
  "Tokens are counted with the o200k_base tokenizer. Your model may count them differently. " +
  "~ marks a count that is partly estimated. " +
  "Carried tokens and cost come from the usage that model APIs reported.";

/** @type {(tool: Tool, only?: string) => string} */
const callsOf = ({ server, tool }, only) => link("calls", { server, tool, only });

/** @type {Column<Tool>[]} */
const NAMES = [
  textColumn(
    "Tool",
    (tool) => tool.tool,
    (tool) => anchor(callsOf(tool), tool.tool),
  ),
  textColumn(
    "Server",
    (tool) => tool.server,
    (tool) => serverLink(tool.server),
  ),
];

/** @type {Column<Tool>[]} */
const TOKEN_COLUMNS = [
  ...NAMES,
  estimate("Results", (tool) => tool.result_tokens, "Tokens in all of its results"),
  numberColumn(
    "Share",
    (tool) => tool.result_share,
    (_, { result_share }) => h("span", "share", meter(result_share), percent(result_share, 1)),
    "Its share of all tools' result tokens",
  ),
  estimate("Mean", (tool) => tool.mean_result_tokens, "Mean tokens per result"),
  estimate("Arguments", (tool) => tool.argument_tokens, "Tokens in all of its arguments"),
  estimate("Definition", (tool) => tool.definition_tokens, "Tokens in its description and schema"),
  ...CARRIED,
];

/** @type {Column<Tool>[]} */
const CALL_COLUMNS = [
  ...NAMES,
  ...callsAndErrors((/** @type {Tool} */ tool) => callsOf(tool, "failed")),
  numberColumn("p50", (tool) => tool.p50_ms, duration),
  numberColumn("p95", (tool) => tool.p95_ms, duration),
  numberColumn("Max", (tool) => tool.max_ms, duration),
];

/** @type {(tool: HostTool, only?: string) => string} */
const hostCallsOf = ({ agent, tool }, only) => link("calls", { server: agent, tool, only });

/** @type {Column<HostTool>[]} */
const HOST_COLUMNS = [
  textColumn(
    "Tool",
    (tool) => tool.tool,
    (tool) => anchor(hostCallsOf(tool), tool.tool),
  ),
  textColumn("Agent", (tool) => tool.agent),
  ...callsAndErrors((/** @type {HostTool} */ tool) => hostCallsOf(tool, "failed")),
  CONTEXT,
  ...CARRIED,
];

/** @type {Page} */
export async function toolsPage() {
  const report = await getReport();
  const called = report.tools.filter((tool) => tool.calls > 0 || tool.result_tokens > 0);
  const cuts = called.map(
    ({ tool, cut_results: cut }) =>
      cut &&
      note(
        `The host cut ${counted(cut.count, "result")} of ${tool} from ${grouped(cut.returned_tokens)} tokens ` +
          `to ${grouped(cut.sent_tokens)}, or moved the rest to a file.`,
      ),
  );
  const uncounted = report.servers.map(
    ({ server, uncounted_results: count }) =>
      count > 0 &&
      note(`Not counted: ${counted(count, "result")} of ${server}, too large to read.`),
  );
  const { host_tools } = report;
  const hint = h("p", {}, "Each tool's calls, errors, latency and tokens will be added up here.");
  return [
    called.length + host_tools.length === 0 && emptyState("No tool has been called", hint),
    called.length > 0 &&
      section(
        "Tokens",
        table("tokens", TOKEN_COLUMNS, called, keyOfTool),
        uncounted,
        cuts,
        note(LEGEND),
      ),
    called.length > 0 && section("Calls", table("calls", CALL_COLUMNS, called, keyOfTool)),
    host_tools.length > 0 &&
      section(
        "Agents' own tools",
        table("host_tools", HOST_COLUMNS, host_tools, (tool) => `${tool.agent} ${tool.tool}`),
        note("These are built into the host, or belong to a server that toolspan did not trace."),
      ),
    ...apiSections(called),
    missingCosts(report.missing_costs),
    serverCards(report),
  ];
}
