//! Prints each call as it ends, from all the recordings of a feed.

mod line;
mod totals;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, IsTerminal, Write};

use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use log::warn;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::{Event, Finding};
use toolspan_core::ids::{RecordingId, SpanId};
use toolspan_store::feed::{Feed, POLL_INTERVAL};

use self::line::Lines;
use self::totals::Totals;
use crate::report::call::{CallKind, CallSummary};

/// On a pipe, a call gets a line of its own once it has been pending this long.
const ANNOUNCE_AFTER: SignedDuration = SignedDuration::from_secs(2);
/// On a terminal, this many pending calls stay in view.
const MAX_FOOTER_LINES: usize = 8;
/// A finding that belongs to no call, such as stray output, is printed at most once in this time.
const REPEAT_WAIT: SignedDuration = SignedDuration::from_secs(10);
const MAX_REMEMBERED_FINDINGS: usize = 1000;
/// The most bytes of bodies that are held in order to sort the earlier lines by time.
const MAX_SORTED_BYTES: usize = 64 << 20;
/// The most new lines that are sorted by time and printed at once.
const MAX_SORTED_LINES: usize = 10_000;

pub struct Tail {
    lines: Lines,
    tool: Option<String>,
    totals: Option<Totals>,
    output: AutoStream<io::Stdout>,
    /// Shows the pending calls below the other lines. It exists only on a terminal.
    footer: Option<ProgressBar>,
    announced: HashSet<SpanId>,
    last_printed: HashMap<(RecordingId, &'static str), Timestamp>,
    has_explained_bodies: bool,
}

impl Tail {
    pub fn new(feed: &Feed, tool: Option<String>, verbosity: u8) -> Self {
        let footer = || {
            let style = ProgressStyle::with_template("{msg}").expect("a valid template");
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style)
        };
        let size = console::Term::stdout().size_checked();
        Self {
            lines: Lines::new(verbosity, size.map(|(_, columns)| columns.into())),
            tool,
            totals: Totals::of(&feed.settings.caller),
            output: AutoStream::auto(io::stdout()),
            footer: io::stdout().is_terminal().then(footer).filter(|footer| !footer.is_hidden()),
            announced: HashSet::new(),
            last_printed: HashMap::new(),
            has_explained_bodies: false,
        }
    }

    /// Prints the last `count` lines so far, and returns how many it printed.
    pub fn catch_up(&mut self, feed: &mut Feed, count: usize) -> io::Result<usize> {
        let mut last = BTreeMap::new();
        let mut bytes = 0;
        for (arrival, replayed) in feed.by_ref().enumerate() {
            if self.admit(&replayed) {
                bytes += body_bytes(&replayed);
                last.insert((replayed.event.time(), arrival), replayed);
            }
            while (last.len() > count || bytes > MAX_SORTED_BYTES)
                && let Some((_, oldest)) = last.pop_first()
            {
                bytes -= body_bytes(&oldest);
            }
        }
        feed.settings.progress.finish_and_clear();
        if self.footer.is_some() {
            self.print(&[self.lines.headings()])?;
        }
        let count = last.len();
        let lines: Vec<_> =
            last.into_values().filter_map(|replayed| self.line(&replayed)).collect();
        self.print(&lines)?;
        // A pipe has no footer to keep the totals in, and its lines must all be calls.
        if self.footer.is_none() {
            for line in self.totals.iter().flat_map(Totals::lines) {
                warn!("{line}");
            }
        }
        Ok(count)
    }

    /// Prints new lines until the output is closed.
    pub fn follow(&mut self, feed: &mut Feed) -> io::Result<()> {
        loop {
            let mut lines: Vec<_> = feed
                .by_ref()
                .filter_map(|replayed| {
                    if !self.admit(&replayed) {
                        return None;
                    }
                    Some((replayed.event.time(), self.line(&replayed)?))
                })
                .take(MAX_SORTED_LINES)
                .collect();
            let is_caught_up = lines.len() < MAX_SORTED_LINES;
            lines.sort_by_key(|(time, _)| *time);
            self.print(&lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>())?;
            if is_caught_up {
                self.show_pending(&feed.pending().collect::<Vec<_>>())?;
                std::thread::sleep(POLL_INTERVAL);
                feed.refresh();
            }
        }
    }

