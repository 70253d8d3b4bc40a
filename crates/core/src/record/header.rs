//! The first record of a recording. It holds every setting that is needed to make the same spans again.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use crate::ids::{Digest, Key, TraceId};

pub const FORMAT: u32 = 1;
pub const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
/// Each request in flight takes memory, and is repeated at the start of every segment. This many still
/// leave room for a full queue.
pub const MAX_IN_FLIGHT: usize = 20_000;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The version of toolspan that wrote it.
    pub version: String,
    pub began: Timestamp,
    /// Every trace id and span id of the recording is derived from this.
    pub seed: Key,
    /// The server's name, which is `service.name`.
    pub server: String,
    pub target: Target,
    /// The toolspan process's id, and then those of its ancestors. They tell which agent started a wrapper.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pids: Vec<u32>,
    /// The address that a sidecar listened on.
    pub listen: Option<SocketAddr>,
    /// The other resource attributes.
    pub resource: BTreeMap<String, String>,
    pub spans: SpanOptions,
    /// The most requests in flight. Beyond it, the oldest is ended as `unobserved`.
    #[serde(default = "unstated_max_in_flight")]
    pub max_in_flight: usize,
    /// A hash of the collector's endpoint and headers.
    pub destination: Option<Digest>,
}

impl Header {
    pub fn new(server: String, target: Target, began: Timestamp, seed: Key) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            began,
            seed,
            server,
            target,
            pids: Vec::new(),
            listen: None,
            resource: BTreeMap::new(),
            spans: SpanOptions::default(),
            max_in_flight: MAX_IN_FLIGHT,
            destination: None,
        }
    }
}

/// The limit that recordings had before their headers stated it.
fn unstated_max_in_flight() -> usize {
    100_000
}

/// What the toolspan process forwarded traffic to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The server's command line, masked.
    Command(Vec<String>),
    Upstream {
        host: String,
        port: u16,
    },
    /// The process ran model taps. Each model request's record names its own host.
    ModelApis,
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpanOptions {
    pub trace_per: TracePer,
    pub names: SpanNames,
    pub role: Role,
    pub usage_on_tools: bool,
    pub cache_write_name: CacheWriteName,
    pub capture_content: bool,
    /// Whether to ignore the trace contexts that the traffic holds.
    pub ignore_parents: bool,
    pub sampler: Sampler,
    pub limits: SpanLimits,
    /// A result of more tokens than this is a finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub large_result: Option<u64>,
    /// Whether the server's own API calls were watched. Any model calls are then the server's.
    #[serde(skip_serializing_if = "is_default")]
    pub api_calls: bool,
    /// Whether the server's stderr was read, so that a call's span waits for late lines.
    #[serde(skip_serializing_if = "is_default")]
    pub reads_stderr: bool,
    /// Whether logs are given out for export. Only a live process sets it.
    #[serde(skip)]
    pub exports_logs: bool,
    /// Whether captured content is the whole message. Only the commands that display recordings set it.
    #[serde(skip)]
    pub whole_bodies: bool,
    /// Whether those messages are free of the limits on their size.
    #[serde(skip)]
    pub uncut_bodies: bool,
}

impl SpanOptions {
    pub fn large_result(&self) -> u64 {
        self.large_result.unwrap_or(10_000)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TracePer {
    Session,
    #[default]
    #[serde(other)]
    Call,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanNames {
    Mcp,
    #[default]
    #[serde(other)]
    Genai,
}

/// Which attribute holds the tokens that were written to a provider's cache. The conventions renamed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheWriteName {
    CacheWrite,
    CacheCreation,
    #[default]
    #[serde(other)]
    Both,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Server,
    #[default]
    #[serde(other)]
    Client,
}

/// Keeps a share of the traces. If it is `parent_based`, a remote parent's decision wins. These two
/// fields can express all six of OpenTelemetry's standard samplers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub ratio: f64,
    pub parent_based: bool,
}

impl Default for Sampler {
    fn default() -> Self {
        Self { ratio: 1.0, parent_based: true }
    }
}

impl Sampler {
    pub fn keeps(self, trace: TraceId, parent_sampled: Option<bool>) -> bool {
        // This is the SDKs' rule, so services with the same ratio keep the same traces.
        let position = u128::from_be_bytes(trace.0) as u64 >> 1;
        let by_ratio = position < (self.ratio * (1_u64 << 63) as f64) as u64;
        match parent_sampled {
            Some(sampled) if self.parent_based => sampled,
            _ => by_ratio,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct SpanLimits {
    pub attributes: usize,
    pub attribute_bytes: usize,
    pub events: usize,
    pub links: usize,
}

impl Default for SpanLimits {
    fn default() -> Self {
        Self { attributes: 128, attribute_bytes: MAX_ATTRIBUTE_BYTES, events: 128, links: 128 }
    }
}
