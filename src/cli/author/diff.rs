//! `toolspan diff` compares two recordings, sessions or snapshots.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use toolspan_core::analysis::DisplayOptions;
use toolspan_store::feed::{self, Feed};

use crate::cli::folders::parse_path;
use crate::cli::format::FormatArgs;
use crate::cli::inputs::{self, Period, UnknownSession, note_unknown_names};
use crate::cli::options::Folders;
use crate::compare::traffic::{self, Side};
use crate::compare::{Comparison, surface};
use crate::report::{Report, Tally};
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub struct Args {
    /// Before: a tee log, a recording, a folder of recordings, a snapshot, or an agent session's id
    #[arg(value_name = "A", value_parser = parse_path)]
    before: PathBuf,
    /// After: the same kinds of thing; `last` is the latest agent session
    #[arg(value_name = "B", value_parser = parse_path)]
    after: PathBuf,
    /// Compare only this server's traffic
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
    /// Exit with 1 on a breaking change, a higher share of errors, or a new kind of finding
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: FormatArgs,
}

enum Input {
    Snapshot(Box<Snapshot>),
    Traffic(Box<Report>),
}

pub fn run(args: &Args, folders: &Folders) -> Result<ExitCode> {
    let old = Input::read(&args.before, args.server_name.clone(), folders)?;
    let new = Input::read(&args.after, args.server_name.clone(), folders)?;
    let items = match (&old, &new) {
        (Input::Snapshot(old), Input::Snapshot(new)) => surface::changes(old, new),
        _ => {
            let names_servers = old.has_several_servers() || new.has_several_servers();
            let has_snapshot = [&old, &new].iter().any(|it| matches!(it, Input::Snapshot(_)));
            ensure!(
                !(names_servers && has_snapshot),
                "a snapshot is of one server; choose it with --server"
            );
            traffic::changes(&old.side(names_servers), &new.side(names_servers))
        }
    };
    let title = format!("{} → {}", args.before.display(), args.after.display());
    let status =
        args.format.print(&Comparison { command: "diff", title, has_before: true, items })?;
    Ok(if args.check { status } else { ExitCode::SUCCESS })
}

impl Input {
    fn read(path: &Path, server: Option<String>, folders: &Folders) -> Result<Self> {
        if Snapshot::is_at(path) {
            return Ok(Self::Snapshot(Box::new(Snapshot::read(path)?)));
        }
        let name = path.display().to_string();
        let settings = if path.exists() {
            inputs::settings(&[path.into()], folders)
        } else {
            let session = Period { session: Some(name.clone()), ..Period::default() };
            session.settings(&[], folders).map_err(|error| {
                if error.is::<UnknownSession>() {
                    anyhow!("{name}: there is no such file, and no such agent session")
                } else {
                    error
                }
            })?
        };
        let display = Some(DisplayOptions::default());
        let mut feed = Feed::open(feed::Settings { server, display, ..settings })?;
        let report = Tally::of(&mut feed).report(None);
        if report.is_empty() {
            note_unknown_names(&feed);
        }
        ensure!(!report.is_empty(), "{name} is no snapshot, and holds no traffic to compare");
        Ok(Self::Traffic(Box::new(report)))
    }

    fn has_several_servers(&self) -> bool {
        let Self::Traffic(report) = self else { return false };
        BTreeSet::from_iter(report.tools.iter().map(|row| &row.server)).len() > 1
    }

    fn side(&self, names_servers: bool) -> Side<'_> {
        match self {
            Self::Snapshot(snapshot) => Side::of_snapshot(snapshot),
            Self::Traffic(report) => Side::of_report(report, names_servers),
        }
    }
}
