// In an exported file, answers the `/api/` routes from the data in the file. It selects and sorts as
// `query.rs`, `grep.rs`, `pairs.rs` and `waterfall.rs` do.

/** @import { Call, Row, Rows, Snapshot, SnapshotCall, Status, Waterfall } from "./types.d.ts" */

import { hasFailed, toolOf } from "./rows.js";

const MAX_WATERFALL_ROWS = 1000;
const MAX_DEPTH = 64;
const MAX_NESTING = 3;

/** @type {Snapshot | null} */
export const snapshot = JSON.parse(document.getElementById("snapshot")?.textContent ?? "null");
const entries = snapshot?.calls ?? [];
const entriesById = new Map(entries.map((entry) => [entry.call.id, entry]));

/** @type {Record<string, (row: Row) => boolean>} */
const ONLY = {
  tools: (row) => toolOf(row) !== null,
  models: (row) => row.kind === "model" || row.kind === "agent",
  failed: hasFailed,
  pending: (row) => row.outcome === "pending",
  findings: (row) => row.findings.length > 0,
};

/**
 * Decodes JSON's escapes without parsing, because a body may have been cut.
 * @type {(text: string) => string}
 */
const unescaped = (text) =>
  text.replace(/\\(u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));

/** @type {(entry: SnapshotCall, text: string) => boolean} */
function holds({ detail, findings }, text) {
  if (!detail) return false;
  const { request, response, reason, prompt, provider_error, progress, logs } = detail;
  const said = [...progress, ...logs].map((it) => it.text);
  const failures = findings.filter((it) => it.kind === "server_failed").map((it) => it.message);
  const setup = [prompt?.instructions, prompt?.tools];
  const wanted = new RegExp(text.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&"), "iu");
  /** @type {(text: string, levels: number) => boolean} */
  const isIn = (text, levels) =>
    wanted.test(text) || (levels > 1 && text.includes("\\") && isIn(unescaped(text), levels - 1));
  return [request, response, reason, provider_error?.kind, ...setup, ...said, ...failures].some(
    (it) => it && isIn(/^\s*[{["]/.test(it) ? unescaped(it) : it, MAX_NESTING),
  );
}

/** @type {(entry: SnapshotCall, word: string) => boolean} */
function isNamed({ call, trace }, word) {
  const method = call.kind === "tool" ? "tools/call" : "";
  const words = [call.server, method, call.name, call.user, call.outcome, ...call.findings];
  return words.join(" ").toLowerCase().includes(word) || word === call.id || word === trace;
}

/** @type {(query: URLSearchParams) => (entry: SnapshotCall) => boolean} */
function matcher(query) {
  const { q = "", grep, only = "", finding, tool, ...exact } = Object.fromEntries(query);
  const words = (q.toLowerCase().match(/\S+/g) ?? []).filter((word) => word !== "-");
  const { wanted = [], unwanted = [] } = Object.groupBy(words, (word) =>
    word.startsWith("-") ? "unwanted" : "wanted",
  );
  const names = /** @type {const} */ (["server", "user", "client"]);
  /** @type {(entry: SnapshotCall) => boolean} */
  const hasWords = (entry) =>
    wanted.length > 0 ? wanted.every((word) => isNamed(entry, word)) : grep === undefined;
  return (entry) =>
    (ONLY[only]?.(entry.call) ?? true) &&
    names.every((name) => !exact[name] || exact[name] === entry.call[name]) &&
    (finding
      ? entry.findings.some((it) => it.kind === finding && (!tool || it.tool === tool))
      : !tool || toolOf(entry.call) === tool) &&
    !unwanted.some((word) => isNamed(entry, word.slice(1))) &&
    (hasWords(entry) || (grep !== undefined && holds(entry, grep)));
}

/** @type {(query: URLSearchParams) => Rows} */
function rows(query) {
  const found = entries.filter(matcher(query)).map((entry) => entry.call);
  const carriedOut = Map.groupBy(found, (row) => row.kind === "tool" && row.parent);
  /** @type {(row: Row) => boolean} */
  const isDouble = (row) =>
    row.kind === "model_tool" &&
    row.findings.length === 0 &&
    (carriedOut.get(row.id) ?? []).some((call) => hasFailed(call) || !hasFailed(row));
  const all = found.filter((row) => !isDouble(row));
  const sort = query.get("sort");
  if (sort === "duration" || sort === "tokens_in" || sort === "tokens_out") {
    all.sort((first, second) => (second[sort] ?? -1) - (first[sort] ?? -1));
  }
  const count = Number(query.get("count"));
  const from = Math.min(Number(query.get("from") ?? all.length), Math.max(0, all.length - count));
  const at = all.findIndex((row) => row.id === query.get("locate"));
  return {
    total: all.length,
    from,
    rows: all.slice(from, from + count),
    located: at < 0 ? null : at,
  };
}

/** @type {(row: Row) => Row | null} */
const parentOf = (row) => entriesById.get(row.parent ?? "")?.call ?? null;

/**
 * The runs that a row is part of, the nearest first.
 * @type {(row: Row | null, depth?: number) => Row[]}
 */
function runsOf(row, depth = 0) {
  if (!row || depth === MAX_DEPTH) return [];
  return [...(row.kind === "agent" ? [row] : []), ...runsOf(parentOf(row), depth + 1)];
}

/** @type {(entry: SnapshotCall) => Call} */
function call(entry) {
  const trace = entries.filter((it) => it.trace === entry.trace).map((it) => it.call);
  return {
    ...entry,
    is_alone: trace.length === 1,
    parent: parentOf(entry.call),
    run: runsOf(entry.call)[0]?.id ?? null,
    children: trace.filter((row) => row.parent === entry.call.id),
  };
}

/** @type {(entry: SnapshotCall, query: URLSearchParams) => Waterfall} */
function waterfall(entry, query) {
  const [scope, run] = [query.get("scope"), runsOf(entry.call)[0] ?? null];
  const trace = entries.filter((it) => it.trace === entry.trace);
  const group = scope === "session" ? entries.filter((it) => it.session === entry.session) : trace;
  const members = group
    .map((it) => it.call)
    .filter((row) => scope !== "run" || !run || runsOf(row).includes(run));
  const near = members.find((row) => row.id === query.get("near")) ?? entry.call;
  const from = Math.floor(members.indexOf(near) / MAX_WATERFALL_ROWS) * MAX_WATERFALL_ROWS;
  return {
    of: entry.call,
    run,
    total: members.length,
    trace_total: trace.length,
    from,
    earlier: members[from - 1]?.id ?? null,
    later: members[from + MAX_WATERFALL_ROWS]?.id ?? null,
    rows: members.slice(from, from + MAX_WATERFALL_ROWS),
  };
}

/** @type {() => Status} */
const status = () => ({
  version: 0,
  loading: null,
  calls: entries.length,
  pending: 0,
  left_out: 0,
  findings: snapshot?.report.findings.length ?? 0,
  servers: [...new Set(entries.map((entry) => entry.call.server))].sort(),
  sources: [],
});

/** @type {<T>(path: string, query: URLSearchParams) => T} */
export function answerFromSnapshot(path, query) {
  const [route = "", id, part] = path.split("/");
  const entry = entriesById.get(id ?? "");
  /** @type {Record<string, () => unknown>} */
  const routes = {
    status,
    report: () => snapshot?.report,
    commands: () => ({ state_option: "", files: "" }),
    search: () => ({ progress: 1, done: true }),
    calls: () =>
      id === undefined ? rows(query) : entry && (part ? waterfall(entry, query) : call(entry)),
  };
  return /** @type {never} */ (routes[route]?.() ?? null);
}
