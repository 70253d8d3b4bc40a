//! `toolspan prices update` stores a newer price list in the state folder. No other command fetches
//! one.

mod download;

use std::process::ExitCode;

use anyhow::{Context, Result};
use toolspan_core::prices::LIST_URL;
use toolspan_core::text::counted;
use toolspan_core::url::parse_url;
use toolspan_store::prices;

use self::download::download;
use super::folders::{abbreviate, parse_path};
use super::options::Folders;
use super::output::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fetch the current list from the genai-prices project, and store it in the state folder
    Update {
        /// Take the list from this URL or file instead
        #[arg(long, value_name = "URL|FILE", default_value = LIST_URL)]
        from: String,
    },
}

pub fn run(Command::Update { from }: Command, folders: &Folders) -> Result<ExitCode> {
    let store = folders.store().context("there is no home folder; choose a --state-dir")?;
    let list = fetch(&from)
        .and_then(|bytes| prices::replace(&store, &bytes))
        .context("the prices were not updated")?;
    let models = counted(list.count_models(), "model");
    print(format!("Stored the prices of {models} in {}.", abbreviate(&store.price_list())))?;
    Ok(ExitCode::SUCCESS)
}

fn fetch(source: &str) -> Result<Vec<u8>> {
    if source.contains("://") {
        let url = parse_url(source).map_err(anyhow::Error::msg).context("--from")?;
        // The rest of the URL may hold a token.
        let host = url.host().unwrap_or_default().to_owned();
        download(url).with_context(|| format!("cannot fetch the list from {host}"))
    } else {
        let path = parse_path(source).map_err(anyhow::Error::msg).context("--from")?;
        prices::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}
