// The responses of the `/api/` routes, and the interfaces between the page's modules.

import type { Finding, Report } from "./report.d.ts";

export type * from "./report.d.ts";

export interface Status {
  version: number;
  loading: number | null;
  calls: number;
  pending: number;
  left_out: number;
  findings: number;
  servers: string[];
  sources: string[];
  since?: string | null;
  only_server?: string | null;
  only_tool?: string | null;
  only_user?: string | null;
  only_client?: string | null;
}

export interface Commands {
  state_option: string;
  files: string;
}

export interface Search {
  progress: number;
  done: boolean;
}

export interface Row {
  id: string;
  parent: string | null;
  kind:
    | "tool"
    | "request"
    | "notification"
    | "task"
    | "failure"
    | "agent"
    | "model"
    | "model_tool"
    | "oauth"
    | "api";
  server: string;
  name: string;
  user: string | null;
  client: string | null;
  start: number;
  duration: number | null;
  outcome: string;
  tokens_in: number | null;
  tokens_out: number | null;
  turn: number | null;
  side_call: boolean;
  rough: boolean;
  at_least: boolean;
  uncounted: boolean;
  findings: string[];
}

export interface Rows {
  total: number;
  from: number;
  rows: Row[];
  located: number | null;
}

export interface ProgressUpdate {
  after: number | null;
  done?: number;
  total?: number;
  text?: string;
}

export interface LogEntry {
  after: number;
  level: string | null;
  text: string;
  shared: boolean;
}

export type Absence =
  "none" | "not_kept" | "too_large" | "overload" | "never_kept" | "unobserved" | "http_error";

export interface Detail {
  reason: string | null;
  request: string | null;
  response: string | null;
  absences: [Absence, Absence];
  sizes: [number | null, number | null];
  late_after: number | null;
  prompt: { instructions: string | null; tools: string | null; earlier_messages: number } | null;
  provider_error: { kind?: string; text?: string } | null;
  command: string | null;
  progress: ProgressUpdate[];
  progress_dropped: number;
  logged_error: string | null;
  logs: LogEntry[];
  logs_dropped: number;
  attributes: [string, string][];
}

export interface Call {
  call: Row;
  trace: string;
  is_alone: boolean;
  parent: Row | null;
  children: Row[];
  run: string | null;
  findings: Finding[];
  detail: Detail | null;
}

export interface Waterfall {
  of: Row;
  run: Row | null;
  total: number;
  trace_total: number;
  from: number;
  earlier: string | null;
  later: string | null;
  rows: Row[];
}

export interface SnapshotCall extends Pick<Call, "call" | "trace" | "findings" | "detail"> {
  session: number;
}

export interface Snapshot {
  exported: string;
  with_content: boolean;
  report: Report;
  calls: SnapshotCall[];
}

/** The next three come from the traffic, so any field may have any value. */
export interface Message {
  role?: unknown;
  parts?: Part[];
}

export type Part = Partial<
  Record<"type" | "kind" | "name" | "content" | "arguments" | "response", string>
>;

export type Definition = Partial<
  Record<"name" | "description" | "inputSchema" | "outputSchema", unknown>
>;

/** Draws a view. It is called whenever the URL or the traffic has changed. */
export type Page = (status: Status) => Promise<Child[]>;

export interface Column<T> {
  title: string;
  hint?: string;
  /** Returns the value to sort by. A column of numbers is aligned right. */
  value(row: T): string | number | null;
  cell(row: T): Child;
  isText?: boolean;
}

export type Child = Node | string | null | undefined | false;
