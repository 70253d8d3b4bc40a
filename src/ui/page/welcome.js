// What the list shows while it has no rows.

/** @import { Status } from "./types.d.ts" */

import { getCommands } from "./api.js";
import { h } from "./dom.js";
import { dayAndTime } from "./format.js";
import { anchor, command, emptyState, note } from "./parts.js";

/** @type {(status: Status) => Promise<HTMLElement>} */
export async function nothingToList(status) {
  if (status.loading !== null) return emptyState("Reading…");
  if (status.calls > 0) {
    return emptyState(
      "No call matches",
      h("p", {}, "Bodies and logs can be searched only where they were kept."),
      anchor("#/calls", "Show all calls"),
    );
  }
  const { state_option, files } = await getCommands();
  const narrowing = [
    status.since && `since ${dayAndTime(status.since)}`,
    status.only_server && `for the server ${status.only_server}`,
    status.only_tool && `for the tool ${status.only_tool}`,
    status.only_user && `for the user ${status.only_user}`,
    status.only_client && `for the client ${status.only_client}`,
  ];
  const reading = note(
    `Reading ${[status.sources.join(", "), ...narrowing].filter(Boolean).join(" ")}.`,
  );
  if (files) return emptyState("These files hold no calls yet", reading);
  return emptyState(
    "Waiting for calls",
    h("p", {}, "To see it work now, run this in another terminal:"),
    command("toolspan demo --capture-content", state_option),
    h(
      "p",
      {},
      "To trace your own servers, wrap them in your hosts' configs, and restart the host:",
    ),
    command("toolspan install", state_option),
    h("p", {}, "If calls still do not appear, this looks for the cause:"),
    command("toolspan doctor", state_option),
    reading,
  );
}
