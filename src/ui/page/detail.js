// The pane beside a view, which shows the details of the chosen call.

/** @import { Call, Child, LogEntry, Row, Status, ProgressUpdate } from "./types.d.ts" */

import { getCall } from "./api.js";
import { bodyBlocks } from "./body.js";
import { byId, changeDetector, fill, h, styled } from "./dom.js";
import { counted, dayAndTime, duration, grouped } from "./format.js";
import { command, copyButton, emptyState, facts, findingCard, outcomeLabel } from "./parts.js";
import { choose, currentRoute, link } from "./route.js";

const GONE = "Its recording has been deleted or moved, so its details are no longer available.";

/** @type {Record<string, (call: Call) => Child[]>} */
const TABS = {
  overview,
  request: (call) => body(call, "request"),
  response: (call) => body(call, "response"),
  logs,
  progress,
};

/** @type {(call: Call) => Child[]} */
function overview({ call, trace, findings, detail }) {
  const isBilled = call.kind === "model" || call.kind === "agent";
  const method = isBilled ? "as reported" : "an estimate";
  /** @type {(count: number | null) => Child} */
  const tokens = (count) => count !== null && `${grouped(count, call.rough)} (${method})`;
  return [
    ...findings.map((finding) => findingCard(finding, false)),
    facts([
      ["Outcome", outcomeLabel(call.outcome)],
      ["Reason", call.outcome !== "pending" && detail?.reason],
      ["It logged", detail?.logged_error],
      [isBilled || call.kind === "model_tool" ? "Agent" : "Server", call.server],
      ["User", call.user],
      ["Client", call.client],
      ["Started", dayAndTime(call.start)],
      ["Time", call.outcome !== "pending" && duration(call.duration)],
      ["Tokens in", tokens(call.tokens_in)],
      ["Tokens out", tokens(call.tokens_out)],
      ["Trace", h("code", {}, trace)],
      ["Span", h("code", {}, call.id)],
    ]),
    h("h3", {}, "Attributes"),
    detail ? h("div", "attributes", facts(detail.attributes)) : h("p", "dim", GONE),
  ];
}

/** @type {(call: Call, side: "request" | "response") => Child[]} */
function body({ call, detail }, side) {
  if (!detail) return [emptyState(GONE)];
  const text = detail[side];
  if (text !== null) return bodyBlocks(text);
  if (side === "response" && call.outcome === "pending") return [emptyState("No response yet")];
  if (call.kind === "api" && (side === "response" || call.name.startsWith("connection "))) {
    return [emptyState("toolspan never keeps the bodies of a server's API calls")];
  }
  const hasNone =
    detail.request !== null ||
    call.kind === "agent" ||
    (side === "request"
      ? call.kind === "failure"
      : call.kind === "notification" || call.outcome === "unanswered");
  return [hasNone ? emptyState(`It has no ${side}`) : howToCapture(call)];
}

/** @type {(call: Row) => HTMLElement} */
function howToCapture(call) {
  const isAgents = call.kind === "model" || call.kind === "model_tool";
  return emptyState(
    "Its content was not kept",
    h(
      "p",
      {},
      "toolspan does not record content by default. To record it, with credentials masked:",
    ),
    command(
      isAgents
        ? "toolspan agent --capture-content -- COMMAND"
        : "toolspan --capture-content -- COMMAND",
    ),
    h(
      "p",
      {},
      "That also puts it in exported spans. To keep it on this machine alone, use a tee log:",
    ),
    command(
      `toolspan ${isAgents ? "agent " : ""}--tee ~/mcp.jsonl -- COMMAND\ntoolspan ui ~/mcp.jsonl`,
    ),
  );
}

/** @type {(call: Call) => Child[]} */
function logs({ call, detail }) {
  if (!detail) return [emptyState(GONE)];
  if (detail.logs.length === 0) {
    const isKept = detail.request !== null || call.kind !== "tool";
    return [isKept ? emptyState("The server logged nothing for this call") : howToCapture(call)];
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
      h("pre", {}, text),
    );
  const dropped = detail.logs_dropped;
  return [
    dropped > 0 && h("p", "dim", `Earlier entries not kept: ${grouped(dropped)}.`),
    ...detail.logs.map(entry),
  ];
}

