//! The options that several commands share. The environment's variables and the config file's
//! keys are derived from these definitions.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Arg, Args, Command};
use regex::Regex;
use toolspan_core::prices::Price;
use toolspan_core::record::header::{CacheWriteName, SpanNames, TracePer};
use toolspan_proxy::intercept::HostPattern;
use toolspan_store::folder::Store;

use super::choices;
use super::folders::{default_state_folder, parse_path};

/// Builds the definition of the whole command line, with every subcommand.
///
/// It is passed to the code that reads settings, because the subcommands depend on that code. It is a function because building
/// it is slow, and a wrapper does not need it.
pub type Definition = fn() -> Command;

/// The options that are short for an `OTEL_*` variable, each with its variable.
pub const SHORTHANDS: [(&str, &str); 4] = [
    ("name", "OTEL_SERVICE_NAME"),
    ("otlp-endpoint", "OTEL_EXPORTER_OTLP_ENDPOINT"),
    ("otlp-protocol", "OTEL_EXPORTER_OTLP_PROTOCOL"),
    ("otlp-header", "OTEL_EXPORTER_OTLP_HEADERS"),
];

/// Whether an option sets `OTEL_*` variables, and so is merged with them instead of with the flags.
pub fn is_read_as_variable(long: &str) -> bool {
    long == "otel" || SHORTHANDS.iter().any(|(option, _)| *option == long)
}

#[derive(Args)]
pub struct Wrapper {
    /// The stdio server to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub server: Vec<OsString>,
    #[command(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    pub api_calls: ApiCalls,
    #[command(flatten)]
    pub folders: Folders,
}

#[derive(Args, Default)]
#[group(skip)]
#[command(next_help_heading = "The server's own API calls")]
pub struct ApiCalls {
    /// Trace the server's connections, through a proxy that decrypts nothing
    #[arg(long)]
    pub api_calls: bool,
    /// Decrypt its requests to this host, or to `*.example.com`; may be repeated; implies --api-calls
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub intercept: Vec<HostPattern>,
}

#[derive(Args)]
#[command(next_help_heading = "Folders")]
pub struct Folders {
    /// Where recordings are kept [default on Linux: ~/.local/state/toolspan]
    #[arg(long, global = true, value_name = "DIR", value_parser = parse_path, display_order = 100)]
    pub state_dir: Option<PathBuf>,
    /// The settings file [default on Linux: ~/.config/toolspan/config.toml]
    #[arg(long, global = true, value_name = "FILE", value_parser = parse_path, display_order = 100)]
    pub config: Option<PathBuf>,
}

impl Folders {
    pub fn store(&self) -> Option<Store> {
        self.state_dir.clone().or_else(default_state_folder).map(Store)
    }
}

/// These options stand for `OTEL_*` variables, and are read together with them.
#[derive(Args, Clone)]
#[command(next_help_heading = "Export", about = None, long_about = None)]
pub struct Destination {
    /// The collector's base URL [default: http://localhost:4318]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// http/protobuf, grpc or http/json [default: http/protobuf]
    #[arg(long, value_name = "PROTOCOL")]
    otlp_protocol: Option<String>,
    /// A header for the collector; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    otlp_header: Vec<String>,
    /// Set any OTEL_* variable for toolspan alone; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    otel: Vec<String>,
}

#[derive(Args, Clone)]
pub struct Tracing {
    #[command(flatten)]
    destination: Destination,
    /// Send no spans or metrics to a collector
    #[arg(long)]
    pub no_otlp: bool,
    /// Also send the server's logs to the collector; needs --capture-content
    #[arg(long)]
    pub otlp_logs: bool,
    /// How long to wait at exit for a collector that does not answer
    #[arg(long, value_name = "TIME", default_value = "300ms", value_parser = parse_limit)]
    pub exit_wait: Duration,

