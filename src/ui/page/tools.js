// Each tool's totals, and what each server offers.

/** @import { Column, Peer, Server, Tool, View } from "./types.d.ts" */

import { getReport } from "./api.js";
import { apiHosts, timeSection } from "./apis.js";
import { changeDetector, fill, h, styled } from "./dom.js";
import { counted, dollars, duration, grouped } from "./format.js";
import { emptyState, facts, missingCosts } from "./parts.js";
import { link } from "./route.js";
import { sortableTable } from "./table.js";

const LEGEND =
  "Tokens are counted with the o200k_base tokenizer. Your model may count them differently. " +
  "~ marks a count that is estimated from samples or by a heuristic. " +
  "Carried tokens and cost come from the usage that model APIs reported.";

/** @type {(title: string, hint: string, value: (tool: Tool) => number | null) => Column<Tool>} */
const estimate = (title, hint, value) => ({
  title,
  hint,
  value,
  cell: (tool) => grouped(value(tool), tool.token_method !== "o200k_base"),
});

/** @type {(tool: Tool, only: string, text: string) => HTMLElement} */
const callsLink = (tool, only, text) =>
  h(
    "a",
    { href: link("calls", { server: tool.server, q: tool.tool, only }), className: only },
    text,
  );

/** @type {Column<Tool>[]} */
const COLUMNS = [
  {
    title: "Tool",
    isText: true,
    value: (tool) => tool.tool,
    cell: (tool) => callsLink(tool, "", tool.tool),
  },
  { title: "Server", isText: true, value: (tool) => tool.server, cell: (tool) => tool.server },
  { title: "Calls", value: (tool) => tool.calls, cell: (tool) => grouped(tool.calls) },
  {
    title: "Errors",
    value: (tool) => tool.errors,
    cell: (tool) => (tool.errors ? callsLink(tool, "failed", grouped(tool.errors)) : "0"),
  },
  { title: "p50", value: (tool) => tool.p50_ms, cell: (tool) => duration(tool.p50_ms) },
  { title: "p95", value: (tool) => tool.p95_ms, cell: (tool) => duration(tool.p95_ms) },
  estimate("Results", "Tokens in all of its results", (tool) => tool.result_tokens),
  {
    title: "Share",
    hint: "Its share of all tools' result tokens",
    value: (tool) => tool.result_share,
    cell(tool) {
      const percent = `${(tool.result_share * 100).toFixed(1)}%`;
      return h("span", "share", h("span", "meter", styled(h("span"), { width: percent })), percent);
    },
  },
  estimate("Mean", "Mean tokens per result", (tool) => tool.mean_result_tokens),
  estimate("Arguments", "Tokens in all of its arguments", (tool) => tool.argument_tokens),
  estimate("Definition", "Tokens in its description and schema", (tool) => tool.definition_tokens),
  {
    title: "Carried",
    hint: "The input tokens that its results took up in all later model calls",
    value: (tool) => tool.carried_tokens,
    cell: (tool) => grouped(tool.carried_tokens),
  },
  {
    title: "Cost",
    hint: "The cost of the carried tokens, at list price",
    value: (tool) => tool.carried_cost_usd,
    cell: (tool) => dollars(tool.carried_cost_usd),
  },
];

/** @type {(peer: Peer | null) => HTMLElement | null} */
const peerLine = (peer) =>
  peer &&
  h(
    "span",
    "line",
    h("bdi", {}, peer.name ?? "unnamed"),
    h("bdi", {}, peer.version),
    (peer.capabilities ?? []).map((name) => h("span", "tag", name)),
  );

/** @type {(client: Peer) => HTMLElement} */
const clientLine = (client) => h("div", {}, peerLine(client));

/** @type {(server: Server) => HTMLElement} */
function serverCard(server) {
  /** @type {(count: number) => string} */
  const tokens = (count) =>
    (server.definition_method === "o200k_base" ? "" : "~") + counted(count, "token");
  const size = `at most ${tokens(server.definition_tokens)} per turn`;
  const uncalled = `${server.uncalled_tools.join(", ")} (${tokens(server.uncalled_tokens)})`;
  return h(
    "article",
    "card",
    h("h3", {}, server.server),
    facts([
      ["Protocol", server.protocols.join(", ")],
      ["Server", peerLine(server.server_info)],
      ["Clients", server.clients.length > 0 && h("div", {}, server.clients.map(clientLine))],
      [
        "Definitions",
        server.listed_tools > 0 &&
          `${counted(server.listed_tools, "tool")}, ${size}; a host may load them on demand`,
      ],
      ["APIs", apiHosts(server)],
      ["Never called", server.uncalled_tools.length > 0 && uncalled],
    ]),
  );
}

/** @returns {View} */
export function toolsView() {
  const table = sortableTable(COLUMNS, "Results");
  const time = timeSection();
  const servers = h("div");
  const none = emptyState(
    "No tool has been called",
    h("p", {}, "Each tool's calls, errors, latency and tokens will be added up here."),
  );
  const tools = h("section", {}, table.element, h("p", "dim", LEGEND));
  const hasChanged = changeDetector();
  return {
    element: h("div", "page", none, tools, time.element, servers),
    async update() {
      const report = await getReport();
      if (!hasChanged([report.tools, report.servers, report.missing_costs])) return;
      const called = report.tools.filter((tool) => tool.calls > 0);
      none.hidden = called.length > 0;
      tools.hidden = !none.hidden;
      table.show(called);
      time.show(called);
      fill(
        servers,
        missingCosts(report.missing_costs),
        report.servers.length > 0 && h("h2", {}, "Servers"),
        report.servers.map(serverCard),
      );
    },
  };
}
