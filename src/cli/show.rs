//! `toolspan show` prints one call or one trace.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use log::warn;
use toolspan_core::text::printable_json;
use toolspan_store::feed::{Feed, Needs, Settings};

use super::inputs::{Pricing, Selection, UNUSABLE_INPUT};
use super::options::Folders;
use super::output::print;
use crate::calls::{IdPrefix, Shown};

const FILES_HELP: &str =
    "Recordings, folders of recordings, or tee logs [default: the whole state folder]";

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.help(FILES_HELP)))]
pub struct Args {
    /// The id of a call or of a trace, or any start of it that is unique
    id: IdPrefix,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pricing: Pricing,
    /// Leave nothing out, however long the output gets
    #[arg(long)]
    full: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(
    Args { id, selection, pricing, full, json }: Args,
    folders: &Folders,
) -> Result<ExitCode> {
    let wanted = id.clone();
    let mut feed = Feed::open(Settings {
        // An id names one call however old it is, so the last 24 hours are no default here.
        since: selection.period.since,
        needs: Needs::Only(Arc::new(move |event| wanted.concerns(event))),
        prices: Some(pricing.prices(folders)),
        ..selection.settings(folders)?.with_uncut_bodies()
    })?;
    let shown = Shown::find(&mut feed, &id, selection.tool.as_deref(), full);
    feed.settings.progress.finish_and_clear();
    if feed.found_only_unusable_files() {
        return Ok(ExitCode::from(UNUSABLE_INPUT));
    }
    let Some(shown) = shown? else {
        bail!("found no call or trace whose id starts with {id}; `toolspan calls` lists the calls");
    };
    if json {
        print(printable_json(&serde_json::to_string(&shown)?))?;
    } else {
        print(&shown)?;
    }
    if shown.is_cut() {
        warn!("some of it was left out; --full shows it all");
    }
    if shown.lacks_bodies() {
        warn!(
            "bodies were not kept; trace with --capture-content, or with --tee FILE and name that file"
        );
    }
    Ok(ExitCode::SUCCESS)
}
