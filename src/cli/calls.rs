//! `toolspan calls` prints the recorded calls that match, and exits.

use std::process::ExitCode;

use anyhow::Result;
use log::warn;
use toolspan_core::text::{counted, printable_json};
use toolspan_store::feed::{Feed, Needs, Settings};

use super::inputs::{Selection, UNUSABLE_INPUT, note_unknown_names};
use super::options::Folders;
use super::output::print;
use crate::calls::grep::Grep;
use crate::calls::{CallList, Filter};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Show only the calls that failed, were cancelled or got no answer
    #[arg(long)]
    failed: bool,
    /// Show only the calls with this text in their bodies, errors or logs, ignoring case
    #[arg(long, value_name = "TEXT", value_parser = Grep::new, allow_hyphen_values = true)]
    grep: Option<Grep>,
    /// Print the newest N calls that match
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    limit: usize,
    /// Print every call that matches
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, folders: &Folders) -> Result<ExitCode> {
    let settings = Settings { needs: Needs::Figures, ..args.selection.settings(folders)? };
    let mut feed =
        Feed::open(if args.grep.is_some() { settings.with_uncut_bodies() } else { settings })?;
    let filter = Filter { tool: args.selection.tool, only_failed: args.failed, grep: args.grep };
    let list = CallList::read(&mut feed, &filter, if args.all { usize::MAX } else { args.limit });
    feed.settings.progress.finish_and_clear();
    if feed.found_only_unusable_files() {
        return Ok(ExitCode::from(UNUSABLE_INPUT));
    }
    if args.json {
        for row in &list.rows {
            print(printable_json(&serde_json::to_string(row)?))?;
        }
    } else if !list.rows.is_empty() {
        print(list.table())?;
    }
    if list.left_out > 0 {
        warn!("left out {}; --limit N or --all shows more", counted(list.left_out, "older call"));
    } else if list.rows.is_empty() {
        let is_recent = feed.settings.since.is_some() && args.selection.period.since.is_none();
        let period = if is_recent { " in 24 hours; --since looks further back" } else { "" };
        warn!("found no matching call{period}");
        if !filter.only_failed && filter.grep.is_none() {
            note_unknown_names(&feed);
        }
    }
    if list.without_bodies > 0 {
        warn!(
            "could not search the bodies of {}; --capture-content or --tee keeps bodies",
            counted(list.without_bodies, "call")
        );
    }
    Ok(ExitCode::SUCCESS)
}
