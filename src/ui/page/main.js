// The entry point. It shows the current view, keeps it up to date, and handles the keyboard.

/** @import { Status, View } from "./types.d.ts" */

import { agentsView } from "./agents.js";
import { getStatus, HttpError, oneAtATime } from "./api.js";
import { callersView } from "./callers.js";
import { CallsView } from "./calls.js";
import { DetailPane } from "./detail.js";
import { byId, fill, h } from "./dom.js";
import { findingsView } from "./findings.js";
import { counted, grouped } from "./format.js";
import { choose, currentRoute, link } from "./route.js";
import { toolsView } from "./tools.js";
import { waterfallView } from "./waterfall.js";

const POLL_INTERVAL_MS = 400;
const PAGE_ROWS = 20;

const calls = new CallsView();
const detail = new DetailPane();
/** @type {Map<string, View>} */
const views = new Map([
  ["calls", calls],
  ["tools", toolsView()],
  ["agents", agentsView()],
  ["findings", findingsView()],
  ["callers", callersView()],
  ["session", waterfallView("session")],
  ["trace", waterfallView("trace")],
]);
const tabs = [...document.querySelectorAll("nav a")].filter(
  (tab) => tab instanceof HTMLAnchorElement,
);
const currentView = () => views.get(currentRoute().view) ?? calls;
let shownState = "";

/** @param {Status} status */
function showStatus(status) {
  const count = byId("finding-count");
  count.hidden = status.findings === 0;
  count.textContent = grouped(status.findings);
  fill(
    byId("status"),
    status.left_out > 0 && h("span", "dim", `${counted(status.left_out, "older call")} not listed`),
    status.pending > 0 &&
      h("a", { href: link("calls", { only: "pending" }) }, `${grouped(status.pending)} pending`),
    status.loading === null
      ? h("span", { className: "outcome good", title: status.sources.join("\n") }, "live")
      : h("label", "dim", "Reading ", h("progress", { value: status.loading })),
  );
}

function showView() {
  const view = currentView();
  if (!view.element.isConnected) {
    fill(byId("view"), view.element);
    if (view === calls) calls.resume();
  }
  for (const tab of tabs) tab.ariaCurrent = views.get(tab.hash.slice(2)) === view ? "page" : null;
}

/** @param {unknown} error */
function showLostConnection(error) {
  const lost = byId("lost");
  lost.hidden = false;
  lost.textContent =
    error instanceof HttpError && error.status === 401
      ? "toolspan ui was restarted. Open the URL that it printed."
      : "toolspan ui is not responding. This page will keep trying.";
  fill(byId("status"));
  shownState = "";
}

const refresh = oneAtATime(async () => {
  try {
    const status = await getStatus();
    byId("lost").hidden = true;
    const state = `${status.version} ${location.hash}`;
    if (state !== shownState) showStatus(status);
    // While a call is pending, its duration grows even though the version stays the same.
    if (state === shownState && status.pending === 0) return;
    shownState = state;
    showView();
    const { parameters } = currentRoute();
    await Promise.all([
      currentView().update(parameters, status),
      detail.update(parameters, status),
    ]);
  } catch (error) {
    showLostConnection(error);
    if (!(error instanceof HttpError || error instanceof TypeError)) reportError(error);
  }
});

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

function search() {
  if (currentView() !== calls) location.hash = link("calls", {});
  showView();
  calls.search.select();
  calls.search.focus();
}

/** @param {string} view */
function showWaterfall(view) {
  const call = currentRoute().parameters.get("call");
  if (call) location.hash = link(view, { of: call, call });
}

/** @type {Record<string, number>} */
const MOVES = {
  ArrowDown: 1,
  j: 1,
  ArrowUp: -1,
  k: -1,
  PageDown: PAGE_ROWS,
  PageUp: -PAGE_ROWS,
  End: Number.POSITIVE_INFINITY,
  Home: Number.NEGATIVE_INFINITY,
};

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": search,
  "?": () => byId("keys").togglePopover(),
  d: switchTheme,
  s: () => showWaterfall("session"),
  t: () => showWaterfall("trace"),
  ArrowLeft: () => detail.moveTab(-1),
  ArrowRight: () => detail.moveTab(1),
  Escape: () => choose({ call: "" }),
  ...Object.fromEntries(tabs.map((tab, at) => [at + 1, () => tab.click()])),
};

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement) return;
  if (key === "Escape" && byId("keys").matches(":popover-open")) return;
  if (target === calls.search) {
    if (!["ArrowDown", "ArrowUp", "Enter", "Escape"].includes(key)) return;
    calls.search.blur();
  }
  const [view, rows] = [currentView(), MOVES[key]];
  const isReading =
    target instanceof Element && target.matches("[role=tabpanel]") && key.length > 1;
  const action = rows && view.move && !isReading ? () => view.move?.(rows) : KEYS[key];
  if (action) {
    event.preventDefault();
    action();
  }
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_INTERVAL_MS);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = switchTheme;
addEventListener("keydown", press);
addEventListener("hashchange", refresh);
poll();
