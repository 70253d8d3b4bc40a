// The pane beside a view, which shows the details of the chosen call.

/** @import { Call, Child, Commands, Detail, Status } from "./types.d.ts" */

import { getCall, getCommands, getReport } from "./api.js";
import { logs, progress, request, response } from "./contents.js";
import { byId, h, patch } from "./dom.js";
import { GONE, overview } from "./overview.js";
import { anchor, button, copyButton, emptyState, note } from "./parts.js";
import { adjust, choose, keepScroll, link, parameter } from "./route.js";
import { snapshot } from "./snapshot.js";

/** @type {Record<string, (call: Call, detail: Detail) => Child[]>} */
const CONTENTS = { request, response, logs, progress };
const TABS = ["overview", ...Object.keys(CONTENTS)];
/** Without `--since`, a replay reads the last 24 hours. This leaves the user time to paste. */
const RECENT_MS = 23 * 3600 * 1000;

const currentTab = () => TABS.find((name) => name === parameter("tab")) ?? "overview";

/** @type {(call: Call, commands: Commands) => Child} */
function replayButton({ call, detail }, { state_option, files }) {
  if (call.kind !== "tool" || !detail || snapshot) return null;
  const isOld = !files && Date.now() - call.start > RECENT_MS;
  const words = [
    "toolspan replay --span",
    call.id,
    isOld && `--since ${new Date(call.start).toISOString()}`,
    state_option,
    files,
    detail.command ? `-- ${detail.command}` : "--url URL",
  ];
  const done =
    detail.request === null
      ? "Copied, but this call's arguments were not kept"
      : detail.command
        ? "Copied"
        : "Copied. Put the server's address in place of URL.";
  return copyButton("Copy as toolspan replay", () => words.filter(Boolean).join(" "), done);
}

/** @type {(call: Call, commands: Commands) => Child[]} */
function actions(shown, commands) {
  const call = shown.call.id;
  return [
    anchor(link("session", { of: call, call }), "Session"),
    (!shown.is_alone || shown.run !== null) &&
      anchor(link("trace", { of: call, call }), shown.run ? "Run" : "Trace"),
    h(
      "span",
      "line end",
      replayButton(shown, commands),
      copyButton("Copy link", () => location.href),
    ),
  ];
}

/** @type {(detail: Detail | null) => Child[]} */
function tabs(detail) {
  /** @type {Record<string, number | undefined>} */
  const counts = {
    progress: detail ? detail.progress.length + detail.progress_dropped : 0,
    logs: detail?.logs.length,
  };
  return TABS.map((name) =>
    h(
      "button",
      {
        type: "button",
        role: "tab",
        ariaSelected: String(name === currentTab()),
        tabIndex: name === currentTab() ? 0 : -1,
        onclick: () => choose({ tab: name }),
      },
      name,
      Boolean(counts[name]) && h("span", "count", String(counts[name])),
    ),
  );
}

export class DetailPane {
  element = byId("detail");
  #title = h("div", "line top");
  #actions = h("div", "line actions");
  #tabs = h("div", { className: "tabs", role: "tablist" });
  panel = h("div", { className: "content", role: "tabpanel", tabIndex: 0 });
  #restoreScroll = keepScroll(this.panel, "pane_y");
  /** @type {Call | null} */
  #shown = null;
  /** The call and the tab that were last drawn in their final form. */
  #settled = "";

  constructor() {
    this.element.append(this.#title, this.#actions, this.#tabs, this.panel);
  }

  /** @param {Status} status */
  async update(status) {
    const [id, tab] = [parameter("call"), currentTab()];
    this.element.hidden = !id;
    this.element.classList.toggle("wide", Boolean(parameter("wide")));
    if (!id) {
      this.#settled = "";
      return this.#restoreScroll("");
    }
    // Each tab asks again, since the recording may have been deleted meanwhile.
    if (this.#settled !== `${id} ${tab}`) this.#shown = await getCall(id);
    const shown = this.#shown;
    const rows = shown ? [shown.call, ...shown.children] : [];
    // Until toolspan has read everything, the rest of the call's trace may be missing.
    const isFinal =
      shown && status.loading === null && rows.every((it) => it.outcome !== "pending");
    const [commands, content] = [await getCommands(), await this.#content(tab, status)];
    if (id !== parameter("call") || tab !== currentTab()) return;
    this.#settled = isFinal ? `${id} ${tab}` : "";

    const name = shown?.call.name ?? "Call";
    const isWide = Boolean(parameter("wide"));
    patch(
      this.#title,
      h("h2", { className: "text", title: name }, name),
      button(isWide ? "Narrow" : "Widen", () => adjust({ wide: isWide ? "" : "1" })),
      button("✕", () => choose({ call: "" }), { ariaLabel: "Close", title: "Close (Esc)" }),
    );
    patch(this.#actions, shown && actions(shown, commands));
    const hadFocus = this.#tabs.contains(document.activeElement);
    patch(this.#tabs, tabs(shown?.detail ?? null));
    if (hadFocus) /** @type {HTMLElement} */ (this.#tabs.children[TABS.indexOf(tab)]).focus();
    this.panel.ariaLabel = tab;
    patch(this.panel, content);
    this.#restoreScroll(`${id} ${tab} ${shown !== null}`);
  }

  /** @param {number} tabs */
  moveTab(tabs) {
    if (!parameter("call")) return;
    adjust({ tab: TABS.at((TABS.indexOf(currentTab()) + tabs) % TABS.length) });
  }

  /** @type {(tab: string, status: Status) => Promise<Child[]>} */
  async #content(tab, status) {
    const shown = this.#shown;
    if (!shown) {
      const hint = note(
        "It may be older than --since, from another file, or one that toolspan refused.",
      );
      return [
        status.loading === null
          ? emptyState("This call was not found", hint)
          : emptyState("Reading…"),
      ];
    }
    const content = CONTENTS[tab];
    if (content) return shown.detail ? content(shown, shown.detail) : [emptyState(GONE)];
    const runs = shown.call.turn === null ? [] : (await getReport()).agent_runs;
    const turns = runs.find((run) => run.span_id === shown.run)?.turns;
    return overview(
      shown,
      turns?.find((turn) => turn.span_id === shown.call.id),
    );
  }
}
