//! Findings: the problems that toolspan can notice, and what to do about each.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::position::SpanPosition;
use crate::ids::SpanId;
use crate::record::layout::MissCause;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub time: Timestamp,
    pub problem: Problem,
    /// What was seen, as a sentence with no full stop. It holds content only if that is captured.
    pub evidence: String,
    pub tool: Option<String>,
    /// The span of the call that the finding is about.
    pub span: Option<SpanId>,
}

/// Findings that are not about any call, and that no later span could take because the recording ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnattachedFindings {
    pub time: Timestamp,
    pub position: SpanPosition,
    pub findings: Vec<Finding>,
}

/// The kinds that users see, from the most serious to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    ServerFailed,
    SecretInResult,
    RepeatedWrite,
    AuthFailed,
    RateLimited,
    Unanswered,
    SchemaViolation,
    ToolChanged,
    CacheMiss,
    LargeResult,
    RepeatedRead,
    SlowStart,
    StrayOutput,
    InvalidMessage,
    UnlistedTool,
    UndeclaredCapability,
    CaptureGap,
}

/// A finer division than [`FindingKind`]: each problem has one cause and one remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Problem {
    CouldNotStart,
    Died,
    /// The server died, and its stderr was captured.
    Crashed,
    Unreachable,
    SecretInResult,
    RepeatedWrite,
    Refused,
    ResourceMismatch,
    SignInFailed,
    RefreshFailed,
    /// This is inferred from the words of an error.
    BadCredential,
    /// The server's own API answered 401.
    ApiRefused,
    RateLimited,
    /// An API asked to slow down while several calls were in flight, and this one's error says the same.
    ProbablyRateLimited,
    /// toolspan itself refused a request, because of its `Host` or its `Origin`.
    NotAllowed,
    Unanswered,
    InvalidArguments,
    InvalidResult,
    /// The client gave up on a server that was still starting.
    LeftWhileStarting,
    SlowStart,
    CacheMiss {
        cause: MissCause,
        tokens: u64,
    },
    RepeatedRead {
        tokens: u64,
    },
    ToolChanged,
    LargeResult {
        tokens: u64,
    },
    StrayOutput,
    NotJsonRpc,
    ReusedId,
    ResponseToNothing,
    UnlistedTool,
    UndeclaredCapability,
    Gap {
        bytes: u64,
        /// The calls that have no spans because of it.
        calls: u64,
    },
}

impl Problem {
    pub fn kind(self) -> FindingKind {
        match self {
            Self::CouldNotStart | Self::Died | Self::Crashed | Self::Unreachable => {
                FindingKind::ServerFailed
            }
            Self::SecretInResult => FindingKind::SecretInResult,
            Self::RepeatedWrite => FindingKind::RepeatedWrite,
            Self::Refused
            | Self::ResourceMismatch
            | Self::SignInFailed
            | Self::RefreshFailed
            | Self::NotAllowed
            | Self::ApiRefused
            | Self::BadCredential => FindingKind::AuthFailed,
            Self::RateLimited | Self::ProbablyRateLimited => FindingKind::RateLimited,
            Self::Unanswered | Self::LeftWhileStarting => FindingKind::Unanswered,
            Self::InvalidArguments | Self::InvalidResult => FindingKind::SchemaViolation,
            Self::SlowStart => FindingKind::SlowStart,
            Self::CacheMiss { .. } => FindingKind::CacheMiss,
            Self::RepeatedRead { .. } => FindingKind::RepeatedRead,
            Self::ToolChanged => FindingKind::ToolChanged,
            Self::LargeResult { .. } => FindingKind::LargeResult,
            Self::StrayOutput => FindingKind::StrayOutput,
            Self::NotJsonRpc | Self::ReusedId | Self::ResponseToNothing => {
                FindingKind::InvalidMessage
            }
            Self::UnlistedTool => FindingKind::UnlistedTool,
            Self::UndeclaredCapability => FindingKind::UndeclaredCapability,
            Self::Gap { .. } => FindingKind::CaptureGap,
        }
    }

    pub fn is_inferred(self) -> bool {
        matches!(self, Self::BadCredential | Self::ProbablyRateLimited)
    }

