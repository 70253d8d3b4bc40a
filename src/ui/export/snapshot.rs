//! Collects what the `/api/` routes would answer, for the page's `snapshot.js` to serve from the file.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use toolspan_core::analysis::Replayed;
use toolspan_core::ids::RecordingId;
use toolspan_core::text::grouped;

use crate::report::Report;
use crate::report::call::{CallKind, CallSummary};
use crate::report::findings::FindingRow;
use crate::ui::detail::Detail;
use crate::ui::marks::Marks;

/// A browser must hold the whole file in memory.
const MAX_SPANS: usize = 20_000;
const MAX_BYTES: usize = 128 << 20;
const ADVICE: &str = "choose fewer, for example with --since, --session or --span";

pub struct Snapshot {
    tool: Option<String>,
    with_content: bool,
    /// Each call, with its place in the recorded order.
    calls: Vec<((Timestamp, u64, bool), Value)>,
    /// A number for each session of each recording.
    sessions: HashMap<(RecordingId, Option<String>), usize>,
    bytes: usize,
}

impl Snapshot {
    pub fn new(tool: Option<String>, with_content: bool) -> Self {
        Self { tool, with_content, calls: Vec::new(), sessions: HashMap::new(), bytes: 0 }
    }

    pub fn spans(&self) -> usize {
        self.calls.len()
    }

    pub fn add(&mut self, replayed: &Replayed, is_open: bool) -> Result<()> {
        let Replayed { header, event, recording, .. } = replayed;
        let Some(call) = CallSummary::of(header, event) else { return Ok(()) };
        if self.tool.as_ref().is_some_and(|tool| !call.is_of_tool(&header.server, tool)) {
            return Ok(());
        }
        let own = &call.position.own;
        let findings = event.findings().iter().filter(|finding| finding.span == Some(own.span));
        let findings: Vec<_> = findings.map(|it| FindingRow::new(&header.server, it)).collect();
        let detail = Detail::of(header, event)
            .map(|it| if self.with_content { it } else { it.without_content(call.outcome) });
        let next = self.sessions.len();
        let session =
            self.sessions.entry((*recording, call.session.map(Into::into))).or_insert(next);
        let is_pending = is_open && call.is_unfinished();
        let end = if is_pending { Timestamp::now() } else { call.end };
        let entry = json!({
            "call": {
                "id": own.span,
                "parent": call.position.parent,
                "kind": call.kind,
                "server": header.server,
                "name": call.name(),
                "user": call.user,
                "client": call.client,
                "start": call.start.as_microsecond() as f64 / 1e3,
                "duration": call.seconds_until(end).map(|seconds| (seconds * 1e3) as f32),
                "outcome": if is_pending { "pending" } else { call.outcome.name() },
                "tokens_in": call.tokens_in,
                "tokens_out": call.tokens_out,
                "rough": call.is_rough,
                "findings": Vec::from_iter(findings.iter().map(|finding| finding.kind)),
            },
            "marks": Marks::of(event),
            "trace": own.trace,
            "session": session,
            "findings": findings,
            "detail": detail,
        });
        self.bytes += entry.to_string().len();
        ensure!(
            self.calls.len() < MAX_SPANS && self.bytes <= MAX_BYTES,
            "one page can hold {} spans and {} MiB; {ADVICE}",
            grouped(MAX_SPANS as u64),
            MAX_BYTES >> 20
        );
        self.calls.push(((call.start, call.position.seq, call.kind != CallKind::Agent), entry));
        Ok(())
    }

    pub fn finish(mut self, report: &Report) -> Value {
        self.calls.sort_by_key(|(order, _)| *order);
        let mut data = json!({
            "exported": Timestamp::now(),
            "with_content": self.with_content,
            "report": report,
        });
        data["calls"] = self.calls.into_iter().map(|(_, call)| call).collect();
        data
    }
}
