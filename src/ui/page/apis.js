// Divides each tool's time between its server and that server's APIs.

/** @import { Column, Server, Tool } from "./types.d.ts" */

import { h } from "./dom.js";
import { counted, dollars, duration } from "./format.js";
import { sortableTable } from "./table.js";

const NONE_SEEN =
  "No API call was seen. Either the server made none, or its runtime ignores proxies, " +
  "as Node 20 and aiohttp do.";

/** @type {(title: string, hint: string, seconds: (tool: Tool) => number | undefined) => Column<Tool>} */
const part = (title, hint, seconds) => ({
  title,
  hint,
  value: (tool) => seconds(tool) ?? null,
  cell: (tool) => duration((seconds(tool) ?? 0) * 1e3),
});

/** @type {(tool: Tool) => string} */
const hosts = (tool) =>
  (tool.time?.hosts ?? [])
    .map(({ host, seconds, errors }) => {
      const failures = errors > 0 ? ` (${counted(errors, "error")})` : "";
      return `${host} ${duration(seconds * 1e3)}${failures}`;
    })
    .join(", ");

/** @type {Column<Tool>[]} */
const COLUMNS = [
  { title: "Tool", isText: true, value: (tool) => tool.tool, cell: (tool) => tool.tool },
  { title: "Server", isText: true, value: (tool) => tool.server, cell: (tool) => tool.server },
  part("Own", "Time in which the server waited for no API", (tool) => tool.time?.own_seconds),
  part("APIs", "Time in which it waited for an API", (tool) => tool.time?.api_seconds),
  part(
    "Unclear",
    "Time in which it may have waited for an API, for this call or for another",
    (tool) => tool.time?.unclear_seconds,
  ),
  {
    title: "Model cost",
    hint: "The list price of the model calls that the server made for this tool",
    value: (tool) => tool.model_calls?.cost_usd ?? null,
    cell: (tool) => dollars(tool.model_calls?.cost_usd ?? null),
  },
  { title: "By host", isText: true, value: hosts, cell: hosts },
];

/** @type {(server: Server) => string | null} */
export const apiHosts = ({ api_hosts }) =>
  api_hosts && (api_hosts.map(({ host }) => host).join(", ") || NONE_SEEN);

/** @returns {{ element: HTMLElement, show(tools: Tool[]): void }} */
export function timeSection() {
  const table = sortableTable(COLUMNS, "APIs");
  const element = h(
    "section",
    {},
    h("h2", {}, "Time in the server and in its APIs"),
    table.element,
  );
  return {
    element,
    show(tools) {
      const timed = tools.filter((tool) => tool.time);
      element.hidden = !timed.some(({ time }) => time?.hosts.length || time?.unclear_seconds);
      table.show(timed);
    },
  };
}
