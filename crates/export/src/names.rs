//! Every attribute, metric and scope name. Users depend on them, so a released name never changes.

pub const SCOPE: &str = "toolspan";
/// The scope of the spans that describe toolspan's own work rather than the traffic.
pub const OWN_SCOPE: &str = "toolspan.self";

/// The version of the conventions that the resource's attributes follow.
pub const RESOURCE_SCHEMA_URL: &str = "https://opentelemetry.io/schemas/1.45.0";
/// The version of the GenAI and MCP conventions that spans and metrics follow.
pub const SCOPE_SCHEMA_URL: &str = "https://opentelemetry.io/schemas/semconv-genai-dev/0.1.0-dev";

pub const SERVICE_NAME: &str = "service.name";
pub const SERVICE_INSTANCE_ID: &str = "service.instance.id";
pub const DISTRO_NAME: &str = "telemetry.distro.name";
pub const DISTRO_VERSION: &str = "telemetry.distro.version";

pub const METHOD: &str = "mcp.method.name";
pub const PROTOCOL_VERSION: &str = "mcp.protocol.version";
pub const SESSION_ID: &str = "mcp.session.id";
pub const RESOURCE_URI: &str = "mcp.resource.uri";
pub const REQUEST_ID: &str = "jsonrpc.request.id";
pub const JSONRPC_VERSION: &str = "jsonrpc.protocol.version";
pub const RPC_STATUS: &str = "rpc.status_code";
/// `RPC_STATUS` had this name before the GenAI conventions' first release. Many backends still expect it.
pub const RPC_STATUS_OLD: &str = "rpc.response.status_code";
pub const ERROR_TYPE: &str = "error.type";

pub const TRANSPORT: &str = "network.transport";
pub const NETWORK_PROTOCOL: &str = "network.protocol.name";
pub const NETWORK_VERSION: &str = "network.protocol.version";
pub const SERVER_ADDRESS: &str = "server.address";
pub const SERVER_PORT: &str = "server.port";
pub const CLIENT_ADDRESS: &str = "client.address";
pub const USER_ID: &str = "user.id";
pub const CLIENT_PORT: &str = "client.port";
pub const HTTP_STATUS: &str = "http.response.status_code";
pub const HTTP_METHOD: &str = "http.request.method";
pub const HTTP_METHOD_ORIGINAL: &str = "http.request.method_original";
pub const HTTP_REQUEST_SIZE: &str = "http.request.body.size";
pub const HTTP_RESPONSE_SIZE: &str = "http.response.body.size";
pub const URL_SCHEME: &str = "url.scheme";
pub const URL_PATH: &str = "url.path";
pub const URL_FULL: &str = "url.full";
pub const COMMAND_ARGS: &str = "process.command_args";
pub const EXIT_CODE: &str = "process.exit.code";

pub const OPERATION: &str = "gen_ai.operation.name";
pub const TOOL_NAME: &str = "gen_ai.tool.name";
pub const TOOL_CALL_ID: &str = "gen_ai.tool.call.id";
pub const TOOL_ARGUMENTS: &str = "gen_ai.tool.call.arguments";
pub const TOOL_RESULT: &str = "gen_ai.tool.call.result";
pub const PROMPT_NAME: &str = "gen_ai.prompt.name";
pub const PROMPT_VARIABLES: &str = "gen_ai.prompt.variables";
pub const REQUEST_MODEL: &str = "gen_ai.request.model";
pub const MAX_TOKENS: &str = "gen_ai.request.max_tokens";
pub const TEMPERATURE: &str = "gen_ai.request.temperature";
pub const RESPONSE_MODEL: &str = "gen_ai.response.model";
pub const FINISH_REASONS: &str = "gen_ai.response.finish_reasons";
pub const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
pub const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";

