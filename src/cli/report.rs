//! `toolspan report` adds up recordings, and can fail on findings for use in CI.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use log::warn;
use toolspan_core::analysis::DisplayOptions;
use toolspan_core::event::FindingKind;
use toolspan_core::text::{counted, printable_json};
use toolspan_store::feed::{self, Feed};

use super::choices;
use super::inputs::{Pricing, Selection, UNUSABLE_INPUT, note_unknown_names};
use super::options::Folders;
use super::output::print;
use super::sources::{Layer, Sources};
use crate::report::{Report, Tally};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pricing: Pricing,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Exit with 1 if there is a finding of one of these kinds
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = choices::finding_kind(), help_heading = "Checks for CI")]
    fail_on: Vec<FindingKind>,
    /// Exit with 1 if a result has more tokens than this
    #[arg(long, value_name = "N", help_heading = "Checks for CI")]
    max_result_tokens: Option<u64>,
}

pub fn run(mut args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let display = Some(DisplayOptions { large_result: args.max_result_tokens });
    let prices = Some(args.pricing.prices(folders));
    let mut feed =
        Feed::open(feed::Settings { display, prices, ..args.selection.settings(folders)? })?;
    let mut tally = Tally::new(&feed.settings);
    while let Some(replayed) = feed.next_of_any_server() {
        tally.add(&replayed.header, &replayed.event);
    }
    feed.settings.progress.finish_and_clear();
    if feed.found_only_unusable_files() {
        return Ok(ExitCode::from(UNUSABLE_INPUT));
    }
    let mut report = tally.report(args.selection.tool.as_deref());
    report.add_pending(feed.pending(), args.selection.tool.as_deref());
    if report.is_empty() {
        note_unknown_names(&feed);
    }
    if args.json {
        print(printable_json(&serde_json::to_string_pretty(&report)?))?;
    } else if report.is_empty() && feed.settings.since.is_none() {
        // All of each file was read, so the report's own advice to look further back would not help.
        print("No tool calls were found.")?;
    } else {
        print(&report)?;
    }
    // Only the flag makes a large result fail the report. The same setting in the config file or
    // the environment would otherwise affect the exit status of every report.
    if !sources.values(Layer::Flags, "max-result-tokens").is_empty() {
        args.fail_on.push(FindingKind::LargeResult);
    }
    exit_status(&report, &args.fail_on)
}

fn exit_status(report: &Report, fail_on: &[FindingKind]) -> Result<ExitCode> {
    let failing: Vec<_> =
        report.findings.iter().filter(|finding| fail_on.contains(&finding.kind)).collect();
    let mut kinds: Vec<_> = failing.iter().map(|finding| finding.kind.name()).collect();
    kinds.dedup();
    if kinds.is_empty() {
        ensure!(fail_on.is_empty() || report.has_traffic(), "there is no traffic to check");
        return Ok(ExitCode::SUCCESS);
    }
    let count = failing.iter().map(|finding| finding.count).sum();
    warn!("failed on {}: {}", counted(count, "finding"), kinds.join(", "));
    Ok(ExitCode::FAILURE)
}
