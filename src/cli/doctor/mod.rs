//! `toolspan doctor`: why do I see nothing?
//!
//! A server that a host starts has neither this shell's variables nor this command's flags, so
//! each wrapped entry's settings are worked out as its own wrapper would.

mod collector;
mod servers;
mod settings;
mod state;

use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use self::collector::Destinations;
use super::host_configs::Choice;
use super::install::redactor;
use super::options::{Folders, Tracing};
use super::print_styled;
use super::sources::Sources;
use crate::recording::header::Target;
use crate::text::{counted, printable};

#[derive(clap::Args)]
#[command(mut_args = hide_tracing)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Fact,
    Fine,
    /// It may be why nothing shows, or may be meant.
    Warning,
    Problem,
}

/// A section's lines.
#[derive(Default)]
struct Checks(Vec<(Verdict, String)>);

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let (configs, redactor) = (args.choice.read()?, redactor(sources));
    let (is_offline, size_limit) = (args.tracing.no_otlp, args.tracing.retain_size);
    let target = Target::Command(Vec::new());
    let own = super::settings::settings(args.tracing, folders, sources, target, String::new());

    let mut destinations = Destinations::default();
    if let (Ok(own), None) = (&own, &sources.fault) {
        destinations.add("this shell", own);
    }
    let fault = sources.fault.as_ref().or(own.as_ref().err());
    let mut shown = Checks::default();
    shown.print("Settings", settings::in_force(sources, folders, fault, &redactor))?;
    shown.print("Only in this shell", settings::only_in_shell(sources))?;
    let servers = servers::check(&configs, &args.choice, &mut destinations, &redactor)?;
    shown.print("Servers", servers)?;
    shown.print("Collector", destinations.check(is_offline)?)?;
    shown.print("State folder", state::check(folders.store(), size_limit))?;

    let (problems, warnings) = (shown.count(Verdict::Problem), shown.count(Verdict::Warning));
    print_styled(format!("{}, {}.", counted(problems, "problem"), counted(warnings, "warning")))?;
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// It takes them all, so that it can show them, but only a few change what it does.
fn hide_tracing(option: clap::Arg) -> clap::Arg {
    match (option.get_id().as_str(), option.get_help_heading()) {
        ("no_otlp", _) => option.help("Send no test span"),
        ("exit_wait", _) | (_, Some("Spans" | "Content" | "Recording")) => option.hide(true),
        _ => option,
    }
}

impl Checks {
    /// Further lines of `text` are advice.
    fn add(&mut self, verdict: Verdict, text: impl Into<String>) {
        self.0.push((verdict, text.into()));
    }

    fn count(&self, wanted: Verdict) -> u64 {
        self.0.iter().filter(|(verdict, _)| *verdict == wanted).count() as u64
    }

    /// Prints a section, and keeps its checks.
    fn print(&mut self, title: &str, section: Self) -> Result<()> {
        const TITLE: Style = Style::new().bold();
        if section.0.is_empty() {
            return Ok(());
        }
        print_styled(format!("{TITLE}{title}{TITLE:#}"))?;
        for (verdict, text) in &section.0 {
            let (mark, style) = match verdict {
                Verdict::Fact => ("", Style::new()),
                Verdict::Fine => ("ok", AnsiColor::Green.on_default()),
                Verdict::Warning => ("warning", AnsiColor::Yellow.on_default()),
                Verdict::Problem => ("problem", AnsiColor::Red.on_default()),
            };
            let marks = std::iter::once(mark).chain(std::iter::repeat(""));
            for (mark, line) in marks.zip(text.lines()) {
                print_styled(format!("  {style}{mark:7}{style:#}  {}", printable(line)))?;
            }
        }
        self.0.extend(section.0);
        print_styled("")
    }
}
