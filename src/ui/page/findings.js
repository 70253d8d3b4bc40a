// The list of findings, with the most serious first.

/** @import { Page } from "./types.d.ts" */

import { getReport } from "./api.js";
import { h, keyed } from "./dom.js";
import { emptyState, findingCard } from "./parts.js";

const WATCHED_FOR =
  "toolspan looks for failed servers, unanswered and repeated calls, large results, leaked " +
  "credentials, changed tools and broken messages.";

/** @type {Page} */
export async function findingsPage() {
  const { findings } = await getReport();
  if (findings.length === 0) return [emptyState("No findings", h("p", {}, WATCHED_FOR))];
  return findings.map((it) =>
    keyed(`${it.kind} ${it.server} ${it.first_seen}`, findingCard(it, true)),
  );
}