/** @type {(call: Call) => Child[]} */
function progress({ detail }) {
  if (!detail?.progress.length) return [emptyState("No progress was reported")];
  /** @type {(step: ProgressUpdate) => HTMLElement} */
  const line = ({ after, done, total, text }) => {
    const width = `${Math.min(100, (100 * (done ?? 0)) / (total || 1))}%`;
    return h(
      "tr",
      {},
      h("td", "number dim", `+${duration(after)}`),
      h("td", "number", [done, total].filter((count) => count !== undefined).join(" of ")),
      h("td", {}, Boolean(total) && h("span", "meter", styled(h("span"), { width }))),
      h("td", "wide", text),
    );
  };
  const dropped = detail.progress_dropped;
  return [
    h("table", {}, h("tbody", {}, detail.progress.map(line))),
    dropped > 0 && h("p", "dim", `${counted(dropped, "later update")} not kept.`),
  ];
}

export class DetailPane {
  #element = byId("detail");
  /** @type {Call | null} */
  #shown = null;
  #wasAllRead = false;
  #hasChanged = changeDetector();
  #hasMoved = changeDetector();

  /** @type {(parameters: URLSearchParams, status: Status) => Promise<void>} */
  async update(parameters, status) {
    const id = parameters.get("call");
    this.#element.hidden = id === null;
    if (id === null) return;
    const call = this.#shown?.call;
    // Until toolspan has read everything, the rest of the call's trace may be missing.
    const isSettled = call?.id === id && call.outcome !== "pending" && this.#wasAllRead;
    if (!isSettled) {
      this.#shown = await getCall(id);
      this.#wasAllRead = status.loading === null;
    }
    const tab = parameters.get("tab") ?? "overview";
    const shown = this.#shown && { ...this.#shown, call: { ...this.#shown.call, duration: 0 } };
    if (!this.#hasChanged([shown ?? status.loading === null, tab])) return;
    const restoreFocus = this.#saveFocus(this.#hasMoved([id, tab]));
    this.#draw(Object.hasOwn(TABS, tab) ? tab : "overview", status);
    restoreFocus();
  }

  /**
   * Saves the focus and the scroll position, which a redraw loses. Returns a function that restores
   * them.
   * @type {(hasMoved: boolean) => () => void}
   */
  #saveFocus(hasMoved) {
    const panel = () => this.#element.querySelector("[role=tabpanel]");
    const controls = () => [...this.#element.querySelectorAll("a, button, [role=tabpanel]")];
    const top = hasMoved ? 0 : (panel()?.scrollTop ?? 0);
    const focused = document.activeElement ? controls().indexOf(document.activeElement) : -1;
    return () => {
      panel()?.scrollTo({ top });
      const control = controls()[focused];
      if (control instanceof HTMLElement) control.focus({ preventScroll: true });
    };
  }

  /** @param {number} tabs */
  moveTab(tabs) {
    const names = Object.keys(TABS);
    const at = names.indexOf(currentRoute().parameters.get("tab") ?? "overview");
    choose({ tab: names.at((at + tabs) % names.length) ?? "" });
  }

  /** @type {(tab: string, status: Status) => void} */
  #draw(tab, status) {
    const close = h(
      "button",
      {
        type: "button",
        ariaLabel: "Close",
        title: "Close (Esc)",
        onclick: () => choose({ call: "" }),
      },
      "✕",
    );
    const shown = this.#shown;
    if (!shown) {
      const hint = h("p", {}, "It may be older than --since, or from another file.");
      const empty =
        status.loading === null
          ? emptyState("This call was not found", hint)
          : emptyState("Reading…");
      fill(this.#element, h("div", "line top", h("h2"), close), empty);
      return;
    }
    const call = shown.call.id;
    /** @type {Record<string, number | undefined>} */
    const counts = { progress: shown.detail?.progress.length, logs: shown.detail?.logs.length };
    const tabs = Object.keys(TABS).map((name) =>
      h(
        "button",
        {
          type: "button",
          role: "tab",
          ariaSelected: String(name === tab),
          onclick: () => choose({ tab: name }),
        },
        name,
        Boolean(counts[name]) && h("span", "count", String(counts[name])),
      ),
    );
    fill(
      this.#element,
      h(
        "div",
        "line top",
        h("h2", { className: "text", title: shown.call.name }, shown.call.name),
        h(
          "a",
          { href: link("session", { of: call, call }), title: "Its session's waterfall (s)" },
          "Session",
        ),
        !shown.is_alone &&
          h(
            "a",
            { href: link("trace", { of: call, call }), title: "Its trace's waterfall (t)" },
            "Trace",
          ),
        copyButton("Copy link", () => `${location.origin}/${link("calls", { call })}`),
        close,
      ),
      h("div", { className: "tabs", role: "tablist" }, tabs),
      h("div", { className: "content", role: "tabpanel", tabIndex: 0 }, TABS[tab]?.(shown)),
    );
  }
}
