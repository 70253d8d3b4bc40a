//! The command line. Flags, the environment and the config file become validated settings here,
//! once. Each subcommand has a module of its own.

mod agent;
mod api_proxy;
mod author;
mod calls;
mod choices;
mod collectors;
mod config_file;
mod demo;
mod doctor;
mod export;
mod folders;
mod format;
mod help;
mod host_configs;
mod http;
mod inputs;
mod install;
mod manuals;
mod masking;
mod model;
pub mod options;
mod output;
mod own_binary;
mod pem;
mod prices;
mod report;
pub mod server_name;
mod settings;
mod show;
mod sources;
mod span_variables;
mod tail;
mod trust;
mod ui;
pub mod variable_types;
mod variables;
mod wrap;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use log::warn;

use self::options::{Tracing, Wrapper};
use self::sources::{Environment, Sources};
use crate::client::Fault;
use crate::hosts::plan::Goal;
use crate::hosts::servers::DEMO_SERVER;
use crate::run::notices;

/// The exit status for a mistake in the flags or the config file. clap uses the same one.
const USAGE_ERROR: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  toolspan -- npx -y @scope/server                Trace a stdio server, exporting to localhost:4318
  toolspan --tee ~/mcp.jsonl -- uvx some-server   Also write every message to a file

The options for tracing can also be set as TOOLSPAN_OPTION_NAME in the environment, or as
option-name in config.toml. A flag overrides the environment, which overrides the file.";

/// Trace MCP servers with OpenTelemetry, without altering their traffic
#[derive(Parser)]
#[command(
    version,
    override_usage = "toolspan [OPTIONS] -- COMMAND [ARG]...\n       toolspan SUBCOMMAND [OPTIONS]",
    after_help = EXAMPLES,
    subcommand_help_heading = "Subcommands",
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    max_term_width = 100
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    wrapper: Wrapper,
}

#[derive(Subcommand)]
enum Command {
    /// Put toolspan in front of the servers in your hosts' MCP configs
    Install(install::Args),
    /// Take toolspan out of your hosts' MCP configs
    Uninstall(install::Args),
    /// Check the settings, the collector and the hosts' configs
    Doctor(Box<doctor::Args>),
    /// Trace a remote server, as a reverse proxy
    Http(Box<http::Args>),
    /// Start an agent, and trace its model calls and tool calls together
    Agent(Box<agent::Args>),
    /// Trace one model API, as a reverse proxy
    Model(Box<model::Args>),
    /// Trace a built-in agent, model and server, and show the result
    Demo(Box<Tracing>),
    /// Show each tool's calls, errors, latency and tokens, and any problems found
    Report(report::Args),
    /// Print each call as it happens
    Tail(tail::Args),
    /// Print the recorded calls that match, and exit
    Calls(calls::Args),
    /// Print one call or trace, with its bodies and logs
    Show(show::Args),
    /// Browse calls, traces and findings in a local web page
    Ui(ui::Args),
    /// Send recordings or tee logs to a collector
    Export(export::Args),
    /// Keep the list of model prices up to date
    #[command(subcommand)]
    Prices(prices::Command),
    /// Call one of a server's tools, or list them with their tokens
    Call(Box<author::call::Args>),
    /// Send recorded calls to a server again, and compare the answers
    Replay(Box<author::replay::Args>),
    /// Save what a server offers, or check it for breaking changes
    Snapshot(Box<author::snapshot::Args>),
    /// Compare two recordings, sessions or snapshots, tool by tool
    Diff(author::diff::Args),
    /// Print a completion script for a shell
    Completions(manuals::Completions),
    /// Print the manual page, or write one for each subcommand
    Man(manuals::Man),
    #[command(hide = true, name = DEMO_SERVER)]
    DemoServer,
}

/// Runs the `toolspan` command.
pub fn main() -> ExitCode {
    notices::install();
    let status = run().unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        for line in format!("{error:#}").lines() {
            warn!("{line}");
        }
        if error.is::<Fault>() { ExitCode::FAILURE } else { ExitCode::from(USAGE_ERROR) }
    });
    notices::flush();
    status
}

fn definition() -> clap::Command {
    help::grouped(help::with_examples(Cli::command()))
}

fn run() -> Result<ExitCode> {
    let (matches, sources) =
        Sources::parse(definition, std::env::args_os().collect(), Environment::inherited())?;
    let Cli { command, wrapper: Wrapper { server, tracing, api_calls, folders } } =
        Cli::from_arg_matches(&matches)?;
    match command {
        None => wrap::run(&server, tracing, api_calls, &folders, &sources),
        Some(Command::Demo(tracing)) => demo::run(*tracing, &folders, &sources),
        Some(Command::Http(args)) => {
            http::run(*args, http::UpstreamKind::McpServer, &folders, &sources)
        }
        Some(Command::Agent(args)) => agent::run(*args, &folders, &sources),
        Some(Command::Model(args)) => model::run(*args, &folders, &sources),
        Some(Command::Report(args)) => report::run(args, &folders, &sources),
        Some(Command::Tail(args)) => tail::run(args, &folders),
        Some(Command::Calls(args)) => calls::run(args, &folders),
        Some(Command::Show(args)) => show::run(args, &folders),
        Some(Command::Ui(args)) => ui::run(args, &folders, &sources),
        Some(Command::Export(args)) => export::run(&args, &folders, &sources),
        Some(Command::Prices(command)) => prices::run(command, &folders),
        Some(Command::Install(args)) => install::run(Goal::Wrapped, &args, &folders, &sources),
        Some(Command::Uninstall(args)) => install::run(Goal::Unwrapped, &args, &folders, &sources),
        Some(Command::Doctor(args)) => doctor::run(*args, &folders, &sources),
        Some(Command::Call(args)) => author::call::run(*args, &folders, &sources),
        Some(Command::Replay(args)) => author::replay::run(*args, &folders, &sources),
        Some(Command::Snapshot(args)) => author::snapshot::run(*args, &folders, &sources),
        Some(Command::Diff(args)) => author::diff::run(&args, &folders),
        Some(Command::Completions(args)) => args.run(Cli::command()),
        Some(Command::Man(args)) => args.run(help::with_examples(Cli::command())),
        Some(Command::DemoServer) => crate::demo::server::serve().map(|()| ExitCode::SUCCESS),
    }
}

#[test]
fn the_flags_are_well_defined() {
    definition().debug_assert();
}

#[test]
fn help_shows_required_arguments_as_required() {
    let arguments = ["toolspan", "http", "--help"].map(Into::into).into();
    let help = Sources::parse(Cli::command, arguments, Environment::default()).err().unwrap();
    assert!(help.to_string().contains("toolspan http [OPTIONS] --upstream <URL>"), "{help}");
}

#[test]
fn help_lists_every_subcommand_with_an_example_that_parses() {
    let help = definition().render_help().to_string();
    for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        assert!(help.contains(&format!("\n  {name} ")), "{name} in {help}");
        let start = format!("toolspan {name}");
        let own = definition().find_subcommand_mut(name).unwrap().render_help().to_string();
        for text in [&help, own.split_once("\nExample").unwrap().1] {
            let mut lines =
                text.lines().map(str::trim).filter(|it| it.starts_with(&start)).peekable();
            assert!(lines.peek().is_some(), "{start} in {text}");
            for example in lines {
                Cli::command().try_get_matches_from(shlex::split(example).unwrap()).unwrap();
            }
        }
    }
}
