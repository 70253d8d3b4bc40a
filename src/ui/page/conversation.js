// A run's conversation, put together from what each turn added.

/** @import { AgentRun, Call, Child, Turn } from "./types.d.ts" */

import { getCall } from "./api.js";
import { notKept } from "./contents.js";
import { h, keyed } from "./dom.js";
import { counted, dollars, grouped, sentence } from "./format.js";
import { messageList, messagesIn, SETUP_IS_EARLIER, setup } from "./messages.js";
import { GONE } from "./overview.js";
import { anchor, callLink, emptyState, note, outcomeLabel } from "./parts.js";
import { linkWith, parameter } from "./route.js";

/** Each call is read again from its recording, so a long run is shown in parts. */
const CALLS_PER_PART = 20;

/** The calls that are on the screen. They have ended, so they cannot change. */
let known = /** @type {Map<string, Call | null>} */ (new Map());

/** @type {(turn: Turn, isFirst: boolean, isRepeat: boolean) => HTMLElement} */
function step(turn, isFirst, isRepeat) {
  const detail = known.get(turn.span_id)?.detail;
  const key = turn.span_id.slice(0, 6);
  const all = messagesIn(detail?.request ?? null);
  // A request repeats the model's last reply, and sometimes all before it. Earlier turns show those.
  const sent = isFirst ? all : all.slice(all.findLastIndex((it) => it.role === "assistant") + 1);
  const earlier = isFirst ? (detail?.prompt?.earlier_messages ?? 0) : 0;
  const usage = `${grouped(turn.input_tokens)} tokens in, ${grouped(turn.output_tokens)} out`;
  const cost = turn.cost_usd === null ? "" : ` · ${dollars(turn.cost_usd)}`;
  return h(
    "section",
    "step",
    h(
      "div",
      "line",
      h("h2", {}, callLink(turn.span_id, `Turn ${turn.turn}${isRepeat ? ", again" : ""}`)),
      turn.outcome !== "ok" && outcomeLabel(turn.outcome),
      turn.input_tokens !== null && h("span", "dim", usage + cost),
    ),
    !detail && note(GONE),
    !isRepeat && setup(detail?.prompt ?? null, key),
    isFirst && !detail?.prompt?.instructions && !detail?.prompt?.tools && note(SETUP_IS_EARLIER),
    earlier > 0 && note(`${counted(earlier, "earlier message")} came from earlier runs.`),
    !isRepeat && messageList(sent, `${key}-sent`),
    messageList(messagesIn(detail?.response ?? null), `${key}-got`),
    turn.outcome !== "ok" && note(detail?.reason && sentence(detail.reason)),
  );
}

/** @type {(run: AgentRun) => Promise<Child[]>} */
export async function conversation(run) {
  const turns = run.turns.filter((turn) => !turn.side_call);
  const from = Math.max(0, Number(parameter("from")) || 0);
  const shown = turns.slice(from, from + CALLS_PER_PART);
  const calls = await Promise.all(
    shown.map(({ span_id }) => known.get(span_id) ?? getCall(span_id)),
  );
  known = new Map(shown.map((turn, at) => [turn.span_id, calls[at] ?? null]));
  const [first] = calls;
  if (!first) return [emptyState("No turn has ended yet")];
  if (calls.every((call) => call?.detail?.request === null)) return [notKept(first.call)];
  /** @type {(label: string, at: number) => HTMLElement} */
  const part = (label, at) => h("p", {}, anchor(linkWith({ from: String(at), y: "" }), label));
  const steps = shown.map((turn, at) =>
    keyed(turn.span_id, step(turn, from + at === 0, turns[from + at - 1]?.turn === turn.turn)),
  );
  return [
    from > 0 && part("Earlier turns", Math.max(0, from - CALLS_PER_PART)),
    h("div", "dialogue", steps),
    from + CALLS_PER_PART < turns.length && part("Later turns", from + CALLS_PER_PART),
    note("Of a message over 64 KiB, the longest texts are cut, and end in …"),
  ];
}
