//! All that is known of one call, cut to fit the limits of `toolspan show`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use anstream::adapter::strip_str;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::text::{counted, grouped, printable};

use super::absence::{self, Absence};
use super::attributes::listed_attributes;
use super::row::CallRow;
use crate::report::call::CallSummary;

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
    /// Why the request and the response are absent, if they are.
    #[serde(skip)]
    absences: [Absence; 2],
    /// The progress messages, or a task's status messages, one a line.
    progress: Option<String>,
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
        let mut detail = Self {
            row: CallRow::new(replayed, call, is_open),
            finding_messages: replayed
                .event
                .own_findings()
                .map(|it| format!("{}. {}", it.evidence, it.problem.advice()))
                .collect(),
            request: None,
            response: None,
            absences: absence::reasons(&replayed.header, &replayed.event),
            progress: None,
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
        detail.progress =
            progress(&replayed.event).map(|text| detail.cut("progress", &text, limit));
        detail.add_logs(call, limit);
        if limits.has_attributes {
            detail.add_attributes(replayed, limit);
        }
        detail
    }

    /// Whether the call had bodies, and they were not recorded.
    pub fn lacks_bodies(&self) -> bool {
        self.row.kind.has_bodies()
            && self.request.is_none()
            && self.response.is_none()
            && matches!(self.absences[0], Absence::NotKept)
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
        for (name, value) in listed_attributes(header, event) {
            let value = self.cut(&name, &value, limit);
            self.attributes.insert(name, value);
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

/// The newest message comes first, so that a cut keeps it.
fn progress(event: &Event) -> Option<String> {
    let Event::Operation(operation) = event else { return None };
    let updates = operation.opening.progress.iter().rev();
    let texts = Vec::from_iter(updates.filter_map(|(_, update)| update.text.as_deref()));
    (!texts.is_empty()).then(|| texts.join("\n"))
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
            ("user", &row.user, Absence::None),
            ("client", &row.client, Absence::None),
            ("error", &row.error, Absence::None),
            ("request", &self.request, self.absences[0]),
            ("progress", &self.progress, Absence::None),
            ("response", &self.response, self.absences[1]),
        ];
        for (label, text, absence) in texts {
            match (text, absence) {
                (Some(text), _) => field(label, &self.shown(label, text))?,
                (None, Absence::TooLarge) => field(label, "[too large to keep]")?,
                (None, Absence::Overload) => field(label, "[dropped under overload]")?,
                (None, _) => {}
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
