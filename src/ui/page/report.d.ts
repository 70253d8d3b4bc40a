// The parts of `report --json` that the page shows. Every total on the page is one of these.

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
  input_tokens: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
}

export interface Finding {
  kind: string;
  server: string;
  tool: string | null;
  message: string;
  advice: string;
  inferred: boolean;
  count: number;
  first_seen: string;
  last_seen: string;
  span_id: string | null;
}

export interface ContextCost {
  context_tokens: number | null;
  context_method: string | null;
  carried_tokens: number | null;
  carried_cost_usd: number | null;
  carried_is_estimated: boolean;
}

export interface Tool extends ContextCost {
  server: string;
  tool: string;
  calls: number;
  errors: number;
  p50_ms: number | null;
  p95_ms: number | null;
  max_ms: number | null;
  cut_results: { count: number; returned_tokens: number; sent_tokens: number } | null;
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
  uncounted_results: number;
  unobserved_bytes: number;
  unread_calls: number;
  model_calls: ModelUse | null;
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
  side_call: boolean;
  model: string | null;
  outcome: string;
  cache_read_tokens: number | null;
  output_tokens: number | null;
  after_tools: string[];
  context: {
    instructions: number;
    definitions: Record<string, number>;
    results: number;
    conversation: number;
  } | null;
  cache_miss: { message: string; lost_tokens: number; lost_cost_usd: number | null } | null;
  compaction: string | null;
}

export interface AgentTool extends ContextCost {
  tool: string;
  calls: number;
  errors: number;
  sub_agent_tokens: number | null;
  sub_agent_cost_usd: number | null;
}

export interface HostTool extends ContextCost {
  agent: string;
  tool: string;
  calls: number;
  errors: number;
}

export interface Saving {
  message: string;
  advice: string;
  cost_usd: number | null;
  tokens: number | null;
  seconds: number | null;
  share: number;
}

export interface Session {
  id: string;
  agent: string;
  started: string;
  seconds: number;
  runs: number;
  sub_agents: number;
  model_calls: number;
  tool_calls: number;
  compactions: number;
  input_tokens: number | null;
  cache_read_tokens: number;
  output_tokens: number | null;
  cost_usd: number | null;
  calls_without_usage: number;
  cache_lost_tokens: number;
  cache_lost_cost_usd: number | null;
  time: {
    model_seconds: number;
    retry_seconds: number;
    tool_seconds: Record<string, number>;
    start_up_seconds: Record<string, number>;
    other_seconds: number;
  };
  savings: Saving[];
  quota: Record<string, number>;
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
  tools: AgentTool[];
  session: string | null;
  started_by: string | null;
  calls_without_usage: number;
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
  host_tools: HostTool[];
  sessions: Session[];
  servers: Server[];
  agent_runs: AgentRun[];
  missing_costs: MissingCost[];
  findings: Finding[];
}
