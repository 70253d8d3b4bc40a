//! Formats the lines of `tail`. They always have colours, which the output stream removes where
//! they are not wanted.

use std::ops::RangeInclusive;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use toolspan_core::event::log::CallLogs;
use toolspan_core::event::{Finding, Outcome};
use toolspan_core::text::{clip, duration, grouped, printable};

use crate::report::call::CallSummary;

/// The total width of the columns other than SERVER and CALL.
const FIXED_WIDTH: usize = 65;
/// The same width on a narrow terminal, which has no TOKENS IN column.
const NARROW_FIXED_WIDTH: usize = 54;
/// The width that the SERVER and CALL columns share.
const NAMES_WIDTH: RangeInclusive<usize> = 20..=50;
const MAX_REASON_BYTES: usize = 200;
const MAX_BODY_BYTES: usize = 2 << 10;
const MAX_LOG_ENTRIES: usize = 20;

const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default();

pub struct Lines {
    zone: TimeZone,
    /// At 1 the start of each body is shown, and at 2 or more all of it.
    pub verbosity: u8,
    server_width: usize,
    name_width: usize,
    is_narrow: bool,
}

impl Lines {
    /// `width` is the terminal's width, if the output is a terminal.
    pub fn new(verbosity: u8, width: Option<usize>) -> Self {
        let width = width.unwrap_or(usize::MAX);
        let is_narrow = width < FIXED_WIDTH + NAMES_WIDTH.end();
        let room = width.saturating_sub(if is_narrow { NARROW_FIXED_WIDTH } else { FIXED_WIDTH });
        let names = room.clamp(*NAMES_WIDTH.start(), *NAMES_WIDTH.end());
        let server_width = names * 2 / 5;
        let name_width = names - server_width;
        Self { zone: TimeZone::system(), verbosity, server_width, name_width, is_narrow }
    }

    pub fn headings(&self) -> String {
        format!(
            "{DIM}{:<12}  {}  {}  {:<14}  {:>8}  {}{DIM:#}",
            "TIME",
            column("SERVER", self.server_width),
            column("CALL", self.name_width),
            "OUTCOME",
            "TOOK",
            self.tokens("TOKENS IN", "TOKENS OUT")
        )
    }

    pub fn finished(&self, server: &str, call: &CallSummary) -> String {
        let style = match call.outcome {
            Outcome::Ok => GOOD,
            outcome if outcome.is_failure() => BAD,
            _ => WARNING,
        };
        let logged_error = call.logged_error();
        let reasons = call.reason.into_iter().chain(logged_error.as_deref());
        let reasons: String = reasons
            .map(|reason| format!("  {}", printable(&clip(reason, MAX_REASON_BYTES))))
            .collect();
        self.call(server, call, call.end, (call.outcome.name(), style))
            + &reasons
            + &self.bodies(call)
    }

    pub fn pending(&self, server: &str, call: &CallSummary, now: Timestamp) -> String {
        self.call(server, call, now, ("pending", WARNING))
    }

    pub fn bodies(&self, call: &CallSummary) -> String {
        if self.verbosity == 0 {
            return String::new();
        }
        let limit = if self.verbosity == 1 { MAX_BODY_BYTES } else { usize::MAX };
        let bodies = [("→", call.request), ("←", call.response)].into_iter();
        let line = |(arrow, body): (&str, Option<&str>)| {
            Some(format!("\n  {DIM}{arrow}{DIM:#} {}", printable(&clip(body?, limit))))
        };
        bodies.filter_map(line).chain(call.logs.map(|logs| self.logs(logs))).collect()
    }

    /// Entries are left out whole, so that no stack trace is cut.
    fn logs(&self, logs: &CallLogs) -> String {
        let hidden = if self.verbosity == 1 {
            logs.entries.len().saturating_sub(MAX_LOG_ENTRIES)
        } else {
            0
        };
        let mut text = match logs.dropped + hidden as u64 {
            0 => String::new(),
            count => format!("\n  {DIM}│ earlier log entries not shown: {}{DIM:#}", grouped(count)),
        };
        for log in &logs.entries[hidden..] {
            let marks = log
                .level
                .as_deref()
                .into_iter()
                .chain(log.is_shared.then_some("maybe another call's"));
            let mut marks: String = marks.map(|mark| format!(" [{}]", printable(mark))).collect();
            for line in anstream::adapter::strip_str(&log.text).to_string().trim_end().lines() {
                let line = printable(&line.replace('\t', "    "));
                text += &format!("\n  {DIM}│{}{DIM:#} {line}", std::mem::take(&mut marks));
            }
        }
        text
    }

    pub fn finding(&self, server: &str, finding: &Finding) -> String {
        let problem = finding.problem;
        let evidence = printable(&finding.evidence);
        let inferred = if problem.is_inferred() { " (inferred)" } else { "" };
        format!(
            "{}  {WARNING}! {}{inferred}:{WARNING:#} {evidence}. {DIM}{}{DIM:#}",
            self.start(finding.time, server),
            problem.kind().name(),
            problem.advice()
        )
    }

    fn call(
        &self,
        server: &str,
        call: &CallSummary,
        time: Timestamp,
        (state, style): (&str, Style),
    ) -> String {
        let mark = call.token_mark();
        let [sent, received] = [call.tokens_in, call.tokens_out]
            .map(|count| count.map_or("-".into(), |count| format!("{mark}{}", grouped(count))));
        format!(
            "{}  {}  {style}{state:<14}{style:#}  {:>8}  {}{}",
            self.start(time, server),
            column(&call.name(), self.name_width),
            call.seconds_until(time).map_or("-".into(), duration),
            self.tokens(&sent, &received),
            caller(call).unwrap_or_default(),
        )
    }

    fn tokens(&self, sent: &str, received: &str) -> String {
        if self.is_narrow {
            format!("{received:>10}")
        } else {
            format!("{sent:>9}  {received:>10}")
        }
    }

    fn start(&self, time: Timestamp, server: &str) -> String {
        let time = self.zone.to_datetime(time);
        format!(
            "{DIM}{}{DIM:#}  {}",
            time.strftime("%H:%M:%S%.3f"),
            column(server, self.server_width)
        )
    }
}

/// Without a user, the client is left out too. It would be the same on most lines.
fn caller(call: &CallSummary) -> Option<String> {
    let client = call.client.map(|client| format!(" via {}", printable(client)));
    Some(format!("  {DIM}{}{}{DIM:#}", printable(call.user?), client.unwrap_or_default()))
}

/// Pads or truncates the text to exactly `width` terminal cells.
fn column(text: &str, width: usize) -> String {
    let text = printable(text);
    let fitted = console::truncate_str(&text, width, "…");
    console::pad_str(&fitted, width, console::Alignment::Left, None).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_fit_the_terminal() {
        for (terminal, width) in [(Some(80), 80), (Some(100), 100), (Some(200), 115), (None, 115)] {
            assert_eq!(console::measure_text_width(&Lines::new(0, terminal).headings()), width);
        }
    }
}