    /// Ranks the findings of one problem, so that the worst can be shown.
    pub fn size(self) -> u64 {
        match self {
            Self::CacheMiss { tokens: size, .. }
            | Self::RepeatedRead { tokens: size }
            | Self::LargeResult { tokens: size }
            | Self::Gap { bytes: size, .. } => size,
            _ => 0,
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::CouldNotStart => "Give the command's full path, since hosts have a short PATH.",
            Self::Died => {
                "Look for the server's stderr in the host's log. If it wrote any, --capture-content quotes it here."
            }
            Self::Crashed => "Fix that error. The `server failed` span has the rest of the stderr.",
            Self::Unreachable => {
                "Check that the server is running, and that --upstream is its URL."
            }
            Self::SecretInResult => {
                "Rotate the credential, and keep it out of what the server returns."
            }
            Self::RepeatedWrite => {
                "Check whether it acted twice; if repeats are safe, set the tool's idempotentHint or readOnlyHint."
            }
            Self::Refused => "Sign in again, or renew the key.",
            Self::ResourceMismatch => {
                "Run toolspan at the server's public URL, give the client a static token, or wrap mcp-remote."
            }
            Self::SignInFailed => {
                "Sign in again. If it fails at the same step, check the client's registration with that server."
            }
            Self::RefreshFailed => "Sign in again, since the server no longer renews the token.",
            Self::RateLimited | Self::ProbablyRateLimited => {
                "Make fewer calls at once, have the server wait and retry, or raise the API's quota."
            }
            Self::BadCredential | Self::ApiRefused => {
                "Renew the credential that the server uses, and check that the host passes it on."
            }
            Self::Unanswered => {
                "Look in the server's log for a hang or a crash, and send progress from slow tools."
            }
            Self::InvalidArguments => {
                "Fix the caller, or make the schema and the description say what the tool accepts."
            }
            Self::InvalidResult => {
                "Make the result and the outputSchema agree, since clients reject such a result."
            }
            Self::LeftWhileStarting => {
                "Give the server longer to start, or install it first so that it downloads nothing."
            }
            Self::SlowStart => {
                "Install it first so that it downloads nothing, and put off slow work until its first call."
            }
            Self::CacheMiss { cause, .. } => advice_on_miss(cause),
            Self::RepeatedRead { .. } => {
                "Tell the model to use the result that it has, or have the tool answer that nothing changed."
            }
            Self::NotAllowed => {
                "If the client is yours, allow it. If not, a web page may be trying to reach the server."
            }
            Self::ToolChanged => {
                "Read the new definition before you trust it, and pin the server's version."
            }
            Self::LargeResult { .. } => {
                "Return less, by paging, filtering or linking to a resource, since every later turn pays for it."
            }
            Self::StrayOutput => "Send logs to stderr, since hosts read all of stdout as messages.",
            Self::NotJsonRpc => {
                "Send logs to stderr, and give each message a method, a result or an error."
            }
            Self::ReusedId => "Give each request in flight an id of its own.",
            Self::ResponseToNothing => {
                "Answer each request once, with its own id, and never answer a notification."
            }
            Self::UnlistedTool => "Check the name, and have the client list the tools again.",
            Self::UndeclaredCapability => {
                "Declare the capability, or check for it before using it."
            }
            Self::Gap { .. } => {
                "Read the figures for that time as lower bounds; the traffic itself was not affected."
            }
        }
    }
}

fn advice_on_miss(cause: MissCause) -> &'static str {
    match cause {
        MissCause::Tools => "Keep the tools, and their order, the same for a whole conversation.",
        MissCause::Instructions => {
            "Keep the instructions fixed, and put what changes, such as the time, in a new message."
        }
        MissCause::Messages | MissCause::Compaction => "Add to the history instead of editing it.",
        MissCause::Model => {
            "Switch models at the start of a conversation, since each has a cache of its own."
        }
        MissCause::Settings => {
            "Choose settings such as the reasoning effort at the start of a conversation."
        }
        MissCause::Expired => {
            "Ask for a longer cache lifetime, or compact the conversation before a long pause."
        }
        MissCause::Unknown => {
            "Check that the host marks the prompt for caching, and that no gateway changes it or switches accounts."
        }
    }
}

impl FindingKind {
    pub const ALL: [Self; 17] = [
        Self::ServerFailed,
        Self::SecretInResult,
        Self::RepeatedWrite,
        Self::AuthFailed,
        Self::RateLimited,
        Self::Unanswered,
        Self::SchemaViolation,
        Self::ToolChanged,
        Self::CacheMiss,
        Self::LargeResult,
        Self::RepeatedRead,
        Self::SlowStart,
        Self::StrayOutput,
        Self::InvalidMessage,
        Self::UnlistedTool,
        Self::UndeclaredCapability,
        Self::CaptureGap,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ServerFailed => "server_failed",
            Self::SecretInResult => "secret_in_result",
            Self::RepeatedWrite => "repeated_write",
            Self::AuthFailed => "auth_failed",
            Self::RateLimited => "rate_limited",
            Self::Unanswered => "unanswered",
            Self::SchemaViolation => "schema_violation",
            Self::ToolChanged => "tool_changed",
            Self::LargeResult => "large_result",
            Self::CacheMiss => "cache_miss",
            Self::RepeatedRead => "repeated_read",
            Self::SlowStart => "slow_start",
            Self::StrayOutput => "stray_output",
            Self::InvalidMessage => "invalid_message",
            Self::UnlistedTool => "unlisted_tool",
            Self::UndeclaredCapability => "undeclared_capability",
            Self::CaptureGap => "capture_gap",
        }
    }
}