    /// The service's name [default: taken from the command or the upstream]
    #[arg(long, help_heading = "Spans")]
    name: Option<String>,
    /// Start a new trace for each call, or for each session
    #[arg(
        long,
        help_heading = "Spans",
        value_parser = choices::trace_per(),
        default_value = "call",
        value_name = "UNIT",
        ignore_case = true
    )]
    pub trace_per: TracePer,
    /// Name tool calls `execute_tool NAME` (genai) or `tools/call NAME` (mcp)
    #[arg(
        long,
        help_heading = "Spans",
        value_parser = choices::span_names(),
        default_value = "genai",
        value_name = "STYLE",
        ignore_case = true
    )]
    pub span_names: SpanNames,
    /// Also write each tool call's estimated tokens as gen_ai.usage.* attributes
    #[arg(long, help_heading = "Spans")]
    pub usage_on_tools: bool,
    /// Set _meta.traceparent in requests, so that the server's spans nest under toolspan's
    #[arg(long, help_heading = "Spans")]
    pub propagate: bool,
    /// Report a finding for a result with more tokens than this [default: 10000]
    #[arg(long, help_heading = "Spans", value_name = "N")]
    pub max_result_tokens: Option<u64>,
    /// A model's price, in dollars per million tokens; may be repeated
    #[arg(long, help_heading = "Spans", value_name = "MODEL=IN,OUT[,READ[,WRITE]]")]
    pub price: Vec<Price>,
    /// Which gen_ai.usage.* attribute holds the tokens written to a provider's cache
    #[arg(
        long,
        help_heading = "Spans",
        value_parser = choices::cache_write_name(),
        default_value = "both",
        value_name = "NAME",
        ignore_case = true
    )]
    pub cache_write_name: CacheWriteName,

    /// Append every message, with its body, to FILE
    #[arg(long, help_heading = "Content", value_name = "FILE", value_parser = parse_path)]
    pub tee: Option<PathBuf>,
    /// Put arguments and results in spans and in the recording
    #[arg(long, help_heading = "Content")]
    pub capture_content: bool,
    /// Also mask what this regular expression matches; may be repeated
    #[arg(long, help_heading = "Content", value_name = "PATTERN", allow_hyphen_values = true)]
    pub redact: Vec<Regex>,
    /// Mask nothing, not even credentials
    #[arg(long, help_heading = "Content")]
    pub no_redact: bool,

    /// Keep no recording
    #[arg(long, help_heading = "Recording")]
    pub no_record: bool,
    /// Delete recordings older than this, including other servers'
    #[arg(long, help_heading = "Recording", value_name = "AGE", default_value = "7d", value_parser = humantime::parse_duration)]
    pub retain_for: Duration,
    /// Keep the disk use of all recordings under this
    #[arg(long, help_heading = "Recording", value_name = "SIZE", default_value = "512MiB", value_parser = parse_size)]
    pub retain_size: ByteSize,
}

/// Adapts an option's help for a model tap, and hides the options that only concern MCP. Every
/// tracing command still accepts every option, because they all read one config file.
pub fn for_model_taps(option: Arg) -> Arg {
    match option.get_id().as_str() {
        "trace_per" | "span_names" | "usage_on_tools" | "propagate" | "max_result_tokens"
        | "otlp_logs" => option.hide(true),
        "name" => option.help("The agent's name [default: taken from the command or the upstream]"),
        "tee" => option.help("Append each request's new messages, and each reply, to FILE"),
        "capture_content" => option.help(
            "Put prompts, replies and tool arguments and results in spans and in the recording",
        ),
        _ => option,
    }
}

/// Adapts an option's help for `toolspan agent`, which traces both model calls and remote MCP servers.
pub fn for_agents(option: Arg) -> Arg {
    for_model_taps(option).hide(false)
}

/// Refuses tiny sizes. A user who writes `512` means megabytes, and would lose every recording.
fn parse_size(text: &str) -> Result<ByteSize, String> {
    match text.parse()? {
        ByteSize(..4096) => {
            Err("that is too small to hold one recording; give a unit, as in 512MB".into())
        }
        size => Ok(size),
    }
}

/// Parses a time limit. A bare number means seconds, as in Kubernetes.
pub fn parse_limit(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(24 * 3600);
    let limit = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .map_err(|error| error.to_string())?;
    if limit <= LONGEST { Ok(limit) } else { Err("the maximum is 24h".into()) }
}
