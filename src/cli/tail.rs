//! `toolspan tail` prints the latest calls, and then follows the recordings.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::ArgAction;
use jiff::Timestamp;
use log::warn;
use toolspan_store::feed::{Feed, Needs, Settings};

use super::inputs::{Selection, note_unknown_names};
use super::options::Folders;
use crate::tail::Tail;

const EARLIER_LINES: u32 = 20;
const MAX_EARLIER_LINES: u32 = 100_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Begin with the last N lines [default: 20, or all of --since or --session]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_EARLIER_LINES)))]
    lines: Option<u32>,
    /// Show the start of each captured request and response; use -vv to show them whole
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

pub fn run(Args { selection, lines, verbose }: Args, folders: &Folders) -> Result<ExitCode> {
    let needs = if verbose == 0 { Needs::Figures } else { Needs::Everything };
    let mut feed = Feed::open(Settings { follows: true, needs, ..selection.settings(folders)? })?;
    let is_over = feed.settings.until.is_some_and(|until| until <= Timestamp::now());
    let is_chosen = selection.period.since.is_some() || selection.period.session.is_some();
    let count = lines.unwrap_or(if is_chosen { MAX_EARLIER_LINES } else { EARLIER_LINES });
    let mut tail = Tail::new(&feed, selection.tool, verbose);
    let followed = tail.catch_up(&mut feed, count as usize).and_then(|shown| {
        if is_over {
            return Ok(());
        }
        if shown == 0 && count > 0 {
            note_unknown_names(&feed);
            warn!("no calls yet; waiting for a server that runs as `toolspan -- COMMAND`");
        }
        tail.follow(&mut feed)
    });
    match followed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
