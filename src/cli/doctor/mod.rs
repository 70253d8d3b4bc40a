//! `toolspan doctor` looks for the reasons why a user sees no calls or spans.
//!
//! A server that a host starts has neither this shell's variables nor this command's flags. So the
//! settings of each wrapped entry are worked out as its own wrapper would work them out.

mod binaries;
mod checks;
mod collector;
mod recordings;
mod servers;
mod settings;
mod state;

use std::process::ExitCode;

use anyhow::Result;
use toolspan_core::record::header::Target;
use toolspan_core::text::counted;

use self::checks::Verdict;
use self::collector::Destinations;
use super::host_configs::{HostSelection, redactor};
use super::options::{Folders, Tracing};
use super::output::print_styled;
use super::sources::{Layer, Sources};

#[derive(clap::Args)]
#[command(mut_args = hide_tracing)]
pub struct Args {
    #[command(flatten)]
    selection: HostSelection,
    #[command(flatten)]
    tracing: Tracing,
}

pub fn run(mut args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let configs = args.selection.read()?;
    let size_limit = args.tracing.retain_size;
    // The `--no-otlp` flag only stops the test span. In the environment or the config file, it is
    // checked like any other setting.
    let is_offline = !sources.values(Layer::Flags, "no-otlp").is_empty();
    args.tracing.no_otlp &= !is_offline;
    let target = Target::Command(Vec::new());
    let own = super::settings::settings(args.tracing, folders, sources, target, String::new());

    let mut destinations = Destinations::default();
    if let (Ok(own), None) = (&own, &sources.mistake) {
        destinations.add("this shell", own);
    }
    let mistake = sources.mistake.as_ref().or(own.as_ref().err());
    let sections = [
        settings::in_force(sources, folders, mistake, &redactor(sources)).print("Settings")?,
        settings::only_in_shell(sources).print("Only in this shell")?,
        servers::check(
            sources.definition,
            &configs,
            &args.selection,
            folders.store(),
            &mut destinations,
        )?
        .print("Servers")?,
        destinations.check(is_offline)?.print("Collector")?,
        state::check(folders.store(), size_limit).print("State folder")?,
    ];
    let count =
        |wanted| sections.iter().flatten().filter(|verdict| **verdict == wanted).count() as u64;
    let problems = count(Verdict::Problem);
    let warnings = count(Verdict::Warning);
    print_styled(format!("{}, {}.", counted(problems, "problem"), counted(warnings, "warning")))?;
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `doctor` accepts every tracing option so that it can show its value. The help lists only those
/// that change what `doctor` does.
fn hide_tracing(option: clap::Arg) -> clap::Arg {
    match (option.get_id().as_str(), option.get_help_heading()) {
        ("no_otlp", _) => option.help("Send no test span"),
        ("exit_wait", _) | (_, Some("Spans" | "Content" | "Recording")) => option.hide(true),
        _ => option,
    }
}
