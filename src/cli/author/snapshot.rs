//! `toolspan snapshot` writes down what a server offers, or checks that against an earlier snapshot.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use log::warn;
use serde_json::Value;
use toolspan_core::text::{counted, printable};

use super::server::ServerArgs;
use crate::cli::folders::{is_stdout, parse_path};
use crate::cli::format::{Format, FormatArgs};
use crate::cli::options::Folders;
use crate::cli::output::print;
use crate::cli::sources::Sources;
use crate::compare::{Comparison, Item, surface};
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub struct Args {
    /// Write the snapshot to FILE [default: print it]
    #[arg(long, value_name = "FILE", value_parser = parse_path, conflicts_with = "check")]
    out: Option<PathBuf>,
    /// Compare the server with the snapshot in FILE, and exit with 1 on a breaking change
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    check: Option<PathBuf>,
    /// Exit with 1 if the tools' definitions have more tokens than this, in all
    #[arg(long, value_name = "N")]
    max_definition_tokens: Option<u64>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let is_plain = matches!(args.format.chosen(), Format::Text | Format::Json);
    ensure!(
        is_plain || args.check.is_some(),
        "--format goes with --check; a snapshot is always JSON"
    );
    let mut server = args.server.check("toolspan-snapshot", folders, sources)?;
    let earlier = args.check.as_deref().map(Snapshot::read).transpose()?;

    let redactor = server.settings.redactor.clone();
    let (first_order, snapshot) = server.session(|session| {
        let tools = session.tools()?;
        Ok((names(&tools), Snapshot::take(session, tools, &redactor)?))
    })?;
    let second_order = names(&server.session(|session| Ok(session.tools()?))?);
    let order = surface::stable_order(&first_order, &second_order);
    let budget = args.max_definition_tokens.map(|most| surface::within_budget(&snapshot, most));

    if let Some((earlier, path)) = earlier.zip(args.check) {
        let mut items = surface::changes(&earlier, &snapshot);
        items.extend([order].into_iter().chain(budget));
        let title = format!("{} → {}", path.display(), server.settings.header.server);
        return args.format.print(&Comparison {
            command: "snapshot",
            title,
            has_before: true,
            items,
        });
    }
    match args.out.filter(|path| !is_stdout(path)) {
        Some(path) => {
            snapshot.write(&path)?;
            print(format_args!("Wrote {}: {}.", path.display(), contents(&snapshot)))?;
        }
        None => print(snapshot.to_json())?,
    }
    for item in [&order].into_iter().chain(&budget) {
        for note in &item.notes {
            warn!("{}: {}", item.name, printable(&note.text));
        }
    }
    Ok(if budget.as_ref().is_some_and(Item::has_failed) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn names(tools: &[Value]) -> Vec<String> {
    tools.iter().filter_map(|tool| Some(tool["name"].as_str()?.into())).collect()
}

fn contents(snapshot: &Snapshot) -> String {
    format!(
        "{} with {} of definitions, {}, {} and {}",
        counted(snapshot.tools.len() as u64, "tool"),
        counted(snapshot.tool_tokens(), "token"),
        counted(snapshot.prompts.len() as u64, "prompt"),
        counted(snapshot.resources.len() as u64, "resource"),
        counted(snapshot.resource_templates.len() as u64, "resource template"),
    )
}
