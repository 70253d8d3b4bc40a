// The live list of calls.

/** @import { Row, Rows, Status, View } from "./types.d.ts" */

import { getRows, oneAtATime } from "./api.js";
import { changeDetector, fill, h } from "./dom.js";
import { counted, dayAndTime, duration, grouped, shortTime } from "./format.js";
import { chooser, command, emptyState, nameLabel, outcomeLabel } from "./parts.js";
import { choose, currentRoute } from "./route.js";
import { Scroller } from "./scroller.js";

const FETCHED_ROWS = 400;
const QUERY_PARAMETERS = ["q", "server", "only", "sort", "user", "client"];
const FILTERS = {
  "": "All",
  tools: "Tools",
  models: "Models",
  failed: "Failed",
  pending: "Pending",
  findings: "Findings",
};

/** @type {(title: string, sort: string, className: string) => HTMLButtonElement} */
const sorter = (title, sort, className) =>
  h("button", { type: "button", className, value: sort, onclick: () => choose({ sort }) }, title);

/** @type {(parameter: string, name: string) => HTMLElement} */
const callerFilter = (parameter, name) =>
  h(
    "button",
    {
      type: "button",
      title: `Show the calls of every ${parameter}`,
      ariaPressed: "true",
      onclick: () => choose({ [parameter]: "" }),
    },
    `${parameter}: ${name} ×`,
  );

/** @type {(row: Row, isChosen: boolean) => HTMLElement} */
const rowElement = (row, isChosen) =>
  h(
    "div",
    {
      className: `row ${row.kind}`,
      role: "option",
      ariaSelected: String(isChosen),
      onpointerdown: chooser(row),
    },
    h("span", "dim time", shortTime(row.start)),
    h("span", { className: "text server", title: row.server }, row.server),
    nameLabel(row),
    outcomeLabel(row.outcome),
    h("span", "number", duration(row.duration)),
    h("span", "number sent", grouped(row.tokens_in, row.rough)),
    h("span", "number", grouped(row.tokens_out, row.rough)),
  );

/** @type {(status: Status) => HTMLElement} */
function nothingToList(status) {
  if (status.loading !== null) return emptyState("Reading…");
  if (status.calls > 0) {
    const onclick = () => choose({ q: "", server: "", only: "", user: "", client: "" });
    return emptyState(
      "No call matches",
      h("p", {}, "The search covers names, users, outcomes, findings and ids, but not bodies."),
      h("button", { type: "button", onclick }, "Show all calls"),
    );
  }
  const narrowing = [
    status.since && `since ${dayAndTime(status.since)}`,
    status.only_server && `for the server ${status.only_server}`,
    status.only_tool && `for the tool ${status.only_tool}`,
    status.only_user && `for the user ${status.only_user}`,
    status.only_client && `for the client ${status.only_client}`,
  ];
  return emptyState(
    "Waiting for calls",
    h(
      "p",
      {},
      "Put toolspan before a server's command in your MCP config, and its calls appear here as they happen:",
    ),
    command("toolspan -- npx -y @modelcontextprotocol/server-everything"),
    h("p", {}, "Or see it work now, from another terminal:"),
    command("toolspan demo"),
    h(
      "p",
      "dim",
      `Reading ${[status.sources.join(", "), ...narrowing].filter(Boolean).join(" ")}.`,
    ),
  );
}

