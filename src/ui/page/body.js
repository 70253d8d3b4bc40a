// Shows a message. Its JSON is indented as text, because parsing and printing it would change large
// numbers and drop repeated keys.

/** @import { Child } from "./types.d.ts" */

import { h } from "./dom.js";
import { counted, grouped } from "./format.js";
import { button, copyButton, note, switcher } from "./parts.js";
import { adjust, parameter } from "./route.js";

/** Laying out more text than this at once would freeze the tab. */
const SHOWN_LENGTH = 100_000;
const MAX_INDENT = 32;
/** The last string of a text that was cut has no closing quote. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*\\?"?(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/gs;

/** @type {(json: string) => Child[]} */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, MAX_INDENT)))}`;
  // Each coloured token needs an element, so a long text has none.
  /** @type {(kind: string, text: string) => Child} */
  const coloured = (kind, text) => (json.length > SHOWN_LENGTH ? text : h("span", kind, text));
  const pieces = [...json.matchAll(TOKEN)].map(([token, colon]) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (colon) return coloured("key", `${token} `);
    return coloured(token.startsWith('"') ? "string" : "literal", token);
  });
  return json.length > SHOWN_LENGTH ? [pieces.join("")] : pieces;
}

/** @type {<T>(text: string | null | undefined) => T | null} */
export function parsed(text) {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return null;
  }
}

/**
 * Shows a text, indented if it is JSON. A long one grows at the user's request.
 * @type {(text: string, isJson?: boolean) => Child[]}
 */
export function textBlock(text, isJson = /^\s*[{[]/.test(text) && parsed(text) !== null) {
  const steps = Number(parameter("more")) || 1;
  const shown = text.slice(0, steps * SHOWN_LENGTH);
  const more = button("Show more", () => adjust({ more: String(steps * 2) }));
  const size = `The first ${grouped(shown.length)} of ${counted(text.length, "character")} are shown. `;
  return [h("pre", "block", isJson ? indented(shown) : shown), shown !== text && note(size, more)];
}

/**
 * Returns the parts of a result as text, which is hard to read with its JSON escapes.
 * @type {(text: string) => string[]}
 */
function textsIn(text) {
  /** @type {{result?: {content?: unknown, contents?: unknown}} | null} */
  const message = parsed(text);
  const parts = /** @type {({text?: unknown, type?: unknown} | undefined)[]} */ (
    [message?.result?.content ?? message?.result?.contents].flat()
  );
  if (!parts.some((part) => typeof part?.text === "string")) return [];
  return parts.map((part) =>
    typeof part?.text === "string" ? part.text : `(${part?.type ?? "data"}: see the JSON)`,
  );
}

/**
 * @param {string} text A whole message, or its start and `…`.
 * @param {number | null} bytes Its size as it was sent.
 * @param {Child[] | null} readable Another form to offer, in place of a result's text.
 * @returns {Child[]}
 */
export function messageBody(text, bytes, readable = null) {
  const isCut = bytes !== null && text.endsWith("…");
  const texts = readable ? [] : textsIn(text);
  const hasForms = readable !== null || texts.length > 0;
  const isRaw = !hasForms || parameter("form") === "json";
  const copied = isRaw || readable ? text : texts.join("\n\n");
  const content = isRaw
    ? textBlock(text, isCut || undefined)
    : (readable ?? textBlock(texts.join("\n\n")));
  const cut = `This message has ${grouped(bytes)} bytes. The page has only its first 4 MiB, and toolspan show --full prints all of it.`;
  return [
    isCut && h("p", "warning", cut),
    h(
      "div",
      "line forms",
      hasForms && switcher("form", { "": "Readable", json: "JSON" }),
      h(
        "span",
        "end",
        copyButton(isCut ? "Copy the first 4 MiB" : "Copy", () => copied),
      ),
    ),
    ...content,
  ];
}