    /// Says whether the event gets a line. If it is a call that does, it is added to the totals.
    fn admit(&mut self, replayed: &Replayed) -> bool {
        match &replayed.event {
            Event::Finding(finding) => {
                (self.tool.is_none() || self.tool == finding.tool)
                    && (finding.span.is_some() || self.is_due(replayed.recording, finding))
            }
            _ => {
                let is_shown = self.call(replayed).is_some();
                if is_shown && let Some(totals) = &mut self.totals {
                    totals.add(replayed);
                }
                is_shown
            }
        }
    }

    /// Whether enough time has passed to print this finding again. If so, the time is noted.
    fn is_due(&mut self, recording: RecordingId, finding: &Finding) -> bool {
        if self.last_printed.len() > MAX_REMEMBERED_FINDINGS {
            self.last_printed.clear();
        }
        let last = self
            .last_printed
            .entry((recording, finding.problem.advice()))
            .or_insert(Timestamp::MIN);
        let is_due = finding.time.duration_since(*last) >= REPEAT_WAIT;
        if is_due {
            *last = finding.time;
        }
        is_due
    }

    /// Returns the call to print for an event. A server's failure is left out, since its finding is
    /// printed.
    fn call<'a>(&self, Replayed { header, event, .. }: &'a Replayed) -> Option<CallSummary<'a>> {
        let call = CallSummary::of(header, event)
            .filter(|call| !matches!(call.kind, CallKind::Notification | CallKind::Failure))?;
        self.tool.as_ref().is_none_or(|tool| call.is_of_tool(&header.server, tool)).then_some(call)
    }

    fn line(&mut self, replayed: &Replayed) -> Option<String> {
        let server = &replayed.header.server;
        if let Event::Finding(finding) = &replayed.event {
            return Some(self.lines.finding(server, finding));
        }
        let call = self.call(replayed)?;
        if self.lines.verbosity > 0
            && call.kind == CallKind::Tool
            && call.request.is_none()
            && !std::mem::replace(&mut self.has_explained_bodies, true)
        {
            warn!(
                "{server} is traced without message bodies. Trace it with --capture-content, or with --tee FILE and tail that file."
            );
        }
        Some(self.lines.finished(server, &call))
    }

    fn show_pending(&mut self, spans: &[Replayed]) -> io::Result<()> {
        let now = Timestamp::now();
        let mut calls: Vec<_> = spans
            .iter()
            .filter_map(|span| {
                Some((&span.header.server, self.call(span).filter(CallSummary::is_awaited)?))
            })
            .collect();
        calls.sort_by_key(|(_, call)| call.start);
        if let Some(footer) = &self.footer {
            let mut lines: Vec<_> = calls
                .iter()
                .take(MAX_FOOTER_LINES)
                .map(|(server, call)| self.lines.pending(server, call, now))
                .collect();
            if calls.len() > lines.len() {
                lines.push(format!("and {} more pending", calls.len() - lines.len()));
            }
            lines.extend(self.totals.iter().flat_map(Totals::lines));
            let is_plain = self.output.current_choice() == anstream::ColorChoice::Never;
            let text = lines.join("\n");
            footer.set_message(if is_plain {
                anstream::adapter::strip_str(&text).to_string()
            } else {
                text
            });
            return Ok(());
        }
        calls.retain(|(_, call)| now.duration_since(call.start) >= ANNOUNCE_AFTER);
        let announced = std::mem::replace(
            &mut self.announced,
            calls.iter().map(|(_, call)| call.position.own.span).collect(),
        );
        calls.retain(|(_, call)| !announced.contains(&call.position.own.span));
        let line = |(server, call): &(&String, CallSummary)| {
            self.lines.pending(server, call, now) + &self.lines.bodies(call)
        };
        self.print(&calls.iter().map(line).collect::<Vec<_>>())
    }

    fn print(&mut self, lines: &[String]) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let mut write = || self.output.write_all((lines.join("\n") + "\n").as_bytes());
        match &self.footer {
            Some(footer) => footer.suspend(write),
            None => write(),
        }
    }
}

fn body_bytes(Replayed { header, event, .. }: &Replayed) -> usize {
    let call = CallSummary::of(header, event);
    call.iter().flat_map(|call| [call.request, call.response]).flatten().map(str::len).sum()
}
