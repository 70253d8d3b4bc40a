// The responses of the `/api/` routes, and the interfaces between the page's modules.

export interface Status {
  version: number;
  loading: number | null;
  calls: number;
  pending: number;
  left_out: number;
  findings: number;
  servers: string[];
  sources: string[];
  since: string | null;
  only_server: string | null;
  only_tool: string | null;
  only_user: string | null;
  only_client: string | null;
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
  rough: boolean;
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

export interface ApiHost {
  host: string;
  seconds: number;
  requests: number;
  errors: number;
}

export interface TimeSplit {
  own_seconds: number;
  api_seconds: number;
  unclear_seconds: number;
  hosts: ApiHost[];
}

export interface ModelUse {
  calls: number;
  cost_usd: number | null;
}

export interface Call {
  call: Row;
  trace: string;
  is_alone: boolean;
  findings: Finding[];
  detail: {
    reason: string | null;
    request: string | null;
    response: string | null;
    progress: ProgressUpdate[];
    progress_dropped: number;
    logged_error: string | null;
    logs: LogEntry[];
    logs_dropped: number;
    attributes: [string, string][];
  } | null;
}

export interface Finding {
  kind: string;
  server: string;
  tool: string | null;
  message: string;
  advice: string;
  inferred: boolean;
  count: number;
  last_seen: string;
  span_id: string | null;
}

export interface ContextCost {
  context_tokens: number | null;
  context_method: string | null;
  carried_tokens: number | null;
  carried_cost_usd: number | null;
}

export interface Tool extends ContextCost {
  server: string;
  tool: string;
  calls: number;
  errors: number;
  p50_ms: number | null;
  p95_ms: number | null;
  argument_tokens: number;
  result_tokens: number;
  mean_result_tokens: number | null;
  result_share: number;
  definition_tokens: number | null;
  token_method: string;
  time: TimeSplit | null;
  model_calls: ModelUse | null;
}

export interface Peer {
  name?: string;
  version?: string;
  capabilities?: string[];
}

export interface Server {
  server: string;
  listed_tools: number;
  definition_tokens: number;
  uncalled_tools: string[];
  uncalled_tokens: number;
  api_hosts: ApiHost[] | null;
  definition_method: string;
  protocols: string[];
  clients: Peer[];
  server_info: Peer | null;
}

export interface Turn {
  turn: number;
  span_id: string;
  input_tokens: number | null;
  cost_usd: number | null;
  carried_tokens: Record<string, number>;
}

export interface AgentRun {
  agent: string;
  span_id: string;
  started: string;
  seconds: number | null;
  outcome: string | null;
  input_tokens: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
  turns: Turn[];
  tools: (ContextCost & { tool: string; calls: number })[];
}

export interface Caller {
  name: string | null;
  versions?: string[];
  calls: number;
  errors: number;
  argument_tokens: number;
  result_tokens: number;
  token_method: string;
  last_call: string;
}

export interface MissingCost {
  server: string;
  calls: number;
  message: string;
  remedy: string | null;
}

export interface Report {
  users: Caller[];
  clients: Caller[];
  tools: Tool[];
  servers: Server[];
  agent_runs: AgentRun[];
  missing_costs: MissingCost[];
  findings: Finding[];
}

export interface View {
  element: HTMLElement;
  /** This is called when the URL or the traffic has changed. */
  update(parameters: URLSearchParams, status: Status): Promise<void>;
  /** Moves the selection by this many rows. */
  move?(rows: number): void;
}

export interface Column<T> {
  title: string;
  hint?: string;
  /** Returns the value to sort by. A column of numbers is aligned right. */
  value(row: T): string | number | null;
  cell(row: T): Node | string;
  isText?: boolean;
}

export type Child = Node | string | null | undefined | false;
