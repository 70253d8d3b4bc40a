// The totals of each user and each client.

/** @import { Caller, Child, Column, Page } from "./types.d.ts" */

import { getReport } from "./api.js";
import { callsAndErrors, estimate } from "./columns.js";
import { h } from "./dom.js";
import { dayAndTime } from "./format.js";
import { anchor, command, emptyState, section } from "./parts.js";
import { link } from "./route.js";
import { numberColumn, table, textColumn } from "./table.js";

/** @type {(title: "User" | "Client", callers: Caller[]) => Child} */
function callersSection(title, callers) {
  const kind = title.toLowerCase();
  /** @type {(caller: Caller, only?: string) => string | null} */
  const callsOf = ({ name }, only) => name && link("calls", { [kind]: name, only });
  /** @type {(caller: Caller) => HTMLElement} */
  const nameCell = (caller) => {
    const href = callsOf(caller);
    const versions = h("bdi", "dim", caller.versions?.join(", "));
    return h("span", "line", href ? anchor(href, caller.name) : "(unknown)", versions);
  };
  /** @type {Column<Caller>[]} */
  const columns = [
    textColumn(title, (caller) => caller.name ?? "", nameCell),
    ...callsAndErrors((/** @type {Caller} */ caller) => callsOf(caller, "failed")),
    estimate("Results", (caller) => caller.result_tokens, "Tokens in the results of its calls"),
    estimate("Arguments", (caller) => caller.argument_tokens, "Tokens in its arguments"),
    numberColumn(
      "Last call",
      (it) => Date.parse(it.last_call),
      (_, it) => dayAndTime(it.last_call),
    ),
  ];
  return (
    callers.length > 0 &&
    section(
      `${title}s`,
      table(`${kind}s`, columns, callers, (it) => it.name ?? ""),
    )
  );
}

/** @type {Page} */
export async function callersPage() {
  const { users, clients } = await getReport();
  return [
    callersSection("User", users),
    callersSection("Client", clients),
    users.length === 0 &&
      emptyState(
        "No user is known",
        h("p", {}, "A sidecar can read the user from a header or from a token:"),
        command("toolspan http --upstream URL --user-from jwt:sub"),
      ),
  ];
}