pub const PROVIDER: &str = "gen_ai.provider.name";
pub const AGENT_NAME: &str = "gen_ai.agent.name";
pub const CONVERSATION_ID: &str = "gen_ai.conversation.id";
pub const TOOL_TYPE: &str = "gen_ai.tool.type";
pub const TOP_P: &str = "gen_ai.request.top_p";
pub const TOP_K: &str = "gen_ai.request.top_k";
pub const SEED: &str = "gen_ai.request.seed";
pub const STOP_SEQUENCES: &str = "gen_ai.request.stop_sequences";
pub const STREAM: &str = "gen_ai.request.stream";
pub const REASONING_LEVEL: &str = "gen_ai.request.reasoning.level";
pub const PREVIOUS_RESPONSE: &str = "gen_ai.request.previous_response.id";
pub const RESPONSE_ID: &str = "gen_ai.response.id";
pub const TIME_TO_FIRST_CHUNK: &str = "gen_ai.response.time_to_first_chunk";
pub const CACHE_READ_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";
pub const CACHE_WRITE_TOKENS: &str = "gen_ai.usage.cache_write.input_tokens";
pub const CACHE_WRITE_TOKENS_OLD: &str = "gen_ai.usage.cache_creation.input_tokens";
pub const REASONING_TOKENS: &str = "gen_ai.usage.reasoning.output_tokens";
pub const TOKEN_TYPE: &str = "gen_ai.token.type";
pub const MODALITY: &str = "gen_ai.token.modality";
pub const INSTRUCTIONS: &str = "gen_ai.system_instructions";
pub const TOOL_DEFINITIONS: &str = "gen_ai.tool.definitions";
pub const INPUT_MESSAGES: &str = "gen_ai.input.messages";
pub const OUTPUT_MESSAGES: &str = "gen_ai.output.messages";

pub const OAUTH_STEP: &str = "toolspan.oauth.step";
pub const OAUTH_ERROR: &str = "toolspan.oauth.error";
pub const OUTCOME: &str = "toolspan.outcome";
pub const INITIATOR: &str = "toolspan.initiator";
pub const ERROR_CLASS: &str = "toolspan.error.class";
pub const ERROR_SOURCE: &str = "toolspan.error.source";
pub const REQUEST_BYTES: &str = "toolspan.request.bytes";
pub const RESPONSE_BYTES: &str = "toolspan.response.bytes";
pub const DURATION_UNKNOWN: &str = "toolspan.duration_unknown";
pub const TRUNCATED: &str = "toolspan.truncated";
pub const AMBIGUOUS_ID: &str = "toolspan.ambiguous_id";
pub const ROUND: &str = "toolspan.round";
pub const ARGUMENT_TOKENS: &str = "toolspan.tokens.arguments";
pub const RESULT_TOKENS: &str = "toolspan.tokens.result";
pub const DEFINITION_TOKENS: &str = "toolspan.tokens.definitions";
pub const TOKEN_METHOD: &str = "toolspan.tokens.method";
pub const USAGE_SOURCE: &str = "toolspan.usage.source";
pub const TOOL_COUNT: &str = "toolspan.tools.count";
pub const TOOL_NAMES: &str = "toolspan.tools.names";
pub const TOOLS_HASH: &str = "toolspan.tools.hash";
/// The attributes for a peer's name, version and capabilities, in that order.
pub const CLIENT_INFO: [&str; 3] =
    ["toolspan.client.name", "toolspan.client.version", "toolspan.client.capabilities"];
pub const SERVER_INFO: [&str; 3] =
    ["toolspan.server.name", "toolspan.server.version", "toolspan.server.capabilities"];
pub const EXIT_SIGNAL: &str = "toolspan.exit.signal";
pub const STDERR: &str = "toolspan.stderr";

pub const PARENT_UNKNOWN: &str = "toolspan.parent_unknown";
pub const CONNECTION_REUSED: &str = "toolspan.connection.reused";
pub const OWN_TIME: &str = "toolspan.time.own";
pub const API_TIME: &str = "toolspan.time.api";
pub const UNCLEAR_TIME: &str = "toolspan.time.unclear";
pub const API_COST: &str = "toolspan.cost.api.usd";
pub const LOGS: &str = "toolspan.logs";
pub const LOG_SOURCE: &str = "toolspan.log.source";

