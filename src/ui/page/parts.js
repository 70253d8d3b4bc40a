// Small pieces that several views show.

/** @import { Child, Finding, MissingCost, Row } from "./types.d.ts" */

import { byId, h, keyed, styled } from "./dom.js";
import { counted, dayAndTime, percent, sentence } from "./format.js";
import { adjust, choose, link, linkWith, parameter } from "./route.js";
import { toneOf } from "./rows.js";

const SERIOUS_KINDS = [
  "server_failed",
  "secret_in_result",
  "repeated_write",
  "auth_failed",
  "rate_limited",
  "unanswered",
];
const NOTICE_MS = 2500;

/** @type {(outcome: string) => HTMLElement} */
export const outcomeLabel = (outcome) => h("span", `outcome ${toneOf(outcome)}`, outcome);

/** @type {(href: string, ...children: Child[]) => HTMLElement} */
export const anchor = (href, ...children) => h("a", { href }, ...children);

/** @type {(id: string, ...children: Child[]) => HTMLElement} */
export const callLink = (id, ...children) => anchor(linkWith({ call: id }), ...children);

/** @type {(name: string) => HTMLElement} */
export const serverLink = (name) => anchor(link("server", { name }), name);

/** @type {(label: string, onclick: () => void, more?: Partial<HTMLButtonElement>) => HTMLButtonElement} */
export const button = (label, onclick, more = {}) =>
  h("button", { type: "button", onclick, ...more }, label);

/** @type {(row: Row, ...more: Child[]) => HTMLElement} */
export function nameLabel(row, ...more) {
  const kinds = [...new Set(row.findings)].filter((kind) => kind !== row.outcome);
  return h(
    "span",
    { className: "name", title: row.name },
    h("span", `kind ${row.kind}`),
    row.turn !== null && h("span", "turn", row.side_call ? "side call" : `turn ${row.turn}`),
    h("span", "text", row.name),
    more,
    kinds.map(findingTag),
  );
}

/** @type {(kind: string) => HTMLElement} */
export const findingTag = (kind) =>
  h("span", `tag ${SERIOUS_KINDS.includes(kind) ? "bad" : "odd"}`, kind);

/** @type {(finding: Finding, isAlone: boolean) => HTMLElement} */
export function findingCard(finding, isAlone) {
  const { kind, server, tool, count, span_id } = finding;
  const last = dayAndTime(finding.last_seen);
  const hint = "Inferred from the text of an error message";
  const links = span_id !== null && [
    callLink(span_id, count === 1 ? "Show the call" : "Show the worst"),
    count > 1 && anchor(link("calls", { finding: kind, server, tool }), "List each one"),
  ];
  return h(
    "article",
    "finding",
    h(
      "div",
      "line",
      findingTag(kind),
      finding.inferred && h("span", { className: "tag", title: hint }, "inferred"),
      isAlone && [
        h("strong", {}, server),
        h("span", "dim", count === 1 ? last : `${counted(count, "time")}, last ${last}`),
        h("span", "line end", links),
      ],
    ),
    h("p", {}, sentence(finding.message)),
    h("p", "dim", finding.advice),
  );
}

/** @type {(title: string, ...children: (Child | Child[])[]) => HTMLElement} */
export const emptyState = (title, ...children) =>
  h("div", "empty", h("h2", {}, title), ...children);

/** @type {(...words: string[]) => HTMLElement} */
export const command = (...words) => h("pre", "command", words.filter(Boolean).join(" "));

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => h("p", "dim", ...children);

/** @type {(title: string, ...children: (Child | Child[])[]) => HTMLElement} */
export const section = (title, ...children) =>
  keyed(title, h("section", {}, h("h2", {}, title), ...children));

/** @type {(rows: MissingCost[]) => Child} */
export const missingCosts = (rows) =>
  rows.length > 0 &&
  section(
    "Missing costs",
    rows.map(({ server, calls, message, remedy }) =>
      h(
        "p",
        {},
        `${server}, ${counted(calls, "call")}: ${message}.`,
        remedy && ` To get the cost, ${remedy.replaceAll("`", "")}. Then start toolspan ui again.`,
      ),
    ),
  );

/** @type {(pairs: [string, Child][], className?: string) => HTMLElement} */
export const facts = (pairs, className = "facts") =>
  h(
    "dl",
    className,
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => keyed(name, h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
  );

/** @type {(share: number) => HTMLElement} */
export const meter = (share) =>
  h("span", "meter", styled(h("span"), { width: percent(Math.min(1, share), 1) }));

/**
 * Links that set the parameter `name`. The option whose value is empty is the default.
 * @type {(name: string, options: Record<string, string>) => HTMLElement}
 */
export const switcher = (name, options) =>
  h(
    "span",
    "filters",
    Object.entries(options).map(([value, label]) =>
      button(label, () => choose({ [name]: value }), {
        ariaPressed: String(parameter(name) === value),
      }),
    ),
  );

/**
 * Something that opens at a click. The URL lists the open ones.
 * @type {(name: string, label: string, content: () => Child[]) => HTMLElement}
 */
export function fold(name, label, content) {
  const key = encodeURIComponent(name);
  const open = () => new Set(parameter("open").split(",").filter(Boolean));
  const toggle = () => adjust({ open: [...open().symmetricDifference(new Set([key]))].join(",") });
  const isOpen = open().has(key);
  const toggler = button(label, toggle, { ariaExpanded: String(isOpen) });
  return keyed(name, h("div", "fold", toggler, isOpen && h("div", {}, content())));
}

let noticeTimer = 0;

/** @type {(text: string) => void} */
function announce(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MS);
}

/** @type {(label: string, text: () => string, done?: string) => HTMLElement} */
export const copyButton = (label, text, done = "Copied") =>
  button(label, async () => {
    try {
      await navigator.clipboard.writeText(text());
      announce(done);
    } catch {
      announce("The browser did not allow copying");
    }
  });
