//! The details of one span. They are not kept in memory, but read again from its recording.

use serde::Serialize;
use toolspan_core::event::{Event, Outcome};
use toolspan_core::record::header::{Header, Target};
use toolspan_core::record::message::Progress;
use toolspan_core::record::model::ModelError;
use toolspan_export::names;

use super::commands::shell_words;
use crate::calls::absence::{self, Absence};
use crate::calls::attributes::listed_attributes;
use crate::report::call::CallSummary;

/// These listed attributes hold content.
const CONTENT: [&str; 4] =
    [names::URL_PATH, names::URL_FULL, names::INSTRUCTIONS, names::TOOL_DEFINITIONS];

#[derive(Serialize)]
pub struct Detail<'a> {
    reason: Option<&'a str>,
    request: Option<&'a str>,
    response: Option<&'a str>,
    /// Why the request and the response are absent, if they are.
    absences: [Absence; 2],
    /// The sizes of the request and the response in bytes, as they were sent.
    sizes: [Option<u64>; 2],
    /// Milliseconds from the call's start to a response that came after it was cancelled.
    late_after: Option<f64>,
    prompt: Option<Prompt<'a>>,
    provider_error: Option<&'a ModelError>,
    /// The wrapped server's command line, masked and quoted for a shell.
    command: Option<String>,
    progress: Vec<ProgressUpdate<'a>>,
    progress_dropped: u32,
    logged_error: Option<String>,
    logs: Vec<LogEntry<'a>>,
    logs_dropped: u64,
    attributes: Vec<(String, String)>,
}

/// What a model was sent besides the request's new messages.
#[derive(Serialize)]
struct Prompt<'a> {
    instructions: Option<&'a str>,
    tools: Option<&'a str>,
    /// How many messages are left out, because earlier calls have them.
    earlier_messages: u64,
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
        let operation = if let Event::Operation(it) = event { Some(it) } else { None };
        let model_call = if let Event::Model(it) = event { Some(it) } else { None };
        let opening = operation.map(|operation| &operation.opening);
        let updates = opening.into_iter().flat_map(|opening| &opening.progress);
        Some(Self {
            reason: call.reason,
            request: call.request,
            response: call.response,
            absences: absence::reasons(header, event),
            sizes: [
                opening.map(|opening| opening.request.bytes),
                operation.and_then(|operation| Some(operation.response()?.bytes)),
            ],
            late_after: operation.and_then(|operation| {
                Some(call.seconds_until(operation.ending.late_result?)? * 1e3)
            }),
            prompt: model_call.map(|call| Prompt {
                instructions: call.opening.content.instructions.as_deref(),
                tools: call.opening.content.tools.as_deref(),
                earlier_messages: call.request().history.as_ref().map_or(0, |it| it.omitted),
            }),
            provider_error: model_call.and_then(|call| call.response.error.as_ref()),
            command: match &header.target {
                Target::Command(words) => Some(shell_words(words)),
                _ => None,
            },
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
            attributes: listed_attributes(header, event),
        })
    }

    /// A feed that hides content still has some for a call that was open at the end of a segment.
    pub fn without_content(mut self, outcome: Option<Outcome>) -> Self {
        self.attributes.retain(|(name, _)| !CONTENT.contains(&name.as_str()));
        Self {
            reason: self.reason.filter(|_| outcome != Some(Outcome::ToolError)),
            request: None,
            response: None,
            prompt: None,
            command: None,
            progress: Vec::new(),
            logged_error: None,
            logs: Vec::new(),
            ..self
        }
    }
}
