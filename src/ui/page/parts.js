// Small pieces that several views show.

/** @import { Child, Finding, MissingCost, Row } from "./types.d.ts" */

import { h } from "./dom.js";
import { counted, dayAndTime } from "./format.js";
import { choose, link } from "./route.js";

const FAILURES = ["tool_error", "error", "cancelled", "unanswered"];
const SERIOUS_KINDS = [
  "server_failed",
  "secret_in_result",
  "repeated_write",
  "auth_failed",
  "rate_limited",
  "unanswered",
];

/** @type {(outcome: string) => string} */
export function toneOf(outcome) {
  if (FAILURES.includes(outcome)) return "bad";
  return { ok: "good", pending: "pending" }[outcome] ?? "plain";
}

/** @type {(outcome: string) => HTMLElement} */
export const outcomeLabel = (outcome) => h("span", `outcome ${toneOf(outcome)}`, outcome);

/**
 * Makes a handler for `pointerdown`. A click would be lost if the rows were redrawn before the
 * button is released.
 * @type {(row: Row) => (event: PointerEvent) => void}
 */
export const chooser = (row) => (event) => {
  if (event.button === 0) choose({ call: row.id });
};

/** @type {(row: Row) => HTMLElement} */
export function nameLabel(row) {
  const kinds = [...new Set(row.findings)].filter((kind) => kind !== row.outcome);
  return h(
    "span",
    { className: "name", title: row.name },
    h("span", `kind ${row.kind}`),
    h("span", "text", row.name),
    kinds.map(findingTag),
  );
}

/** @type {(kind: string) => HTMLElement} */
const findingTag = (kind) => h("span", `tag ${SERIOUS_KINDS.includes(kind) ? "bad" : "odd"}`, kind);

/** @type {(finding: Finding, isAlone: boolean) => HTMLElement} */
export function findingCard(finding, isAlone) {
  const last = dayAndTime(finding.last_seen);
  const when = finding.count === 1 ? last : `${counted(finding.count, "time")}, last ${last}`;
  const call = isAlone && finding.span_id;
  return h(
    "article",
    "finding",
    h(
      "div",
      "line",
      findingTag(finding.kind),
      finding.inferred &&
        h(
          "span",
          { className: "tag", title: "Inferred from the text of an error message" },
          "inferred",
        ),
      isAlone && h("strong", {}, finding.server),
      isAlone && h("span", "dim", when),
      call && h("a", { href: link("findings", { call }) }, "Show the call"),
    ),
    h("p", {}, `${finding.message}.`),
    h("p", "dim", finding.advice),
  );
}

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const emptyState = (title, ...children) =>
  h("div", "empty", h("h2", {}, title), ...children);

/** @type {(text: string) => HTMLElement} */
export const command = (text) => h("pre", "command", text);

/** @type {(rows: MissingCost[]) => HTMLElement | false} */
export const missingCosts = (rows) =>
  rows.length > 0 &&
  h(
    "section",
    {},
    h("h2", {}, "Missing costs"),
    rows.map(({ server, calls, message, remedy }) =>
      h(
        "p",
        {},
        `${server}, ${counted(calls, "call")}: ${message}.`,
        remedy && ` To get the cost, ${remedy.replaceAll("`", "")}. Then start toolspan ui again.`,
      ),
    ),
  );

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) =>
  h(
    "dl",
    "facts",
    pairs
      .filter(([, value]) => value)
      .flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/** @type {(label: string, text: () => string) => HTMLElement} */
export function copyButton(label, text) {
  const button = h("button", { type: "button" }, label);
  button.onclick = async () => {
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    setTimeout(() => button.replaceChildren(label), 1000);
  };
  return button;
}
