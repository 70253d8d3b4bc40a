// What servers had from their own APIs: the time that they waited, and the models that they called.

/** @import { Child, Column, Server, Tool } from "./types.d.ts" */

import { counted, dollars, grouped, inSeconds } from "./format.js";
import { section } from "./parts.js";
import { numberColumn, table, textColumn } from "./table.js";

const NONE_SEEN =
  "No API call was seen. Either the server made none, or its runtime ignores proxies, " +
  "as Node 20 and aiohttp do.";

/** @type {(tool: Tool) => string} */
export const keyOfTool = (tool) => `${tool.server} ${tool.tool}`;

/** @type {(tool: Tool) => string} */
const hosts = (tool) =>
  (tool.time?.hosts ?? [])
    .map(({ host, seconds, requests, errors }) => {
      const counts = [requests && counted(requests, "request"), errors && counted(errors, "error")];
      return [`${host} ${inSeconds(seconds)}`, ...counts].filter(Boolean).join(", ");
    })
    .join("; ");

/** @type {Column<Tool>[]} */
const NAMES = [
  textColumn("Tool", (tool) => tool.tool),
  textColumn("Server", (tool) => tool.server),
];

/** @type {(title: string, part: "own_seconds" | "api_seconds" | "unclear_seconds", hint: string) => Column<Tool>} */
const time = (title, part, hint) =>
  numberColumn(title, (tool) => tool.time?.[part] ?? null, inSeconds, hint);

const TIME_COLUMNS = [
  ...NAMES,
  time("Own", "own_seconds", "Time in which the server waited for no API"),
  time("APIs", "api_seconds", "Time in which it waited for an API"),
  time(
    "Unclear",
    "unclear_seconds",
    "Time in which it may have waited for an API, for this call or for another",
  ),
  textColumn("By host", hosts),
];

/** @type {(title: string, part: "calls" | "input_tokens" | "output_tokens") => Column<Tool>} */
const usage = (title, part) =>
  numberColumn(
    title,
    (tool) => tool.model_calls?.[part] ?? null,
    (count) => grouped(count),
  );

/** @type {Column<Tool>[]} */
const MODEL_COLUMNS = [
  ...NAMES,
  usage("Calls", "calls"),
  usage("Input", "input_tokens"),
  usage("Output", "output_tokens"),
  numberColumn("Cost", (tool) => tool.model_calls?.cost_usd ?? null, dollars),
];

/** @type {(server: Server) => string | null} */
export const apiHosts = ({ api_hosts }) =>
  api_hosts && (api_hosts.map(({ host }) => host).join(", ") || NONE_SEEN);

/** @type {(tools: Tool[]) => Child[]} */
export function apiSections(tools) {
  const timed = tools.filter((tool) => tool.time);
  timed.sort((first, second) => (second.time?.api_seconds ?? 0) - (first.time?.api_seconds ?? 0));
  const modelled = tools.filter((tool) => tool.model_calls);
  return [
    timed.some(({ time }) => time?.hosts.length || time?.unclear_seconds) &&
      section("Time in the server and in its APIs", table("time", TIME_COLUMNS, timed, keyOfTool)),
    modelled.length > 0 &&
      section("Model calls that servers made", table("models", MODEL_COLUMNS, modelled, keyOfTool)),
  ];
}
