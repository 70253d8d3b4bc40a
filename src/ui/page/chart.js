// Charts how an agent's context grew. Each bar is one turn's input, divided by part or by tool.

/** @import { AgentRun, Child, Turn } from "./types.d.ts" */

import { h, keyed, styled } from "./dom.js";
import { counted, dollars, grouped, roundStep } from "./format.js";
import { anchor, callLink, note, switcher } from "./parts.js";
import { choose, link, parameter } from "./route.js";
import { hasFailed } from "./rows.js";

/** The style sheet has this many colours for tools, and as many for servers' definitions. */
const TOOL_COLOURS = 7;
const DEFINITION_COLOURS = 3;
const MAX_LABELS = 20;
const MAX_LEGEND_ROWS = 12;
const MAX_NOTES = 20;
const ESTIMATED =
  "Each total is as reported, and its parts are estimates. The legend has the last turn's parts.";

/** @typedef {{name: string, colour: string, href?: string, note?: string, tokens(turn: Turn): number}} Series */
/** @typedef {{turn: Turn, label: string}} Bar */

/** @type {(counts: Record<string, number> | undefined, name: string) => number} */
const countOf = (counts, name) => (counts && Object.hasOwn(counts, name) ? (counts[name] ?? 0) : 0);

/** @type {(turns: Turn[], servers: string[]) => Series[]} */
function byPart(turns, servers) {
  const defined = new Set(turns.flatMap((turn) => Object.keys(turn.context?.definitions ?? {})));
  /** @type {(name: string, part: "instructions" | "results" | "conversation") => Series} */
  const plain = (name, part) => ({
    name,
    colour: part,
    tokens: (turn) => turn.context?.[part] ?? 0,
  });
  /** @type {(server: string, at: number) => Series} */
  const definitions = (server, at) => ({
    name: `Definitions: ${server}`,
    colour: `definitions-${at % DEFINITION_COLOURS}`,
    href: servers.includes(server) ? link("server", { name: server }) : undefined,
    tokens: (turn) => countOf(turn.context?.definitions, server),
  });
  const last = turns.findLast((turn) => turn.context);
  return [
    plain("Instructions", "instructions"),
    ...[...defined].map(definitions),
    plain("Conversation", "conversation"),
    { ...plain("Tool results", "results"), href: link("tools", {}) },
  ].map((series) => ({ ...series, note: last && grouped(series.tokens(last), "~") }));
}

/** @type {(run: AgentRun) => Series[]} */
const byTool = (run) =>
  run.tools.map(({ tool, context_tokens, context_method }, at) => ({
    name: tool,
    colour: at < TOOL_COLOURS ? `series-${at}` : "others",
    href: link("calls", { server: run.agent, tool }),
    note:
      context_tokens === null
        ? "from earlier runs"
        : `+${grouped(context_tokens)} (${context_method})`,
    tokens: (turn) => countOf(turn.carried_tokens, tool),
  }));

/**
 * A turn's bar is its last model call. The earlier ones failed, and side calls are no turns.
 * @type {(run: AgentRun) => Turn[]}
 */
const turnsOf = (run) => [
  ...new Map(run.turns.filter((call) => !call.side_call).map((call) => [call.turn, call])).values(),
];

/** @type {(bars: Bar[], all: Series[], most: number) => HTMLElement} */
function plot(bars, all, most) {
  const step = Math.max(1, roundStep(most, 4));
  const steps = Math.ceil(most / step);
  /** @type {(tokens: number, whole?: number) => string} */
  const height = (tokens, whole = step * steps) => `${(100 * tokens) / whole}%`;
  const labelEvery = Math.ceil(bars.length / MAX_LABELS);

  /** @type {(bar: Bar, at: number) => HTMLElement} */
  const bar = ({ turn, label }, at) => {
    const parts = all.filter((series) => series.tokens(turn) > 0);
    const input = turn.input_tokens;
    const cost = turn.cost_usd === null ? "" : `, ${dollars(turn.cost_usd)}`;
    const title = [
      `Turn ${label}: ${input === null ? "no usage" : counted(input, "token")}${cost}`,
      ...parts.map((series) => `${series.name}: ${grouped(series.tokens(turn))}`),
      ...(turn.cache_miss ? [`Cache miss: ${turn.cache_miss.message}`] : []),
    ].join("\n");
    const stack = parts.map((it) =>
      styled(h("span", it.colour), { height: height(it.tokens(turn), input ?? 1) }),
    );
    const element = h(
      "button",
      {
        type: "button",
        className: "bar",
        title,
        ariaLabel: title,
        ariaPressed: String(turn.span_id === parameter("call")),
        // The arrow keys reach the same calls in the waterfall, without a stop for each turn.
        tabIndex: -1,
        onclick: () => choose({ call: turn.span_id }),
      },
      styled(h("span", "stack rest", stack), { height: height(input ?? 0) }),
      turn.cache_miss && h("span", "flag", "▼"),
      input === null && h("span", "dim", "?"),
      at % labelEvery === 0 && h("small", {}, label),
    );
    return keyed(turn.span_id, element);
  };
  const rules = Array.from({ length: steps + 1 }, (_, at) =>
    styled(h("div", "rule", h("small", {}, grouped(at * step))), { bottom: height(at * step) }),
  );
  const region = { className: "bars", role: "group", ariaLabel: "Turns", tabIndex: 0 };
  return h("div", "plot", rules, h("div", region, bars.map(bar)));
}

