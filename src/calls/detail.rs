//! All that is known of one call, cut to fit the limits of `toolspan show`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use anstream::adapter::strip_str;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::text::{counted, grouped, printable};
use toolspan_export::names;
use toolspan_export::spans::attributes_of;

use super::row::CallRow;
use crate::report::call::CallSummary;

/// These attributes repeat other fields, or would be wrong for a pending call.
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

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most of each body and attribute, and of all log entries together.
    pub text_bytes: usize,
    pub has_attributes: bool,
}

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub row: CallRow,
    finding_messages: Vec<String>,
    request: Option<String>,
    response: Option<String>,
    logs: Vec<LogEntry>,
    /// How many log entries toolspan did not keep.
    logs_dropped: u64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, String>,
    /// How many bytes were cut from each field or attribute, by its name.
    pub bytes_left_out: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct LogEntry {
    time: Timestamp,
    level: Option<String>,
    text: String,
    /// Whether the entry may be about another call.
    shared: bool,
}

impl Detail {
    pub fn new(replayed: &Replayed, call: &CallSummary, is_open: bool, limits: Limits) -> Self {
        let findings =
            replayed.event.findings().iter().filter(|it| it.span == Some(call.position.own.span));
        let mut detail = Self {
            row: CallRow::new(replayed, call, is_open),
            finding_messages: findings
                .map(|it| format!("{}. {}", it.evidence, it.problem.advice()))
                .collect(),
            request: None,
            response: None,
            logs: Vec::new(),
            logs_dropped: call.logs.map_or(0, |logs| logs.dropped),
            attributes: BTreeMap::new(),
            bytes_left_out: BTreeMap::new(),
        };
        let limit = limits.text_bytes;
        detail.request = call.request.map(|body| detail.cut("request", body, limit));
        detail.response = call.response.map(|body| detail.cut("response", body, limit));
        if let Some(reason) = call.reason {
            detail.row.error = Some(detail.cut("error", reason, limit));
        }
        detail.add_logs(call, limit);
        if limits.has_attributes {
            detail.add_attributes(replayed, limit);
        }
        detail
    }

    /// Whether the call had bodies, and they were not recorded.
    pub fn lacks_bodies(&self) -> bool {
        self.row.kind.has_bodies() && self.request.is_none() && self.response.is_none()
    }

    /// The last entries are kept, since they are the likeliest to explain a failure.
    fn add_logs(&mut self, call: &CallSummary, mut room: usize) {
        for log in call.logs.into_iter().flat_map(|logs| &logs.entries).rev() {
            let whole = strip_str(log.text.trim_end()).to_string();
            let text = self.cut("logs", &whole, room);
            room = room.saturating_sub(whole.len());
            if !text.is_empty() {
                let level = log.level.clone();
                self.logs.push(LogEntry { time: log.time, level, text, shared: log.is_shared });
            }
        }
        self.logs.reverse();
    }

    fn add_attributes(&mut self, Replayed { header, event, .. }: &Replayed, limit: usize) {
        for pair in attributes_of(header, event).unwrap_or_default() {
            let name = pair.key.as_str();
            if !NOT_LISTED.contains(&name) {
                let value = self.cut(name, &pair.value.as_str(), limit);
                self.attributes.insert(name.into(), value);
            }
        }
    }

    /// Gives the start of `text`, and notes under `name` how much is missing.
    fn cut(&mut self, name: &str, text: &str, limit: usize) -> String {
        let (kept, rest) = text.split_at(text.floor_char_boundary(limit));
        if !rest.is_empty() {
            *self.bytes_left_out.entry(name.into()).or_default() += rest.len() as u64;
        }
        kept.into()
    }

    /// The text for a terminal, and how much of it is missing.
    fn shown(&self, name: &str, text: &str) -> String {
        let missing = self.bytes_left_out.get(name);
        let note = missing.map(|bytes| format!("… [{} left out]", counted(*bytes, "byte")));
        printable(text) + &note.unwrap_or_default()
    }
}

impl Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = &self.row;
        let [id, started, server, name, outcome, took, tokens_in, tokens_out] =
            row.cells(&TimeZone::system());
        writeln!(f, "{id}  {server}  {name}  {outcome}  {took}")?;
        let mut field = |label: &str, text: &str| writeln!(f, "  {label:<9} {text}");
        field("started", &started)?;
        if let Some(parent) = row.parent_span_id {
            field("parent", &parent.to_string())?;
        }
        if row.tokens_in.or(row.tokens_out).is_some() {
            field("tokens", &format!("{tokens_in} in, {tokens_out} out"))?;
        }
        let texts = [
            ("user", &row.user),
            ("client", &row.client),
            ("error", &row.error),
            ("request", &self.request),
            ("response", &self.response),
        ];
        for (label, text) in texts {
            if let Some(text) = text {
                field(label, &self.shown(label, text))?;
            }
        }
        for (kind, message) in row.findings.iter().zip(&self.finding_messages) {
            field("finding", &format!("{}: {}", kind.name(), printable(message)))?;
        }
        if self.logs_dropped > 0 {
            field("log", &format!("[entries that were not kept: {}]", grouped(self.logs_dropped)))?;
        }
        if let Some(bytes) = self.bytes_left_out.get("logs") {
            field("log", &format!("[{} left out]", counted(*bytes, "byte")))?;
        }
        for log in &self.logs {
            let marks = log
                .level
                .as_deref()
                .into_iter()
                .chain(log.shared.then_some("maybe another call's"));
            let marks: String = marks.map(|mark| format!("[{mark}] ")).collect();
            for (number, line) in (marks + &log.text).lines().enumerate() {
                field(
                    if number == 0 { "log" } else { "" },
                    &printable(&line.replace('\t', "    ")),
                )?;
            }
        }
        for (number, (name, value)) in self.attributes.iter().enumerate() {
            let pair = format!("{} = {}", printable(name), self.shown(name, value));
            field(if number == 0 { "span" } else { "" }, &pair)?;
        }
        Ok(())
    }
}
