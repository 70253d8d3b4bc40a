//! `toolspan report` adds up recordings, and can fail a CI job on findings, errors or latency.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use log::warn;
use serde::Serialize;
use toolspan_core::analysis::DisplayOptions;
use toolspan_core::event::FindingKind;
use toolspan_core::text::{counted, printable, printable_json};
use toolspan_store::feed::{self, Feed, Needs};

use super::choices;
use super::format::{Format, FormatArgs};
use super::inputs::{Pricing, Selection, UNUSABLE_INPUT, note_unknown_names};
use super::options::Folders;
use super::output::print;
use super::sources::{Layer, Sources};
use crate::compare::gate::{ErrorLimit, Gate};
use crate::compare::{Item, render};
use crate::report::{Report, Tally};

/// The kinds of finding that one word of `--fail-on` stands for.
type Kinds = Vec<FindingKind>;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    format: FormatArgs,
    /// Exit with 1 if there is a finding of one of these kinds, or of any kind with `all`
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = choices::finding_kinds(), help_heading = "Checks for CI")]
    fail_on: Vec<Kinds>,
    /// Exit with 1 if more tool calls failed than this number, or than a share such as 5%
    #[arg(long, value_name = "N", help_heading = "Checks for CI")]
    max_errors: Option<ErrorLimit>,
    /// Exit with 1 if any tool's 95th percentile of latency is over this, such as 500ms or 2s
    #[arg(long, value_name = "TIME", value_parser = parse_latency, help_heading = "Checks for CI")]
    max_p95: Option<Duration>,
    /// Exit with 1 if a result has more tokens than this
    #[arg(long, value_name = "N", help_heading = "Checks for CI")]
    max_result_tokens: Option<u64>,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let display =
        Some(DisplayOptions { large_result: args.max_result_tokens, ..Default::default() });
    let prices = Some(args.pricing.prices(folders));
    let selected = feed::Settings { needs: Needs::Figures, ..args.selection.settings(folders)? };
    let mut feed = Feed::open(feed::Settings { display, prices, ..selected })?;
    let tally = Tally::of(&mut feed);
    if feed.found_only_unusable_files() {
        return Ok(ExitCode::from(UNUSABLE_INPUT));
    }
    let mut report = tally.report(args.selection.tool.as_deref());
    report.add_pending(feed.pending(), args.selection.tool.as_deref());
    if report.is_empty() {
        note_unknown_names(&feed);
    }
    let mut gate =
        Gate { fail_on: args.fail_on.concat(), max_errors: args.max_errors, max_p95: args.max_p95 };
    // Only the flag makes a large result fail the report. The same setting in the config file or
    // the environment would otherwise affect the exit status of every report.
    if !sources.values(Layer::Flags, "max-result-tokens").is_empty() {
        gate.fail_on.push(FindingKind::LargeResult);
    }
    let checks = gate.check(&report);
    match args.format.chosen() {
        // All of each file was read, so the report's own advice to look further back would not help.
        Format::Text if report.is_empty() && feed.settings.since.is_none() => {
            print("No tool calls were found.")?
        }
        Format::Text => print(&report)?,
        Format::Json => {
            let checked = Checked { report: &report, checks: render::items_as_json(&checks) };
            print(printable_json(&serde_json::to_string_pretty(&checked)?))?;
        }
        Format::Markdown | Format::Junit => _ = args.format.print(&gate.summary(&report))?,
    }
    exit_status(&report, &gate, &checks)
}

#[derive(Serialize)]
struct Checked<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<serde_json::Value>,
}

fn exit_status(report: &Report, gate: &Gate, checks: &[Item]) -> Result<ExitCode> {
    if !checks.iter().any(Item::has_failed) {
        ensure!(checks.is_empty() || report.has_traffic(), "there is no traffic to check");
        return Ok(ExitCode::SUCCESS);
    }
    let mut kinds: Vec<_> = gate.failing(report).map(|finding| finding.kind.name()).collect();
    kinds.dedup();
    if !kinds.is_empty() {
        let count = gate.failing(report).map(|finding| finding.count).sum();
        warn!("failed on {}: {}", counted(count, "finding"), kinds.join(", "));
    }
    for check in checks.iter().filter(|check| check.name != Gate::FINDINGS) {
        for note in &check.notes {
            warn!("failed on {}: {}", check.name, printable(&note.text));
        }
    }
    Ok(ExitCode::FAILURE)
}

/// A bare number is refused. Taken as seconds, a `500` that meant milliseconds would never fail.
fn parse_latency(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "give a time with its unit, such as 500ms or 2s")
}
