//! The details of one span. They are not kept in memory, but read again from its recording.

use serde::Serialize;
use toolspan_core::event::Event;
use toolspan_core::record::header::Header;
use toolspan_core::record::message::Progress;
use toolspan_export::names;
use toolspan_export::spans::unsampled_span_of;

use crate::report::call::CallSummary;

/// These attributes are not listed, because the page shows them elsewhere or because they would be
/// wrong for a pending span.
const NOT_LISTED: [&str; 8] = [
    names::TOOL_ARGUMENTS,
    names::TOOL_RESULT,
    names::PROMPT_VARIABLES,
    names::INPUT_MESSAGES,
    names::OUTPUT_MESSAGES,
    names::STDERR,
    names::LOGS,
    names::OUTCOME,
];

#[derive(Serialize)]
pub struct Detail<'a> {
    reason: Option<&'a str>,
    request: Option<&'a str>,
    response: Option<&'a str>,
    progress: Vec<ProgressUpdate<'a>>,
    progress_dropped: u32,
    logged_error: Option<String>,
    logs: Vec<LogEntry<'a>>,
    logs_dropped: u64,
    attributes: Vec<(String, String)>,
}

#[derive(Serialize)]
struct ProgressUpdate<'a> {
    /// Milliseconds since the call began.
    after: Option<f64>,
    #[serde(flatten)]
    progress: &'a Progress,
}

#[derive(Serialize)]
struct LogEntry<'a> {
    /// Milliseconds since the call began.
    after: f64,
    level: Option<&'a str>,
    text: String,
    shared: bool,
}

impl<'a> Detail<'a> {
    pub fn of(header: &'a Header, event: &'a Event) -> Option<Self> {
        let call = CallSummary::of(header, event)?;
        let opening =
            if let Event::Operation(operation) = event { Some(&operation.opening) } else { None };
        let updates = opening.into_iter().flat_map(|opening| &opening.progress);
        let attributes = unsampled_span_of(header, event)?.attributes.into_iter();
        Some(Self {
            reason: call.reason,
            request: call.request,
            response: call.response,
            progress: updates
                .map(|(time, progress)| ProgressUpdate {
                    after: call.seconds_until(*time).map(|seconds| seconds * 1e3),
                    progress,
                })
                .collect(),
            progress_dropped: opening.map_or(0, |opening| opening.progress_dropped),
            logged_error: call.logged_error(),
            logs: (call.logs.into_iter().flat_map(|logs| &logs.entries))
                .map(|log| LogEntry {
                    after: call.seconds_until(log.time).unwrap_or_default() * 1e3,
                    level: log.level.as_deref(),
                    text: anstream::adapter::strip_str(log.text.trim_end()).to_string(),
                    shared: log.is_shared,
                })
                .collect(),
            logs_dropped: call.logs.map_or(0, |logs| logs.dropped),
            attributes: attributes
                .filter(|pair| !NOT_LISTED.contains(&pair.key.as_str()))
                .map(|pair| (pair.key.to_string(), pair.value.to_string()))
                .collect(),
        })
    }
}
