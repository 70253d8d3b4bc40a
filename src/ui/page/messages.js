// Shows a model's messages, which come in the form that the GenAI conventions define.

/** @import { Child, Detail, Message, Part } from "./types.d.ts" */

import { parsed, textBlock } from "./body.js";
import { h } from "./dom.js";
import { capitalised, counted } from "./format.js";
import { fold, note } from "./parts.js";

/** A longer text is folded away, so that the conversation can be skimmed. */
const MAX_UNFOLDED_LENGTH = 2000;
/** A host's own instructions are folded away sooner, since they are the same in every run. */
const MAX_UNFOLDED_SYSTEM_LENGTH = 200;
export const SETUP_IS_EARLIER =
  "Instructions and tool definitions are recorded only with the first call that sends them.";

/** @type {<T>(json: string | null | undefined) => T[]} */
function listIn(json) {
  const list = parsed(json);
  // Where a list was shortened, a string stands for the elements that were left out.
  return Array.isArray(list) ? list.filter((item) => item && typeof item === "object") : [];
}

/** @type {(json: string | null) => Message[]} */
export const messagesIn = listIn;

/** @type {(value: unknown) => string} */
const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @type {(key: string, text: string, show: (text: string) => Child[], limit?: number) => Child[]} */
function foldedIfLong(key, text, show, limit = MAX_UNFOLDED_LENGTH) {
  if (text.length <= limit) return show(text);
  const label = `${counted(text.length, "character")}: ${text.slice(0, 60).replace(/\s+/g, " ")}…`;
  return [fold(key, label, () => show(text))];
}

/** @type {(text: string) => Child[]} */
const prose = (text) => [h("p", "prose", text)];

/** @type {(part: Part, key: string, role: unknown) => Child[]} */
function partOf(part, key, role) {
  /** @type {(label: string) => HTMLElement} */
  const heading = (label) =>
    h("div", "dim", label, part.name && h("code", {}, ` ${asText(part.name)}`));
  const limit = role === "system" ? MAX_UNFOLDED_SYSTEM_LENGTH : MAX_UNFOLDED_LENGTH;
  switch (part.type) {
    case "text":
      return foldedIfLong(key, asText(part.content), prose, limit);
    case "reasoning":
      return [heading("Reasoning"), ...foldedIfLong(key, asText(part.content), prose)];
    case "tool_call":
      return [heading("Calls"), ...foldedIfLong(key, asText(part.arguments), textBlock)];
    case "tool_call_response":
      return [heading("Result"), ...foldedIfLong(key, asText(part.response), textBlock)];
    default:
      return [note(`(${asText(part.kind ?? part.type)}, which is not kept)`)];
  }
}

/**
 * Some APIs send a tool's result as the user's message.
 * @type {(role: unknown, parts: Part[]) => string}
 */
const speaker = (role, parts) =>
  parts.length > 0 && parts.every((part) => part.type === "tool_call_response")
    ? "Tool"
    : capitalised(asText(role));

/**
 * `key` tells these messages' folds from all others on the page.
 * @type {(messages: Message[], key: string) => HTMLElement[]}
 */
export const messageList = (messages, key) =>
  messages.map(({ role, parts }, at) =>
    h(
      "article",
      role === "assistant" ? "message assistant" : "message",
      h("strong", {}, speaker(role, [parts ?? []].flat())),
      [parts ?? []].flat().flatMap((part, index) => partOf(part, `${key}-${at}-${index}`, role)),
    ),
  );

/**
 * The instructions and the tool definitions. Only a call that changes them has them.
 * @type {(prompt: Detail["prompt"], key: string) => Child[]}
 */
export function setup(prompt, key) {
  /** @type {Part[]} */
  const instructions = listIn(prompt?.instructions);
  const tools = listIn(prompt?.tools);
  const text = instructions.map((part) => asText(part.content)).join("\n\n");
  const definitions = () => textBlock(prompt?.tools ?? "");
  return [
    text &&
      fold(`${key}-system`, `Instructions (${counted(text.length, "character")})`, () =>
        prose(text),
      ),
    tools.length > 0 && fold(`${key}-tools`, counted(tools.length, "tool definition"), definitions),
  ];
}
