// A server's card, and its page: what it said about itself, each definition, its sessions and its findings.

/** @import { Call, Child, Definition, Page, Peer, Report, Row, Server, Tool } from "./types.d.ts" */

import { getCall, getReport, getRows } from "./api.js";
import { apiHosts } from "./apis.js";
import { parsed, textBlock } from "./body.js";
import { h, keyed } from "./dom.js";
import { counted, dayAndTime, dollars, markOfMethod, sentence } from "./format.js";
import {
  anchor,
  emptyState,
  facts,
  findingCard,
  findingTag,
  fold,
  note,
  outcomeLabel,
  section,
  serverLink,
} from "./parts.js";
import { link, parameter } from "./route.js";

/** A listing may have several pages, so the definitions come from this many of the latest replies. */
const MAX_LISTINGS = 8;
const MAX_SESSIONS = 20;
const MAX_TOOLS = 500;

/** The replies that the page was last drawn from. */
let known = /** @type {Map<string, Call | null>} */ (new Map());

/** @type {(peer: Peer) => HTMLElement} */
const peerLine = (peer) =>
  h(
    "div",
    "line",
    h("bdi", {}, peer.name ?? "unnamed"),
    h("bdi", {}, peer.version),
    (peer.capabilities ?? []).map((name) => h("span", "tag", name)),
  );

/** @type {(server: Server) => HTMLElement} */
function serverFacts(server) {
  const { listed_tools, uncalled_tools, uncounted_results, unobserved_bytes, model_calls } = server;
  const missing =
    server.unread_calls > 0
      ? `with ${counted(server.unread_calls, "call")} that no figure includes`
      : "so calls may be missing";
  /** @type {(count: number) => string} */
  const tokens = (count) => markOfMethod(server.definition_method) + counted(count, "token");
  const size = `at most ${tokens(server.definition_tokens)} per turn; a host may load them on demand`;
  return facts([
    ["Protocol", server.protocols.join(", ")],
    ["Server", server.server_info && peerLine(server.server_info)],
    ["Clients", server.clients.length > 0 && h("div", {}, server.clients.map(peerLine))],
    ["Definitions", listed_tools > 0 && `${counted(listed_tools, "tool")}, ${size}`],
    [
      "Never called",
      uncalled_tools.length > 0 &&
        `${uncalled_tools.join(", ")} (${tokens(server.uncalled_tokens)})`,
    ],
    ["APIs", apiHosts(server)],
    [
      "Models",
      model_calls && `${counted(model_calls.calls, "call")}, ${dollars(model_calls.cost_usd)}`,
    ],
    [
      "Not counted",
      uncounted_results > 0 && `${counted(uncounted_results, "result")}, too large to read`,
    ],
    [
      "Not read",
      unobserved_bytes + server.unread_calls > 0 &&
        `${counted(unobserved_bytes, "byte")}, ${missing}`,
    ],
  ]);
}

/** @type {(report: Report) => Child} */
export function serverCards({ servers, findings }) {
  const failures = findings.filter((finding) => finding.kind === "server_failed");
  const names = new Set([...servers, ...failures].map((it) => it.server));
  const cards = [...names].map((name) => {
    const server = servers.find((it) => it.server === name);
    const kinds = new Set(findings.filter((it) => it.server === name).map((it) => it.kind));
    const card = h(
      "article",
      "card",
      h(
        "div",
        "line title",
        h("h3", {}, serverLink(name)),
        [...kinds].map(findingTag),
        h("span", "end", anchor(link("server", { name }), "Definitions, sessions and findings")),
      ),
      failures.filter((it) => it.server === name).map((it) => h("p", {}, sentence(it.message))),
      server && serverFacts(server),
    );
    return keyed(name, card);
  });
  return cards.length > 0 && section("Servers", cards);
}

/** @type {(server: string, method: string, count: number) => Promise<Row[]>} */
async function latest(server, method, count) {
  const { rows } = await getRows({ server, q: `${method} -notifications/`, count: String(count) });
  return rows.filter((row) => row.name === method);
}