pub const JOIN: &str = "toolspan.join";
pub const TURN: &str = "toolspan.turn";
pub const AFTER_TOOLS: &str = "toolspan.after_tools";
pub const OMITTED_MESSAGES: &str = "toolspan.messages.omitted";
pub const CONTEXT_TOKENS: &str = "toolspan.tokens.context";
pub const CONTEXT_METHOD: &str = "toolspan.tokens.context_method";
pub const COST: &str = "toolspan.cost.usd";
pub const TOOL_NAMESPACE: &str = "toolspan.tool.namespace";
pub const SUB_AGENT: &str = "toolspan.agent.sub_agent";
pub const TURNS: &str = "toolspan.agent.turns";
pub const TOOL_CALLS: &str = "toolspan.agent.tool_calls";
pub const CALLS_WITHOUT_USAGE: &str = "toolspan.agent.calls_without_usage";
pub const AGENT_SESSION: &str = "session.id";
pub const SUB_AGENT_COST: &str = "toolspan.cost.sub_agent.usd";
pub const COMPACTION: &str = "toolspan.compaction";
pub const MISS_CAUSE: &str = "toolspan.cache.miss_cause";
pub const MISS_SERVER: &str = "toolspan.cache.server";
pub const MISS_CHANGE: &str = "toolspan.cache.tools_change";
pub const LOST_TOKENS: &str = "toolspan.cache.lost_tokens";
pub const LOST_COST: &str = "toolspan.cache.lost_cost_usd";
pub const PART_INSTRUCTIONS: &str = "toolspan.context.instructions";
pub const PART_DEFINITIONS: &str = "toolspan.context.definitions";
pub const PART_RESULTS: &str = "toolspan.context.results";
pub const PART_CONVERSATION: &str = "toolspan.context.conversation";
pub const PARTS_METHOD: &str = "toolspan.context.method";
/// The attribute for each window of a subscription's quota.
pub const QUOTAS: [(&str, &str); 4] = [
    ("5h", "toolspan.quota.5h.utilization"),
    ("7d", "toolspan.quota.7d.utilization"),
    ("primary", "toolspan.quota.primary.utilization"),
    ("secondary", "toolspan.quota.secondary.utilization"),
];
pub const START_UP_TIME: &str = "toolspan.time.start_up";
pub const CARRIED_ESTIMATED: &str = "toolspan.tokens.carried_estimated";
pub const CARRIED_EVENT: &str = "carried";
pub const CARRIED_TOKENS: &str = "toolspan.tokens.carried";
pub const CARRIED_COST: &str = "toolspan.cost.carried.usd";

pub const PROGRESS_EVENT: &str = "progress";
pub const PROGRESS_DONE: &str = "toolspan.progress.done";
pub const PROGRESS_TOTAL: &str = "toolspan.progress.total";
pub const PROGRESS_MESSAGE: &str = "toolspan.progress.message";
pub const LATE_RESULT_EVENT: &str = "late_result";

pub const FINDING_EVENT: &str = "finding";
pub const FINDING_KIND: &str = "toolspan.finding.kind";
pub const FINDING_MESSAGE: &str = "toolspan.finding.message";
pub const FINDING_ADVICE: &str = "toolspan.finding.advice";
pub const FINDING_INFERRED: &str = "toolspan.finding.inferred";

pub const TOKEN_KIND: &str = "toolspan.tokens.kind";
pub const TIME_PART: &str = "toolspan.time.part";
pub const DIRECTION: &str = "toolspan.direction";

pub mod metric {
    /// A name and its description.
    pub type Spec = (&'static str, &'static str);

    pub const CLIENT_OPERATION: Spec =
        ("mcp.client.operation.duration", "How long an operation took, as its sender saw it");
    pub const SERVER_OPERATION: Spec =
        ("mcp.server.operation.duration", "How long an operation took, as its receiver saw it");
    pub const CLIENT_SESSION: Spec =
        ("mcp.client.session.duration", "How long a session lasted, as its client saw it");
    pub const SERVER_SESSION: Spec =
        ("mcp.server.session.duration", "How long a session lasted, as its server saw it");
    pub const TOKENS: Spec =
        ("toolspan.tool.tokens", "Estimated tokens in tools' arguments and results");
    pub const DEFINITION_TOKENS: Spec =
        ("toolspan.tool.definition.tokens", "Estimated tokens in a tool's definition");
    pub const TRAFFIC: Spec = ("toolspan.traffic", "The size of requests and responses");
    pub const CALLS_IN_FLIGHT: Spec =
        ("toolspan.calls.in_flight", "The client's calls that await an answer");
    pub const SERVER_FAILURES: Spec =
        ("toolspan.server.failures", "Servers that could not start, or died");
    pub const FINDINGS: Spec =
        ("toolspan.findings", "Problems that toolspan noticed in the traffic");
    pub const GAPS: Spec = ("toolspan.gaps", "Times that traffic passed without being read");
    pub const UNOBSERVED: Spec = ("toolspan.unobserved", "Traffic that passed without being read");
    pub const SPANS_EXPORTED: Spec =
        ("toolspan.spans.exported", "Spans that the collector accepted");
    pub const SPANS_DROPPED: Spec = (
        "toolspan.spans.dropped",
        "Spans that the collector rejected or that could not be kept, and calls that were not read",
    );
    pub const SPANS_UNSENT: Spec = ("toolspan.spans.unsent", "Spans that wait for the collector");

