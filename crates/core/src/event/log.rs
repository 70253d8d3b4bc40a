//! What a server logs: its stderr, and its MCP log messages. Logs are content, so all of it is masked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::stack_trace::error_line;
use crate::wire::traceparent::TraceContext;

/// One entry. A stack trace is one entry, however many lines it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    pub time: Timestamp,
    /// The level of an MCP log message. Stderr has none.
    pub level: Option<String>,
    pub text: String,
    /// Whether several calls were in flight, so that it may be about another.
    pub is_shared: bool,
}

/// The entries that belong to one call, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallLogs {
    pub entries: Vec<Log>,
    /// How many entries were dropped because of a limit.
    pub dropped: u64,
}

/// A finished entry on its way to a collector, with the span of its call.
pub struct ExportedLog {
    pub log: Log,
    pub call: Option<TraceContext>,
}

impl Log {
    /// Either `stderr` or `mcp`.
    pub fn source(&self) -> &'static str {
        if self.level.is_some() { "mcp" } else { "stderr" }
    }

    /// The line that names an error, if the entry is about one.
    pub fn error_line(&self) -> Option<String> {
        match self.level.as_deref() {
            Some("error" | "critical" | "alert" | "emergency") => {
                error_line(&self.text).or(self.text.lines().next().map(Into::into))
            }
            Some(_) => None,
            None => error_line(&self.text),
        }
    }
}

impl CallLogs {
    /// All the entries as one text, without its start if it is longer than `limit`.
    pub fn ending(&self, limit: usize) -> String {
        let texts: Vec<_> = self.entries.iter().map(|log| log.text.trim_end()).collect();
        let text = texts.join("\n");
        match text.len().saturating_sub(limit) {
            0 => text,
            excess => format!("…{}", &text[text.ceil_char_boundary(excess)..]),
        }
    }

    /// The last error that the server logged for this call and for no other.
    pub fn error_line(&self) -> Option<String> {
        self.entries.iter().rev().filter(|log| !log.is_shared).find_map(Log::error_line)
    }
}