/** @type {(rows: Row[]) => Promise<({tools?: Definition[], instructions?: unknown} | undefined)[]>} */
async function resultsOf(rows) {
  const answered = rows.filter((row) => row.outcome === "ok");
  const calls = await Promise.all(answered.map(({ id }) => known.get(id) ?? getCall(id)));
  known = new Map(answered.map(({ id }, at) => [id, calls[at] ?? null]));
  return calls.map(
    (call) => /** @type {{result?: {}} | null} */ (parsed(call?.detail?.response))?.result,
  );
}

/** @type {(tool: Tool, definition: Definition | undefined) => HTMLElement} */
function definitionCard({ server, tool, calls, definition_tokens, token_method }, definition) {
  /** @type {(label: string, schema: unknown) => Child} */
  const schema = (label, schema) =>
    schema !== undefined &&
    fold(`${tool} ${label}`, label, () => textBlock(JSON.stringify(schema)));
  const card = h(
    "article",
    "card definition",
    h(
      "div",
      "line",
      h("h3", {}, tool),
      h("span", "tag", markOfMethod(token_method) + counted(definition_tokens ?? 0, "token")),
      h(
        "span",
        "end dim",
        calls ? anchor(link("calls", { server, tool }), counted(calls, "call")) : "never called",
      ),
    ),
    typeof definition?.description === "string" && h("p", "prose", definition.description),
    schema("Input schema", definition?.inputSchema),
    schema("Output schema", definition?.outputSchema),
  );
  return keyed(tool, card);
}

/** @type {Page} */
export async function serverPage(status) {
  const name = parameter("name");
  const [report, initialized, discovered, listings] = await Promise.all([
    getReport(),
    latest(name, "initialize", MAX_SESSIONS),
    latest(name, "server/discover", MAX_SESSIONS),
    latest(name, "tools/list", MAX_LISTINGS),
  ]);
  const server = report.servers.find((it) => it.server === name);
  const findings = report.findings.filter((it) => it.server === name);
  if (!server && findings.length === 0) {
    return [emptyState(status.loading === null ? "This server was not found" : "Reading…")];
  }
  const handshakes = initialized.length ? initialized : discovered;
  const results = await resultsOf([...handshakes.slice(-1), ...listings]);
  const instructions = results.map((it) => it?.instructions).find((it) => typeof it === "string");
  const definitions = new Map(results.flatMap((it) => it?.tools ?? []).map((it) => [it?.name, it]));
  const tools = report.tools
    .filter((tool) => tool.server === name && tool.definition_tokens !== null)
    .sort((first, second) => (second.definition_tokens ?? 0) - (first.definition_tokens ?? 0));
  const sessions = (handshakes.length ? handshakes : listings.slice(-1))
    .toReversed()
    .map((row) =>
      h(
        "li",
        "line",
        anchor(link("session", { of: row.id }), dayAndTime(row.start)),
        h("bdi", "dim", row.client),
        row.outcome !== "ok" && outcomeLabel(row.outcome),
      ),
    );
  const unkept =
    "Descriptions, schemas and instructions are content, and none was kept. --capture-content keeps them.";
  return [
    h(
      "div",
      "line title",
      h("h1", {}, `Server ${name}`),
      anchor(link("calls", { server: name }), "Its calls"),
    ),
    server && serverFacts(server),
    findings.length > 0 &&
      section(
        "Findings",
        findings.map((it) => findingCard(it, true)),
      ),
    sessions.length > 0 && section("Latest sessions", h("ul", "plain", sessions)),
    instructions && section("Instructions", textBlock(instructions)),
    tools.length > 0 &&
      section(
        "Definitions, the largest first",
        definitions.size === 0 && note(unkept),
        tools.slice(0, MAX_TOOLS).map((tool) => definitionCard(tool, definitions.get(tool.tool))),
        tools.length > MAX_TOOLS &&
          note(`The first ${MAX_TOOLS} of ${counted(tools.length, "tool")}`),
      ),
  ];
}
