//! `toolspan model` is `toolspan http` for a model API, with its own defaults and help.

use std::process::ExitCode;

use anyhow::Result;

use super::http::{self, UpstreamKind};
use super::options::{Folders, for_model_taps};
use super::sources::Sources;

#[derive(clap::Args)]
#[group(skip)]
#[command(
    mut_args = for_model_taps,
    mut_arg("upstream", |upstream| upstream.help("The model API's base URL")),
    mut_arg("listen", |listen| listen.default_value("127.0.0.1:8788")),
    mut_arg("role", |role| role.hide(true)),
    mut_arg("user_from", |source| source.hide(true)),
    mut_arg("trusted_proxies", |count| count.hide(true)),
    after_help = "Example:\n  toolspan model --upstream https://api.openai.com/v1\n\nThen give the host the URL that it prints."
)]
pub struct Args {
    #[command(flatten)]
    serving: http::Args,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    http::run(args.serving, UpstreamKind::ModelApi, folders, sources)
}
