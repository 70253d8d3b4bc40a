//! The command line. Flags, the environment and the config file become validated settings here,
//! once. Each subcommand has a module of its own.

mod agent;
mod api_proxy;
mod choices;
mod collectors;
mod config_file;
mod demo;
mod doctor;
mod export;
mod folders;
mod host_configs;
mod http;
mod inputs;
mod install;
mod manuals;
mod model;
pub mod options;
mod output;
mod pem;
mod prices;
mod report;
pub mod server_name;
mod settings;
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
use crate::hosts::plan::Goal;
use crate::hosts::servers::DEMO_SERVER;
use crate::run::notices;

/// The exit status for a mistake in the flags or the config file. clap uses the same one.
const USAGE_ERROR: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  toolspan demo                                   See it work
  toolspan install                                Trace the servers in your hosts' configs
  toolspan doctor                                 Find out why no calls appear
  toolspan -- npx -y @scope/server                Trace a server, and export to localhost:4318
  toolspan --tee ~/mcp.jsonl -- uvx some-server   Also write every message to a file
  toolspan http --upstream https://host/mcp       Trace a remote server
  toolspan agent -- claude                        Trace an agent, with its tokens and cost
  toolspan report                                 Show calls, errors, latency and tokens by tool
  toolspan ui                                     Watch the calls live in a browser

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
    /// Browse calls, traces and findings in a local web page
    Ui(ui::Args),
    /// Send recordings or tee logs to a collector
    Export(export::Args),
    /// Keep the list of model prices up to date
    #[command(subcommand)]
    Prices(prices::Command),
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
        ExitCode::from(USAGE_ERROR)
    });
    notices::flush();
    status
}

fn run() -> Result<ExitCode> {
    let (matches, sources) =
        Sources::parse(Cli::command, std::env::args_os().collect(), Environment::inherited())?;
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
        Some(Command::Ui(args)) => ui::run(args, &folders),
        Some(Command::Export(args)) => export::run(&args, &folders, &sources),
        Some(Command::Prices(command)) => prices::run(command, &folders),
        Some(Command::Install(args)) => install::run(Goal::Wrapped, &args, &folders, &sources),
        Some(Command::Uninstall(args)) => install::run(Goal::Unwrapped, &args, &folders, &sources),
        Some(Command::Doctor(args)) => doctor::run(*args, &folders, &sources),
        Some(Command::Completions(args)) => args.run(Cli::command()),
        Some(Command::Man(args)) => args.run(Cli::command()),
        Some(Command::DemoServer) => crate::demo::server::serve().map(|()| ExitCode::SUCCESS),
    }
}

#[test]
fn the_flags_are_well_defined() {
    Cli::command().debug_assert();
}

#[test]
fn help_shows_required_arguments_as_required() {
    let arguments = ["toolspan", "http", "--help"].map(Into::into).into();
    let help = Sources::parse(Cli::command, arguments, Environment::default()).err().unwrap();
    assert!(help.to_string().contains("toolspan http [OPTIONS] --upstream <URL>"), "{help}");
}
