//! What a model request is made of, as hashes and sizes. A prompt cache holds the same parts in the same order.
//!
//! Every size is the heuristic's estimate, which is the same for the same text in any process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use crate::ids::Digest;

/// A request that names a previous response has the layout of only what it sends.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Names the one agent's history that the request belongs to. A sub-agent has a thread of its own.
    pub thread: Digest,
    /// Whether the model has said nothing in this thread yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_first: bool,
    /// In a first request, a hash of the last text from the user.
    pub task: Option<Digest>,
    /// A hash of the messages before the model's last output.
    pub answered: Digest,
    /// A hash of the settings that are part of a cache's key, such as the reasoning effort.
    pub settings: Digest,
    /// How long the request asks for its prompt to be cached, if it says.
    pub cache_seconds: Option<u32>,
    pub tools: Vec<ToolGroup>,
    pub instructions: Measured,
    /// The hash is of the system messages before the model's first output. The size is of all of them.
    pub system_messages: Measured,
    /// The size of each tool's results. Those whose call is not in the request have no entry.
    pub results: BTreeMap<String, u64>,
    pub conversation_tokens: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub hash: Digest,
    pub tokens: u64,
}

/// The tools of one MCP server, or the host's own.
///
/// Deferred definitions are not in the cached prefix, so the count and the hashes leave them out.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolGroup {
    pub server: Option<String>,
    pub count: u64,
    /// This includes the server's instructions, and the deferred definitions that have been loaded.
    pub tokens: u64,
    /// Hashes of the sorted names, of the sorted definitions, and of the definitions as they were sent.
    pub names: Digest,
    pub contents: Digest,
    pub order: Digest,
}

/// Why a prompt was not read from the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    Tools,
    Instructions,
    Messages,
    Model,
    Settings,
    Expired,
    /// Only a provider's diagnosis says this, and it is no miss.
    Compaction,
    #[serde(other)]
    Unknown,
}

impl Layout {
    pub fn tokens(&self) -> u64 {
        let tools = self.tools.iter().map(|group| group.tokens);
        let others =
            [self.instructions.tokens, self.system_messages.tokens, self.conversation_tokens];
        tools.chain(self.results.values().copied()).chain(others).fold(0, u64::saturating_add)
    }
}

impl MissCause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Instructions => "instructions",
            Self::Messages => "messages",
            Self::Model => "model",
            Self::Settings => "settings",
            Self::Expired => "expired",
            Self::Compaction => "compaction",
            Self::Unknown => "unknown",
        }
    }
}
