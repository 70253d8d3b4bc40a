// The entry point. It shows the current view, and keeps it up to date.

/** @import { Status } from "./types.d.ts" */

import { getStatus, HttpError, oneAtATime } from "./api.js";
import { CallsView } from "./calls.js";
import { DetailPane } from "./detail.js";
import { byId, h, patch } from "./dom.js";
import { setUpExport } from "./exporter.js";
import { counted, dayAndTime, grouped } from "./format.js";
import { listenToKeys } from "./keys.js";
import { PAGES, PagesView } from "./pages.js";
import { anchor } from "./parts.js";
import { currentRoute, link } from "./route.js";
import { snapshot } from "./snapshot.js";

const POLL_INTERVAL_MS = 400;
/** After this long without an answer, the page no longer claims to be live. */
const PATIENCE_MS = 3000;

const calls = new CallsView();
const pages = new PagesView();
const detail = new DetailPane();
const tabs = new Map(
  [...document.querySelectorAll("nav a")]
    .filter((tab) => tab instanceof HTMLAnchorElement)
    .map((tab) => [tab.hash.slice(2), tab]),
);
const currentView = () => (PAGES.has(currentRoute().view) ? pages : calls);
/** @type {Status | null} */
let status = null;
/** The version that is on the screen. */
let shownVersion = -1;

/** @param {Status} status */
function showStatus(status) {
  const count = byId("finding-count");
  count.hidden = status.findings === 0;
  patch(count, grouped(status.findings));
  const state = snapshot
    ? h(
        "span",
        "dim",
        `Exported ${dayAndTime(snapshot.exported)}${snapshot.with_content ? "" : ", without bodies"}`,
      )
    : status.loading === null
      ? h("span", { className: "outcome good", title: status.sources.join("\n") }, "live")
      : h("label", "dim", "Reading ", h("progress", { value: status.loading }));
  patch(
    byId("status"),
    status.left_out > 0 && h("span", "dim", `${counted(status.left_out, "older call")} not listed`),
    status.pending > 0 &&
      anchor(link("calls", { only: "pending" }), `${grouped(status.pending)} pending`),
    state,
  );
  patch(byId("lost"));
}

/** @param {unknown} [error] */
function showLostConnection(error) {
  patch(
    byId("lost"),
    error instanceof HttpError && error.status === 401
      ? "toolspan ui was restarted. Open the URL that it printed."
      : "toolspan ui is not responding. This page will keep trying.",
  );
  patch(byId("status"));
}

function showView() {
  const view = currentView();
  if (!view.element.isConnected) {
    byId("view").replaceChildren(view.element);
    (view === calls ? pages : calls).leave().catch(() => {});
  }
  const current = PAGES.get(currentRoute().view)?.tab ?? "calls";
  for (const [name, tab] of tabs) tab.ariaCurrent = name === current ? "page" : null;
}

const draw = oneAtATime(async () => {
  if (!status) return;
  const { version } = status;
  showView();
  try {
    await Promise.all([currentView().update(status), detail.update(status)]);
    patch(byId("mistake"));
    shownVersion = version;
  } catch (error) {
    if (error instanceof HttpError && error.status === 400) {
      const reset = anchor(link(currentRoute().view, {}), "Start afresh");
      patch(byId("mistake"), `This link has a mistake: ${error.message}. `, reset);
      shownVersion = version;
    } else {
      // The next poll tries again, and says so if toolspan is gone.
      shownVersion = -1;
      if (!(error instanceof HttpError)) reportError(error);
    }
  }
});

async function poll() {
  const watchdog = setTimeout(showLostConnection, PATIENCE_MS);
  try {
    status = await getStatus();
    showStatus(status);
    // While a call is pending, its duration grows even though the version stays the same.
    if (status.version !== shownVersion || status.pending > 0 || calls.search.isBusy) draw();
  } catch (error) {
    showLostConnection(error);
  }
  clearTimeout(watchdog);
  if (!snapshot) setTimeout(poll, POLL_INTERVAL_MS);
}

/**
 * Each tab leads back to its view as the user left it.
 * @param {HashChangeEvent} event
 */
function navigate({ oldURL }) {
  const { hash } = new URL(oldURL);
  const left = hash.slice(2).split("?")[0] || "calls";
  const { view } = currentRoute();
  const [leftTab, currentTab] = [tabs.get(left), tabs.get(view)];
  if (leftTab) leftTab.hash = hash || link(left, {});
  if (currentTab) currentTab.hash = link(view, {});
  draw();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

function search() {
  if (currentView() !== calls) tabs.get("calls")?.click();
  showView();
  calls.search.input.select();
  calls.search.input.focus();
}

const tabKeys = [...tabs.values()].map((tab, at) => [at + 1, () => tab.click()]);
const others = { "/": search, d: switchTheme, ...Object.fromEntries(tabKeys) };
listenToKeys({ calls, detail, view: currentView, others });
setUpExport();
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = switchTheme;
addEventListener("hashchange", navigate);
poll();