/** @type {(series: Pick<Series, "name" | "colour" | "href" | "note">) => HTMLElement} */
export const legendRow = ({ name, colour, href, note }) =>
  h(
    "li",
    {},
    h("span", `swatch ${colour}`),
    h("span", "text", href ? anchor(href, name) : name),
    h("span", "dim", note),
  );

/** @type {(bars: Bar[], calls: Turn[]) => Child[]} */
function remarks(bars, calls) {
  const labels = new Map(bars.map(({ turn, label }) => [turn, label]));
  /** @type {(call: Turn) => string} */
  const nameOf = (call) => {
    if (labels.has(call)) return `turn ${labels.get(call)}`;
    if (call.side_call) return call.compaction ? "compaction" : "side call";
    return `${hasFailed(call) ? "failed" : "earlier"} attempt at turn ${call.turn}`;
  };
  const misses = calls.flatMap((call) => {
    const miss = call.cache_miss;
    if (!miss) return [];
    const name = callLink(call.span_id, `Cache miss in ${nameOf(call)}`);
    return h("p", "miss", h("span", "flag", "▼ "), name, `: ${miss.message}.`);
  });
  const others = calls.filter((call) => !labels.has(call));
  /** @type {(call: Turn) => HTMLElement} */
  const other = (call) =>
    callLink(
      call.span_id,
      nameOf(call),
      call.input_tokens !== null && ` (${counted(call.input_tokens, "token")})`,
    );
  /** @type {(list: unknown[]) => Child} */
  const rest = (list) =>
    list.length > MAX_NOTES && h("span", "dim", `and ${list.length - MAX_NOTES} more`);
  return [
    ...misses.slice(0, MAX_NOTES),
    rest(misses),
    others.length > 0 &&
      h(
        "div",
        "line apart",
        h("span", "dim", "Not in the chart:"),
        others.slice(0, MAX_NOTES).map(other),
        rest(others),
      ),
  ];
}

/**
 * Several runs share one chart, in which "2.3" is the second run's third turn.
 * @type {(runs: AgentRun[], servers: string[]) => HTMLElement}
 */
export function contextChart(runs, servers) {
  const only = runs.length === 1 ? runs[0] : undefined;
  const bars = runs.flatMap((run, at) =>
    turnsOf(run).map((turn) => ({ turn, label: only ? `${turn.turn}` : `${at + 1}.${turn.turn}` })),
  );
  const turns = bars.map((bar) => bar.turn);
  const most = turns.reduce((most, turn) => Math.max(most, turn.input_tokens ?? 0), 0);
  const hasParts = turns.some((turn) => turn.context);
  const isByTool = only && (parameter("by") === "tool" || !hasParts);
  const series = isByTool ? byTool(only) : byPart(turns, servers);
  const all = series.filter((it) => turns.some((turn) => it.tokens(turn) > 0));
  const rest = isByTool ? [{ name: "Everything but tool results", colour: "rest" }] : [];
  const legend = [...all.slice(0, MAX_LEGEND_ROWS), ...rest].map(legendRow);
  return h(
    "section",
    "card",
    h(
      "div",
      "line",
      h("h2", {}, "Input tokens by turn"),
      only && hasParts && h("span", "end", switcher("by", { "": "By part", tool: "By tool" })),
    ),
    most === 0
      ? note("No turn has reported its usage.")
      : h("div", "chart", plot(bars, all, most), h("ul", "legend", legend)),
    remarks(
      bars,
      runs.flatMap((run) => run.turns),
    ),
    most > 0 && !isByTool && note(ESTIMATED),
  );
}
