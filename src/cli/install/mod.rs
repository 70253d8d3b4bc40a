//! `toolspan install` and `toolspan uninstall` show a change to the hosts' configs, ask for
//! confirmation, and then write it.

mod preview;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use log::warn;
use toolspan_core::text::counted;

use self::preview::Preview;
use super::folders::abbreviate;
use super::host_configs::{HostConfig, HostSelection, redactor};
use super::options::Folders;
use super::output::print;
use super::own_binary::{LastingCopy, OwnBinary};
use super::settings::wrapper_settings;
use super::sources::{Environment, Sources, parse_bool};
use crate::hosts::file::HostFile;
use crate::hosts::plan::{Goal, Plan, Request, Step};
use crate::hosts::servers::OUR_NAME;
use crate::hosts::transient::lasting_copy;

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Show the change without making it
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    selection: HostSelection,
}

struct FileChange<'a> {
    config: &'a HostConfig,
    file: &'a HostFile,
    text: String,
    servers: u64,
}

pub fn run(goal: Goal, args: &Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    if goal == Goal::Wrapped {
        wrapper_settings(
            sources.definition,
            &[OUR_NAME, "--", "server"].map(String::from),
            Environment::default(),
        )
        .context("no wrapped server would start")?;
    }
    let configs = args.selection.read()?;
    let binary = OwnBinary::find()?;
    let copy = if goal == Goal::Wrapped { binary.needed_copy()? } else { None };
    let our_path = copy.as_ref().map_or(&binary.path, |copy| &copy.path);
    let mut preview = Preview::new(goal, redactor(sources), &configs, folders.store());
    let mut changes = Vec::new();
    let mut has_failed = false;
    for config in &configs {
        let ours = if config.location.is_shared { OUR_NAME } else { our_path };
        let request = Request { goal, ours, names: &args.selection.servers };
        let planned = config.file.as_ref().map_err(|error| format!("{error:#}")).and_then(|file| {
            Ok((file, request.plan(&file.document).map_err(|error| error.to_string())?))
        });
        // A project's shared config is changed only if the user names it with `--file`.
        let is_off_limits = config.location.is_shared && args.selection.files.is_empty();
        match planned {
            Ok((_, plan)) if is_off_limits => preview.add_off_limits(config, &plan, ours),
            Ok((file, plan)) => {
                preview.add(config, &plan, ours);
                changes.extend(FileChange::of(config, file, plan));
            }
            Err(reason) => {
                warn!("{}: {reason}. It was left alone.", abbreviate(&config.location.path));
                has_failed |= !is_off_limits;
            }
        }
    }
    let copy = copy.filter(|it| preview.relies_on(&it.path) && !binary.is_same_build(&it.path));
    if let Some(copy) = &copy {
        preview.add_copy(copy);
    }
    preview.print()?;
    let (verb, what) = summary(&changes, copy.as_ref());
    if preview.is_empty() && goal == Goal::Wrapped && !has_failed {
        if args.selection.files.is_empty() {
            warn!("found no MCP servers. Add one to a host, or name its config with --file.");
        } else {
            warn!("found nothing under mcpServers, servers, mcp_servers or context_servers");
        }
        has_failed = true;
    } else if changes.is_empty() && copy.is_none() {
        print(if has_failed { "Nothing was changed." } else { "Nothing to change." })?;
    } else if args.dry_run {
        print(format!("Would {} {what}.", verb.to_lowercase()))?;
    } else if args.yes || confirm(&format!("{verb} {what}?"))? {
        // The copy comes first, so that no entry names a file that is missing.
        if let Some(copy) = &copy {
            binary.copy_to(copy)?;
            print(format!("Copied toolspan to {}.", abbreviate(copy.path.as_ref())))?;
        }
        let written = write(&changes, folders)?;
        has_failed |= written < changes.len();
        if written > 0 || copy.is_some() {
            advise(goal)?;
        }
    } else {
        print("Nothing was changed.")?;
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl<'a> FileChange<'a> {
    fn of(config: &'a HostConfig, file: &'a HostFile, plan: Plan) -> Option<Self> {
        let changed = plan.steps.iter().filter(|(_, step)| matches!(step, Step::Change(..)));
        Some(Self { config, file, servers: changed.count() as u64, text: plan.text? })
    }
}

/// Returns the verb and the object of a sentence that says what will be done.
fn summary(changes: &[FileChange], copy: Option<&LastingCopy>) -> (&'static str, String) {
    let servers = changes.iter().map(|change| change.servers).sum();
    let entries =
        format!("{} in {}", counted(servers, "server"), counted(changes.len() as u64, "file"));
    match (copy, changes) {
        (None, _) => ("Change", entries),
        (Some(_), []) => ("Copy", OUR_NAME.into()),
        (Some(_), _) => ("Copy", format!("{OUR_NAME} and change {entries}")),
    }
}

fn confirm(question: &str) -> Result<bool> {
    let mut output = io::stdout();
    write!(output, "{question} [y/N] ").and_then(|()| output.flush())?;
    let Some(answer) = io::stdin().lines().next().transpose()? else {
        print("")?;
        bail!("there was no answer, so nothing was changed; in a script, pass --yes");
    };
    Ok(answer.trim().eq_ignore_ascii_case("y") || parse_bool(&answer) == Ok(true))
}

/// Writes the changes, and returns how many files were written.
fn write(changes: &[FileChange], folders: &Folders) -> Result<usize> {
    let store = folders.store().context("there is no home folder for backups; pass --state-dir")?;
    let mut written = 0;
    for FileChange { config, file, text, .. } in changes {
        let path = abbreviate(&config.location.path);
        match file.replace(text, &store.backups()) {
            Ok(backup) => {
                written += 1;
                print(format!("Changed {path}. Backup: {}", abbreviate(&backup)))?;
            }
            Err(error) => warn!("{path}: {error:#}. It was left alone."),
        }
    }
    Ok(written)
}

fn advise(goal: Goal) -> Result<()> {
    if goal == Goal::Wrapped {
        return print(
            "Restart the host and use a tool. `toolspan ui` shows the calls, and `toolspan doctor` checks the set-up.",
        );
    }
    // A config that was not read, such as one outside the usual places, may still name the copy.
    if let Some(copy) = lasting_copy().filter(|copy| copy.exists()) {
        let copy = abbreviate(&copy);
        print(format!("The copy of toolspan at {copy} stays. Delete it once no config names it."))?;
    }
    print("Restart the host for this to take effect.")
}
