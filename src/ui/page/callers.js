// The totals of each user and each client.

/** @import { Caller, Column, View } from "./types.d.ts" */

import { getReport } from "./api.js";
import { changeDetector, h } from "./dom.js";
import { dayAndTime, grouped } from "./format.js";
import { command, emptyState } from "./parts.js";
import { link } from "./route.js";
import { sortableTable } from "./table.js";

/** @type {(title: string, hint: string, value: (caller: Caller) => number) => Column<Caller>} */
const estimate = (title, hint, value) => ({
  title,
  hint,
  value,
  cell: (caller) => grouped(value(caller), caller.token_method !== "o200k_base"),
});

/**
 * @param {"User" | "Client"} title
 * @returns {Column<Caller>[]}
 */
function columns(title) {
  /** @type {(caller: Caller, only: string, text: string) => HTMLElement | string} */
  const callsLink = ({ name }, only, text) =>
    name === null
      ? text
      : h("a", { href: link("calls", { [title.toLowerCase()]: name, only }) }, text);
  return [
    {
      title,
      isText: true,
      value: (caller) => caller.name ?? "",
      cell: (caller) =>
        h(
          "span",
          "line",
          callsLink(caller, "", caller.name ?? "(unknown)"),
          h("bdi", "dim", caller.versions?.join(", ")),
        ),
    },
    { title: "Calls", value: (caller) => caller.calls, cell: (caller) => grouped(caller.calls) },
    {
      title: "Errors",
      value: (caller) => caller.errors,
      cell: (caller) => (caller.errors ? callsLink(caller, "failed", grouped(caller.errors)) : "0"),
    },
    estimate("Results", "Tokens in the results of its calls", (caller) => caller.result_tokens),
    estimate("Arguments", "Tokens in its arguments", (caller) => caller.argument_tokens),
    {
      title: "Last call",
      value: (caller) => Date.parse(caller.last_call),
      cell: (caller) => dayAndTime(caller.last_call),
    },
  ];
}

/** @returns {View} */
export function callersView() {
  const users = sortableTable(columns("User"), "Calls");
  const clients = sortableTable(columns("Client"), "Calls");
  const usersSection = h("section", {}, h("h2", {}, "Users"), users.element);
  const clientsSection = h("section", {}, h("h2", {}, "Clients"), clients.element);
  const none = emptyState(
    "No user is known",
    h("p", {}, "A sidecar can read the user from a header or from a token:"),
    command("toolspan http --upstream URL --user-from jwt:sub"),
  );
  const hasChanged = changeDetector();
  return {
    element: h("div", "page", usersSection, clientsSection, none),
    async update() {
      const report = await getReport();
      if (!hasChanged([report.users, report.clients])) return;
      usersSection.hidden = report.users.length === 0;
      clientsSection.hidden = report.clients.length === 0;
      none.hidden = !usersSection.hidden;
      users.show(report.users);
      clients.show(report.clients);
    },
  };
}
