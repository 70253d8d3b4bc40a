// The view of a session. An agent's has its cost, its time and what would have saved most. An MCP
// session has its waterfall.

/** @import { Child, Page, Report, Saving, Session } from "./types.d.ts" */

import { getReport } from "./api.js";
import { contextChart, legendRow } from "./chart.js";
import { RUN_COLUMNS, USAGE_LEGEND } from "./columns.js";
import { h, styled } from "./dom.js";
import {
  counted,
  dayAndTime,
  dollars,
  grouped,
  inSeconds,
  markOfUsage,
  percent,
  sentence,
} from "./format.js";
import { emptyState, facts, missingCosts, note, section, serverLink } from "./parts.js";
import { currentRoute, link, parameter, remember } from "./route.js";
import { isAgents } from "./rows.js";
import { table } from "./table.js";
import { chosenWaterfall, lanes } from "./waterfall.js";

const SERVER_COLOURS = 7;

/** @type {(saving: Saving) => HTMLElement} */
function savingCard({ cost_usd, tokens, seconds, share, message, advice }) {
  const amount =
    cost_usd !== null
      ? dollars(cost_usd)
      : tokens !== null
        ? counted(tokens, "token")
        : inSeconds(seconds);
  return h(
    "article",
    "saving",
    h("div", {}, h("strong", {}, amount), h("div", "dim", percent(share))),
    h("div", {}, h("p", {}, sentence(message)), note(advice)),
  );
}

/** @type {(session: Session, servers: string[]) => HTMLElement} */
function timeCard({ time, seconds }, servers) {
  /** @type {(byServer: Record<string, number>, what: string) => {name: string, seconds: number, href?: string}[]} */
  const ofServers = (byServer, what) =>
    Object.entries(byServer).map(([name, seconds]) => ({
      name: `${name}'s ${what}`,
      seconds,
      href: servers.includes(name) ? link("server", { name }) : undefined,
    }));
  const waits = [
    ...ofServers(time.tool_seconds, "tools"),
    ...ofServers(time.start_up_seconds, "start-up"),
  ];
  const parts = [
    { name: "The model", seconds: time.model_seconds, colour: "thinking" },
    { name: "Retries after rate limits", seconds: time.retry_seconds, colour: "retries" },
    ...waits.map((wait, at) => ({ ...wait, colour: `series-${at % SERVER_COLOURS}` })),
    { name: "The host or the user", seconds: time.other_seconds, colour: "rest" },
  ]
    .filter((part) => part.seconds > 0)
    .sort((first, second) => second.seconds - first.seconds);
  const pieces = parts.map((part) =>
    styled(h("span", part.colour), { width: percent(part.seconds / seconds, 2) }),
  );
  const legend = parts.map((part) => legendRow({ ...part, note: inSeconds(part.seconds) }));
  return h(
    "section",
    "card time",
    h("h2", {}, "Where the time went"),
    h("div", "split", pieces),
    h("ul", "legend", legend),
  );
}

/** @type {(session: Session, report: Report) => Child[]} */
function agentSession(session, report) {
  const runs = report.agent_runs.filter((run) => run.session === session.id);
  const servers = report.servers.map((server) => server.server);
  const mark = markOfUsage(session);
  /** @type {[number, string][]} */
  const counts = [
    [session.runs, "run"],
    [session.sub_agents, "sub-agent"],
    [session.model_calls, "model call"],
    [session.tool_calls, "tool call"],
    [session.compactions, "compaction"],
  ];
  const about = counts.filter(([count]) => count > 0).map((pair) => counted(...pair));
  const lost = session.cache_lost_cost_usd;
  const quota = Object.entries(session.quota).map(([window, used]) =>
    note(`${percent(used)} of the account's ${window} quota is used.`),
  );
  return [
    h(
      "div",
      "line title",
      h("h1", {}, `Session of ${session.agent}`),
      h("span", "dim", [dayAndTime(session.started), ...about].join(" · ")),
      h("code", "end dim", session.id),
    ),
    facts(
      [
        ["Cost", dollars(session.cost_usd)],
        ["Time", inSeconds(session.seconds)],
        ["Input", grouped(session.input_tokens, mark)],
        ["Cached", grouped(session.cache_read_tokens)],
        ["Output", grouped(session.output_tokens, mark)],
        [
          "Cache misses",
          lost === null ? counted(session.cache_lost_tokens, "token") : dollars(lost),
        ],
      ],
      "tiles",
    ),
    ...quota,
    h(
      "div",
      "columns",
      h(
        "section",
        "card",
        h("h2", {}, "What would have saved most"),
        session.savings.length ? session.savings.map(savingCard) : note("Nothing stands out."),
      ),
      timeCard(session, servers),
    ),
    contextChart(
      runs.filter((run) => run.started_by === null),
      servers,
    ),
    section(
      "Runs",
      table("runs", RUN_COLUMNS, runs, (run) => run.span_id),
      note(USAGE_LEGEND),
    ),
    session.cost_usd === null &&
      missingCosts(report.missing_costs.filter((row) => row.server === session.agent)),
  ];
}

/**
 * The parameter `id` names an agent's session, and `of` any call of a session.
 * @type {Page}
 */
export async function sessionPage(status) {
  const found = parameter("id") ? null : await chosenWaterfall("session");
  if (!found || isAgents(found.of)) {
    const report = await getReport();
    const run = report.agent_runs.find((run) => run.span_id === found?.run?.id);
    const session = report.sessions.find(({ id }) => id === (parameter("id") || run?.session));
    if (session && currentRoute().view === "session") remember({ id: session.id, of: "" });
    if (session) return agentSession(session, report);
  }
  if (!found)
    return [emptyState(status.loading === null ? "This session was not found" : "Reading…")];
  const { of, rows, total } = found;
  const about = `${dayAndTime((rows[0] ?? of).start)} · ${counted(total, "span")}`;
  const name = isAgents(of) ? of.server : serverLink(of.server);
  return [
    h("div", "line title", h("h1", {}, "Session of ", name), h("span", "dim", about)),
    lanes(found),
  ];
}
