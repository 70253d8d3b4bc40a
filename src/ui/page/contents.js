// The pane's tabs for what a call carried: its request, its response, its logs and its progress.

/** @import { Absence, Call, Child, Detail, LogEntry, ProgressUpdate, Row } from "./types.d.ts" */

import { messageBody, textBlock } from "./body.js";
import { h, keyed } from "./dom.js";
import { counted, duration, grouped } from "./format.js";
import { messageList, messagesIn, SETUP_IS_EARLIER, setup } from "./messages.js";
import { anchor, command, emptyState, facts, meter, note } from "./parts.js";
import { link } from "./route.js";
import { isAgents } from "./rows.js";
import { snapshot } from "./snapshot.js";

/** @type {(call: Row) => HTMLElement} */
export function notKept(call) {
  if (snapshot?.with_content === false) {
    return emptyState("This file has no bodies or logs", note("It was exported without them."));
  }
  const tracer = isAgents(call) ? "toolspan agent" : "toolspan";
  return emptyState(
    "Its content was not kept",
    h(
      "p",
      {},
      "toolspan does not record content by default. To record it, with credentials masked:",
    ),
    command(tracer, "--capture-content -- COMMAND"),
    h(
      "p",
      {},
      "That also puts it in exported spans. To keep it on this machine alone, use a tee log:",
    ),
    command(tracer, "--tee ~/mcp.jsonl -- COMMAND\ntoolspan ui ~/mcp.jsonl"),
  );
}

/** @type {(call: Row, side: string, absence: Absence, bytes: number | null) => HTMLElement} */
function absent(call, side, absence, bytes) {
  switch (absence) {
    case "not_kept":
      return notKept(call);
    case "too_large":
      return emptyState(
        `The ${side} was too large to keep`,
        note(`It had ${grouped(bytes)} bytes.`),
      );
    case "overload":
      return emptyState(`The ${side} was dropped`, note("toolspan was overloaded at the time."));
    case "never_kept":
      return emptyState(`toolspan never keeps the ${side} of such a call`);
    case "unobserved":
      return emptyState("toolspan did not see the response", note("One may have come."));
    case "http_error":
      return emptyState(
        "The response was an HTTP error",
        note("toolspan read no message in it. It keeps only errors in the API's own format."),
      );
    default:
      return emptyState(`It has no ${side}`);
  }
}

/** @type {(run: string | null) => Child} */
const conversationLink = (run) =>
  run && anchor(link("trace", { of: run, show: "conversation" }), "Read the run's conversation");

/** @type {(call: Call, detail: Detail) => Child[]} */
export function request({ call, run }, detail) {
  const { request, prompt, absences, sizes } = detail;
  if (call.kind === "agent")
    return [emptyState("A run has no body of its own", conversationLink(run))];
  if (call.kind === "failure" && detail.command) {
    return [note("The server was started as:"), command(detail.command)];
  }
  if (request === null) return [absent(call, "request", absences[0], sizes[0])];
  if (!prompt) return messageBody(request, sizes[0]);
  const earlier = `${counted(prompt.earlier_messages, "earlier message")} went with this request too. `;
  return messageBody(request, null, [
    ...setup(prompt, "sent"),
    !prompt.instructions && !prompt.tools && note(SETUP_IS_EARLIER),
    prompt.earlier_messages > 0 && note(earlier, conversationLink(run)),
    ...messageList(messagesIn(request), "sent"),
  ]);
}

/** @type {(call: Call, detail: Detail) => Child[]} */
export function response({ call, run }, detail) {
  const { response, provider_error, late_after, absences, sizes } = detail;
  if (call.kind === "agent")
    return [emptyState("A run has no body of its own", conversationLink(run))];
  if (call.outcome === "pending" && response === null) return [emptyState("No response yet")];
  if (call.kind === "failure" && response !== null) {
    return [note("The end of the server's stderr:"), ...textBlock(response)];
  }
  const late = `The call was cancelled. This answer came ${duration(late_after)} after the request.`;
  const refusal = provider_error && [
    h("h3", {}, "The provider answered with an error"),
    facts([
      ["Type", provider_error.kind],
      ["Message", provider_error.text ?? "Not kept, because it can quote the prompt"],
      ["Reason", detail.reason],
    ]),
  ];
  const messages = call.kind === "model" ? messageList(messagesIn(response), "got") : null;
  if (refusal && !messages?.length) return refusal;
  if (response === null) {
    const hasFailure = absences[1] === "none" || absences[1] === "http_error";
    const reason = hasFailure && detail.reason && facts([["Reason", detail.reason]]);
    return [reason, absent(call, "response", absences[1], sizes[1])];
  }
  return [
    late_after !== null && h("p", "warning", late),
    ...(refusal ?? []),
    ...messageBody(response, sizes[1], messages),
  ];
}

/** @type {(call: Call, detail: Detail) => Child[]} */
export function logs(shown, detail) {
  const { call } = shown;
  if (call.kind === "failure") return response(shown, detail);
  if (detail.logs.length === 0) {
    const isKept = detail.request !== null || call.kind !== "tool";
    return [isKept ? emptyState("Nothing was logged for this call") : notKept(call)];
  }
  /** @type {(entry: LogEntry) => HTMLElement} */
  const entry = ({ after, level, text, shared }) =>
    h(
      "div",
      "log",
      h(
        "div",
        "line dim",
        `+${duration(after)}`,
        h("span", "tag", level ?? "stderr"),
        shared && h("span", "tag", "maybe another call's"),
      ),
      h("pre", { className: "block", tabIndex: 0 }, text),
    );
  const dropped = detail.logs_dropped;
  return [
    dropped > 0 && note(`Earlier entries not kept: ${grouped(dropped)}.`),
    ...detail.logs.map((log) => keyed(log.after, entry(log))),
  ];
}

/**
 * The newest step comes first, so that it is always in view.
 * @type {(call: Call, detail: Detail) => Child[]}
 */
export function progress({ call }, { progress, progress_dropped }) {
  const elapsed =
    call.outcome === "pending" && h("p", "elapsed", `Running for ${duration(call.duration)}`);
  if (progress.length === 0) {
    const isLeftOut = snapshot?.with_content === false;
    return [elapsed, isLeftOut ? notKept(call) : emptyState("No progress was reported")];
  }
  /** @type {(step: ProgressUpdate) => HTMLElement} */
  const line = ({ after, done, total, text }) =>
    h(
      "tr",
      {},
      h("td", "number dim", `+${duration(after)}`),
      h("td", "number", [done, total].filter((count) => count !== undefined).join(" of ")),
      h("td", {}, total ? meter((done ?? 0) / total) : null),
      h("td", "wide", text),
    );
  const lines = progress.map((step, at) => keyed(progress_dropped + at, line(step)));
  return [
    elapsed,
    h("table", {}, h("tbody", {}, lines.reverse())),
    progress_dropped > 0 && note(`${counted(progress_dropped, "earlier update")} not shown.`),
  ];
}
