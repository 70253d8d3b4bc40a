//! Holds a report against the limits that a CI job sets.

use std::str::FromStr;
use std::time::Duration;

use toolspan_core::event::FindingKind;
use toolspan_core::text::{counted, duration};

use super::model::{Amount, Comparison, Item, Level};
use super::traffic::add_figures;
use crate::report::findings::FindingRow;
use crate::report::{Report, ToolRow};

pub struct Gate {
    pub fail_on: Vec<FindingKind>,
    pub max_errors: Option<ErrorLimit>,
    pub max_p95: Option<Duration>,
}

#[derive(Clone, Copy)]
pub enum ErrorLimit {
    Calls(u64),
    Percent(f64),
}

impl FromStr for ErrorLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Calls),
        };
        limit.ok_or("give a number of calls, such as 0, or a share, such as 5%")
    }
}

impl Gate {
    /// The name of the check on findings.
    pub const FINDINGS: &str = "--fail-on";

    /// Gives an item for each limit that is set.
    pub fn check(&self, report: &Report) -> Vec<Item> {
        let findings = (!self.fail_on.is_empty()).then(|| self.findings(report));
        let errors = self.max_errors.map(|limit| errors(&report.tools, limit));
        let latency = self.max_p95.map(|limit| latency(&report.tools, limit));
        [findings, errors, latency].into_iter().flatten().collect()
    }

    pub fn failing<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a FindingRow> {
        report.findings.iter().filter(|row| self.fail_on.contains(&row.kind))
    }

    /// The report's tools and findings together with the checks, for the formats that it lacks itself.
    pub fn summary(&self, report: &Report) -> Comparison {
        let tool = |row: &ToolRow| {
            let mut item = Item::new("tool", format!("{}/{}", row.server, row.tool));
            add_figures(&mut item, [None, Some(row)]);
            item.figure("definition_tokens", [None, row.definition.map(|it| Amount::Tokens(it.1))]);
            item
        };
        let finding = |row: &FindingRow| {
            let mut item = Item::new("finding", row.kind.name());
            item.note(Level::Noted, evidence(row));
            item
        };
        let tools = report.tools.iter().filter(|row| row.calls > 0).map(tool);
        let others = report.findings.iter().filter(|row| !self.fail_on.contains(&row.kind));
        let calls = report.tools.iter().map(|row| row.calls).sum();
        Comparison {
            command: "report",
            title: counted(calls, "tool call"),
            has_before: false,
            items: self.check(report).into_iter().chain(tools).chain(others.map(finding)).collect(),
        }
    }

    fn findings(&self, report: &Report) -> Item {
        let mut item = Item::new("check", Self::FINDINGS);
        for row in self.failing(report) {
            item.note(Level::Failed, format!("{} {}", row.kind.name(), evidence(row)));
        }
        item
    }
}

fn evidence(row: &FindingRow) -> String {
    format!("in {} ({}): {}", row.server, counted(row.count, "time"), row.message)
}

fn errors(tools: &[ToolRow], limit: ErrorLimit) -> Item {
    let mut item = Item::new("check", "--max-errors");
    let calls: u64 = tools.iter().map(|row| row.calls).sum();
    let errors: u64 = tools.iter().map(|row| row.errors).sum();
    let (is_over, limit) = match limit {
        ErrorLimit::Calls(most) => (errors > most, most.to_string()),
        ErrorLimit::Percent(most) => {
            (errors as f64 * 100.0 > most * calls as f64, format!("{most}%"))
        }
    };
    if is_over {
        let failing = tools.iter().filter(|row| row.errors > 0);
        let failing: Vec<_> = failing.map(|row| format!("{} ({})", row.tool, row.errors)).collect();
        let (calls, failing) = (counted(calls, "tool call"), failing.join(", "));
        item.note(
            Level::Failed,
            format!("{errors} of {calls} failed, over the limit of {limit}: {failing}"),
        );
    }
    item
}

fn latency(tools: &[ToolRow], limit: Duration) -> Item {
    let mut item = Item::new("check", "--max-p95");
    for row in tools {
        let seconds = f64::from(row.p95_ms.unwrap_or_default()) / 1e3;
        if seconds > limit.as_secs_f64() {
            let [p95, limit] = [seconds, limit.as_secs_f64()].map(duration);
            item.note(
                Level::Failed,
                format!("{} has a p95 of {p95}, over the limit of {limit}", row.tool),
            );
        }
    }
    item
}
