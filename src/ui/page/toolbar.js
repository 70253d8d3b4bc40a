// The filters and the column headings above the list of calls.

/** @import { Status } from "./types.d.ts" */

import { h, keyed, patch } from "./dom.js";
import { button } from "./parts.js";
import { choose, parameter } from "./route.js";
import { bodyText, SearchBox } from "./search.js";

/** Other views link to the list with these filters. */
const LINKED_FILTERS = ["tool", "finding", "user", "client"];
const QUERY_PARAMETERS = ["q", "server", "only", "sort", ...LINKED_FILTERS];
const FILTERS = {
  "": "All",
  tools: "Tools",
  models: "Models",
  failed: "Failed",
  pending: "Pending",
  findings: "Findings",
};

/** What the list asks toolspan for. */
export function listQuery() {
  const pairs = QUERY_PARAMETERS.map((name) => [name, parameter(name)]);
  return new URLSearchParams([...pairs, ["grep", bodyText()]].filter(([, value]) => value));
}

/**
 * A new query starts at its natural end of the list.
 * @type {(label: string, name: string, value: string, className?: string) => HTMLElement}
 */
const option = (label, name, value, className = "") =>
  button(label, () => choose({ [name]: value, at: "" }), {
    className,
    ariaPressed: String(parameter(name) === value),
  });

/** @type {(name: string) => HTMLElement} */
const linkedFilter = (name) =>
  button(`${name}: ${parameter(name)} ×`, () => choose({ [name]: "", at: "" }), {
    className: "text",
    title: "Remove this filter",
    ariaPressed: "true",
  });

export class Toolbar {
  search = new SearchBox();
  count = h("span", "dim total");
  #server = h("select", {
    ariaLabel: "Server",
    onchange: () => choose({ server: this.#server.value, at: "" }),
  });
  #filters = h("span", "filters");
  #headings = h("div", "row headings");
  elements = [
    h("div", "toolbar", this.search.input, this.#server, this.#filters, this.count),
    this.search.element,
    this.#headings,
  ];

  /** @param {Status} status */
  draw(status) {
    const servers = [...new Set(["", ...status.servers, parameter("server")])];
    patch(
      this.#server,
      servers.map((name) => keyed(name, new Option(name || "All servers", name))),
    );
    this.#server.value = parameter("server");
    patch(
      this.#filters,
      Object.entries(FILTERS).map(([only, label]) => option(label, "only", only)),
      LINKED_FILTERS.filter(parameter).map(linkedFilter),
    );
    patch(
      this.#headings,
      option("Started", "sort", "", "time"),
      h("span", "server", "Server"),
      h("span", {}, "Call"),
      h("span", {}, "Outcome"),
      option("Time", "sort", "duration", "number"),
      option("Tokens in", "sort", "tokens_in", "number sent"),
      option("Tokens out", "sort", "tokens_out", "number"),
    );
  }
}
