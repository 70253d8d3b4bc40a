//! What fills a model call's input, and what it lost by missing the prompt cache.

use std::collections::BTreeMap;

use crate::record::layout::MissCause;
use crate::text::{counted, dollars, duration};

/// The name under which a host's own tools are listed among the servers'.
pub const HOST_TOOLS: &str = "(host)";

/// The parts add up to the billed input. The results are the call's carried tokens, and the rest is
/// divided in proportion to estimates.
#[derive(Clone, Debug, Default)]
pub struct ContextParts {
    pub instructions: u64,
    /// Each server's tool definitions and instructions.
    pub definitions: BTreeMap<String, Priced>,
    pub results: u64,
    pub conversation: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Priced {
    pub tokens: u64,
    pub cost: Option<f64>,
}

/// What one token of a tool's result cost in a model call, in dollars.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResultRates {
    /// For a result that the call was the first to send. No cache can have held it.
    pub new: f64,
    pub resent: f64,
}

#[derive(Clone, Debug)]
pub struct CacheMiss {
    pub cause: MissCause,
    /// The servers whose tools differ, and how.
    pub changes: Vec<(String, ToolChange)>,
    /// The tokens that were cached before, and were not read from the cache.
    pub lost_tokens: u64,
    /// What was paid for them above the price of a cache read.
    pub lost_cost: Option<f64>,
    /// The time since the thread's last call began.
    pub idle_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolChange {
    Added,
    Removed,
    Changed,
    Reordered,
}

/// A call's part in replacing a long history with a summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compaction {
    /// It asked for the summary.
    Summary,
    /// It is the first call with the shorter history.
    Applied,
}

impl Priced {
    /// A part with no price adds nothing to the cost.
    pub fn add(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|sum, cost| sum + cost);
    }
}

impl ContextParts {
    pub fn definition_tokens(&self) -> u64 {
        self.definitions.values().map(|part| part.tokens).sum()
    }
}

impl CacheMiss {
    /// Says what happened, as in "github's tools were reordered".
    pub fn reason(&self) -> String {
        let change = |(server, change): &(String, ToolChange)| {
            let owner = if server == HOST_TOOLS {
                "tool definitions".into()
            } else {
                format!("tools of the {server} server")
            };
            format!("{owner} were {}", change.name())
        };
        match self.cause {
            MissCause::Tools if self.changes.is_empty() => "the tool definitions changed".into(),
            MissCause::Tools => {
                self.changes.iter().take(3).map(change).collect::<Vec<_>>().join(", and ")
            }
            MissCause::Instructions => "the instructions changed".into(),
            MissCause::Messages | MissCause::Compaction => "an earlier message changed".into(),
            MissCause::Model => "the model changed".into(),
            MissCause::Settings => "a setting changed, such as the reasoning effort".into(),
            MissCause::Expired => {
                format!("the cache expired in a pause of {}", duration(self.idle_seconds))
            }
            MissCause::Unknown => "the cache was not read, though no change was seen".into(),
        }
    }

    pub fn describe(&self) -> String {
        let cost = self.lost_cost.map(|cost| format!(", which cost {} more", dollars(cost)));
        let tokens = counted(self.lost_tokens, "cached token");
        format!("{}, so {tokens} had to be read afresh{}", self.reason(), cost.unwrap_or_default())
    }
}

impl ToolChange {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
            Self::Reordered => "reordered",
        }
    }
}

impl Compaction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Applied => "applied",
        }
    }
}