/** @implements {View} */
export class CallsView {
  search = h("input", {
    type: "search",
    placeholder: "Search",
    title: "A call must match every word. Put - before a word to exclude it.",
    ariaLabel: "Search the calls",
    spellcheck: false,
    oninput: () => choose({ q: this.search.value }),
  });
  #server = h("select", {
    ariaLabel: "Server",
    onchange: () => choose({ server: this.#server.value }),
  });
  #filters = Object.entries(FILTERS).map(([only, title]) =>
    h("button", { type: "button", value: only, onclick: () => choose({ only }) }, title),
  );
  #sorters = /** @type {const} */ ([
    sorter("Started", "", "time"),
    sorter("Time", "duration", "number"),
    sorter("Tokens in", "tokens_in", "number sent"),
    sorter("Tokens out", "tokens_out", "number"),
  ]);
  #callers = h("span", "filters");
  #count = h("span", "dim total");
  #empty = h("div");
  #scroller = new Scroller();
  element = h(
    "div",
    "calls",
    h(
      "div",
      "toolbar",
      this.search,
      this.#server,
      h("span", "filters", this.#filters),
      this.#callers,
      this.#count,
    ),
    h(
      "div",
      "row headings",
      this.#sorters[0],
      h("span", "server", "Server"),
      h("span", {}, "Call"),
      h("span", {}, "Outcome"),
      this.#sorters.slice(1),
    ),
    this.#empty,
    this.#scroller.element,
  );

  #query = new URLSearchParams();
  /** @type {Rows} */
  #fetched = { total: 0, from: 0, rows: [], located: null };
  /** @type {string | null} */
  #chosen = null;
  /** Whether the list has yet to scroll to the chosen call. */
  #isSeeking = false;
  /** Whether the list stays at its end as calls come. */
  #follows = true;
  /** The scroll position, which a browser forgets while another view is shown. */
  #position = 0;
  #hasQueryChanged = changeDetector();
  #haveServersChanged = changeDetector();
  #hasEmptinessChanged = changeDetector();

  constructor() {
    const redraw = () => {
      this.#draw();
      // A failure is shown by the next poll.
      if (this.#needsRows()) this.#fetch().catch(() => {});
    };
    this.#scroller.element.onscroll = () => {
      this.#position = this.#scroller.position;
      this.#follows = this.#scroller.isAtEnd && !this.#query.has("sort");
      redraw();
    };
    new ResizeObserver(redraw).observe(this.#scroller.element);
  }

  /** @type {View["update"]} */
  async update(parameters, status) {
    this.#query = new URLSearchParams(
      [...parameters].filter(([name]) => QUERY_PARAMETERS.includes(name)),
    );
    const chosen = parameters.get("call");
    if (this.#hasQueryChanged(String(this.#query))) {
      this.#follows = !this.#query.has("sort");
      this.#scroller.position = 0;
      this.#chosen = null;
      const callers = [...this.#query].filter(([name]) => name === "user" || name === "client");
      this.#callers.replaceChildren(...callers.map((pair) => callerFilter(...pair)));
    }
    if (chosen !== this.#chosen) this.#isSeeking = chosen !== null;
    this.#chosen = chosen;
    this.#showControls(status);
    this.#draw();
    await this.#fetch();

    const { total } = this.#fetched;
    this.#isSeeking &&= status.loading !== null;
    this.#count.textContent =
      total === status.calls
        ? counted(total, "call")
        : `${grouped(total)} of ${grouped(Math.max(total, status.calls))}`;
    if (this.#hasEmptinessChanged(total > 0 || [status.calls > 0, status.loading === null])) {
      fill(this.#empty, total === 0 && nothingToList(status));
    }
  }

  resume() {
    this.#scroller.position = this.#position;
  }

  /** @param {number} rows */
  move(rows) {
    const { total, from, rows: fetched } = this.#fetched;
    const chosen = currentRoute().parameters.get("call");
    const at = fetched.findIndex((row) => row.id === chosen);
    const top = Math.ceil(this.#scroller.position);
    const start =
      at >= 0
        ? from + at
        : rows > 0
          ? top - 1
          : Math.min(total, top + Math.floor(this.#scroller.capacity));
    const target = Math.max(0, Math.min(total - 1, start + rows));
    this.#follows = rows === Number.POSITIVE_INFINITY && !this.#query.has("sort");
    this.#scroller.reveal(target);
    const chooseTarget = () => {
      const row = this.#rowAt(this.#follows ? this.#fetched.total - 1 : target);
      if (row) choose({ call: row.id });
    };
    if (this.#rowAt(target)) chooseTarget();
    else this.#fetch().then(chooseTarget, () => {});
  }

  #fetch = oneAtATime(async () => {
    const query = new URLSearchParams(this.#query);
    query.set("count", String(FETCHED_ROWS));
    if (!this.#follows) {
      query.set(
        "from",
        String(Math.max(0, Math.floor(this.#scroller.position) - FETCHED_ROWS / 3) | 0),
      );
    }
    if (this.#isSeeking && this.#chosen) query.set("locate", this.#chosen);
    this.#fetched = await getRows(query);
    const { total, located } = this.#fetched;
    this.#scroller.resize(total);
    if (this.#follows) this.#scroller.position = total;
    if (located !== null && query.get("locate") === this.#chosen) {
      this.#isSeeking = false;
      this.#scroller.reveal(located);
      this.#follows &&= located === total - 1;
    }
    this.#draw();
    if (this.#needsRows() && !query.has("from") !== this.#follows) this.#fetch();
  });

  /** @type {(at: number) => Row | undefined} */
  #rowAt = (at) => this.#fetched.rows[at - this.#fetched.from];

  /** Whether the view is near the edge of what has been fetched. */
  #needsRows() {
    const { first, end } = this.#scroller.range;
    const margin = FETCHED_ROWS / 8;
    const edges = [Math.max(0, first - margin), Math.min(this.#fetched.total, end + margin) - 1];
    return first < end && edges.some((at) => !this.#rowAt(at));
  }

  #draw() {
    this.#scroller.draw((at) => {
      const row = this.#rowAt(at);
      return row ? rowElement(row, row.id === this.#chosen) : h("div", "row");
    });
  }

  /** @param {Status} status */
  #showControls(status) {
    const [q = "", server = "", only, sort] = QUERY_PARAMETERS.map(
      (name) => this.#query.get(name) ?? "",
    );
    if (document.activeElement !== this.search) this.search.value = q;
    if (this.#haveServersChanged(status.servers)) {
      fill(
        this.#server,
        new Option("All servers", ""),
        status.servers.map((name) => new Option(name, name)),
      );
    }
    this.#server.value = server;
    for (const button of this.#filters) button.ariaPressed = String(button.value === only);
    for (const button of this.#sorters) button.ariaPressed = String(button.value === sort);
  }
}
