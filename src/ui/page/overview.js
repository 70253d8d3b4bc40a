// The pane's first tab: a call's figures, its caller, and the calls that it made.

/** @import { Call, Child, Row, Turn } from "./types.d.ts" */

import { h, keyed } from "./dom.js";
import { dayAndTime, dollars, duration, grouped } from "./format.js";
import {
  anchor,
  callLink,
  facts,
  findingCard,
  nameLabel,
  note,
  outcomeLabel,
  serverLink,
} from "./parts.js";
import { link } from "./route.js";
import { isAgents, stateOf, tokensIn, tokensOut } from "./rows.js";

export const GONE = "Its recording has been deleted or moved, so its details are gone.";
/** The Request tab shows these in a readable form. */
const PROMPT_ATTRIBUTES = ["gen_ai.system_instructions", "gen_ai.tool.definitions"];

/** @type {(title: string, rows: Row[]) => Child} */
function inside(title, rows) {
  /** @type {(row: Row) => HTMLElement} */
  const line = (row) =>
    h(
      "tr",
      {},
      h("td", "wide", callLink(row.id, nameLabel(row))),
      h("td", {}, outcomeLabel(stateOf(row))),
      h("td", "number", duration(row.duration)),
    );
  const lines = rows.map((row) => keyed(row.id, line(row)));
  return (
    rows.length > 0 &&
    keyed(title, h("section", {}, h("h3", {}, title), h("table", {}, h("tbody", {}, lines))))
  );
}

/** @type {(call: Call, turn: Turn | undefined) => Child[]} */
export function overview({ call, trace, findings, detail, parent, children }, turn) {
  const isBilled = call.kind === "model" || call.kind === "agent";
  const missing = call.at_least ? "; some model calls had no usage" : "";
  const method = isBilled ? ` (as reported${missing})` : " (an estimate)";
  /** @type {(name: "user" | "client") => Child} */
  const caller = (name) => call[name] && anchor(link("calls", { [name]: call[name] }), call[name]);
  const { api = [], other = [] } = Object.groupBy(children, (row) =>
    row.kind === "api" ? "api" : "other",
  );
  const attributes = detail?.attributes.filter(([name]) => !PROMPT_ATTRIBUTES.includes(name));
  return [
    ...findings.map((finding) => findingCard(finding, false)),
    facts([
      ["Outcome", outcomeLabel(stateOf(call))],
      ["Reason", call.outcome !== "pending" && detail?.reason],
      ["It logged", detail?.logged_error],
      isAgents(call) ? ["Agent", call.server] : ["Server", serverLink(call.server)],
      [
        "Called by",
        parent &&
          callLink(
            parent.id,
            `${parent.name}${isAgents(parent) && parent.kind !== "agent" ? `, of ${parent.server}` : ""}`,
          ),
      ],
      ["Turn", call.turn !== null && (call.side_call ? "None, it is a side call" : `${call.turn}`)],
      ["User", caller("user")],
      ["Client", caller("client")],
      ["Started", dayAndTime(call.start)],
      ["Time", duration(call.duration) + (call.outcome === "pending" ? " so far" : "")],
      ["Tokens in", call.tokens_in !== null && tokensIn(call) + method],
      [
        "From the cache",
        turn && turn.cache_read_tokens !== null && grouped(turn.cache_read_tokens),
      ],
      ["Cache miss", turn?.cache_miss?.message],
      [
        "Tokens out",
        call.tokens_out !== null
          ? tokensOut(call) + method
          : call.uncounted && "Not counted, because the result was too large to read",
      ],
      ["Cost", turn && turn.cost_usd !== null && `${dollars(turn.cost_usd)} at list price`],
      ["Trace", h("code", {}, trace)],
      ["Span", h("code", {}, call.id)],
    ]),
    inside("API requests", api),
    call.kind !== "agent" && inside("Inside this call", other),
    h("h3", {}, "Attributes"),
    attributes ? facts(attributes, "attributes") : note(GONE),
  ];
}