    pub const LOGS_DROPPED: Spec =
        ("toolspan.logs.dropped", "Log records that did not reach the collector");

    pub const API_REQUEST: Spec =
        ("http.client.request.duration", "How long a server's own API request took");
    pub const TOOL_TIME: Spec =
        ("toolspan.tool.time", "The time of tool calls, divided between the server and its APIs");

    pub const INFERENCE: Spec = ("gen_ai.client.inference.duration", "How long a model call took");
    /// `INFERENCE` had this name in earlier conventions. Most ready-made dashboards still query it.
    pub const INFERENCE_OLD: Spec =
        ("gen_ai.client.operation.duration", "How long a model call took");
    /// Earlier conventions had this in place of `INPUT_PER_CALL` and `OUTPUT_PER_CALL`.
    pub const TOKENS_PER_CALL_OLD: Spec =
        ("gen_ai.client.token.usage", "A model call's input or output tokens");
    pub const FIRST_CHUNK: Spec =
        ("gen_ai.client.inference.time_to_first_chunk", "The wait for a stream's first output");
    pub const PER_CHUNK: Spec =
        ("gen_ai.client.inference.time_per_output_chunk", "The wait for each later chunk");
    pub const INPUT_PER_CALL: Spec =
        ("gen_ai.client.inference.operation.input_tokens", "A model call's input tokens");
    pub const OUTPUT_PER_CALL: Spec =
        ("gen_ai.client.inference.operation.output_tokens", "A model call's output tokens");
    pub const INPUT: Spec = (
        "gen_ai.client.inference.usage.input_tokens",
        "Billed input tokens, including cache reads and writes",
    );
    pub const OUTPUT: Spec = (
        "gen_ai.client.inference.usage.output_tokens",
        "Billed output tokens, including reasoning",
    );
    pub const CACHE_READ: Spec =
        ("gen_ai.client.inference.usage.cache_read.input_tokens", "Input read from the cache");
    pub const CACHE_WRITE: Spec =
        ("gen_ai.client.inference.usage.cache_write.input_tokens", "Input written to the cache");
    pub const REASONING: Spec =
        ("gen_ai.client.inference.usage.reasoning.output_tokens", "Output spent on reasoning");
    pub const EXECUTE_TOOL: Spec = (
        "gen_ai.execute_tool.duration",
        "The time from a model's tool call until its result was sent back",
    );
    pub const AGENT: Spec = ("gen_ai.invoke_agent.duration", "How long an agent's run took");
    pub const AGENT_MODEL_CALLS: Spec =
        ("gen_ai.invoke_agent.inference_calls", "A run's model calls");
    pub const AGENT_TOOL_CALLS: Spec = ("gen_ai.invoke_agent.tool_calls", "A run's tool calls");
    pub const COST: Spec = ("toolspan.model.cost", "The list price of model calls, in US dollars");
    pub const CACHE_MISSES: Spec =
        ("toolspan.cache.misses", "Model calls that missed the prompt cache");
    pub const CACHE_LOST: Spec =
        ("toolspan.cache.lost.tokens", "Cached tokens that were not read from the cache");
    pub const CACHE_LOST_COST: Spec =
        ("toolspan.cache.lost.cost", "What cache misses cost above a cache read, in US dollars");
    pub const CONTEXT: Spec =
        ("toolspan.tool.context.tokens", "How much tools' results grew the model's input");
    pub const CARRIED: Spec =
        ("toolspan.tool.carried.tokens", "Billed input tokens that came from tools' results");
    pub const CARRIED_COST: Spec =
        ("toolspan.tool.carried.cost", "Tools' share of the input's list price, in US dollars");
}
