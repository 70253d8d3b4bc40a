//! `toolspan ui` serves the web page on loopback, and prints its URL.

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressDrawTarget;
use tokio_util::sync::CancellationToken;
use toolspan_proxy::http::listener::Listener;
use toolspan_store::feed::{Feed, Needs, Settings};

use super::inputs::{Pricing, Selection};
use super::masking::Masking;
use super::options::Folders;
use super::output::print;
use super::sources::Sources;
use crate::ui::Site;

const DEFAULT_PORT: u16 = 8789;
const HEAD_LIMIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    masking: Masking,
    /// The loopback port to listen on [default: 8789, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let Args { selection, pricing, masking, port } = args;
    let prices = Some(pricing.prices(folders));
    let settings =
        Settings { follows: true, prices, needs: Needs::Figures, ..selection.settings(folders)? };
    // The page shows the progress.
    settings.progress.set_draw_target(ProgressDrawTarget::hidden());
    let feed = Feed::open(settings)?;
    toolspan_proxy::net::runtime()?.block_on(async {
        let bind = |port| Listener::bind((Ipv4Addr::LOCALHOST, port).into(), None, HEAD_LIMIT);
        let listener = match port {
            Some(port) => bind(port)
                .with_context(|| format!("cannot listen on port {port}; choose another --port"))?,
            None => bind(DEFAULT_PORT).or_else(|_| bind(0)).context("cannot listen on loopback")?,
        };
        let (state_dir, redactor) = (folders.state_dir.as_deref(), masking.redactor(sources));
        let site = Site::start(feed, selection.tool, listener.address()?, state_dir, redactor)?;
        print(site.url())?;
        listener
            .serve(CancellationToken::new(), move |request, _| site.clone().answer(request))
            .await;
        Ok(ExitCode::SUCCESS)
    })
}
