//! Measures toolspan beside a bare relay and nginx, and soaks it.
//!
//! `docs/reference/performance.md` has the method.

mod accounts;
mod agent;
mod footprint;
mod http;
mod overhead;
mod process;
mod reading;
mod script;
mod sink;
mod soak;
mod stdio;
mod subject;
mod tls_server;
mod tunnel;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use self::script::Script;

#[derive(Parser)]
struct Cli {
    /// The binary to measure
    #[arg(long, default_value = "target/dist/toolspan")]
    toolspan: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Rate and latency, beside the baselines
    Overhead {
        /// Only the cases whose names hold this
        #[arg(default_value = "")]
        filter: String,
        #[arg(long, default_value = "9")]
        rounds: NonZeroUsize,
        /// Of each side of a round
        #[arg(long, default_value = "2")]
        seconds: NonZeroU64,
    },
    /// The time from launch to the first reply
    Start {
        #[arg(long, default_value = "101")]
        rounds: NonZeroUsize,
    },
    /// What `toolspan agent`'s proxy adds to a host's start, a streamed event and a download
    Agent {
        #[arg(long, default_value = "9")]
        rounds: NonZeroUsize,
    },
    /// An idle wrapper's memory and wake-ups
    Idle {
        #[arg(long, default_value_t = 130)]
        seconds: u64,
    },
    /// How fast `report`, `calls`, `show` and `ui` read, and what an idle `ui` or `tail` costs
    Read {
        #[arg(long, default_value_t = 1_000_000)]
        calls: u64,
        #[arg(long, default_value = "10000")]
        recordings: NonZeroU64,
    },
    /// A flood of mixed calls, with checks on memory, the state folder and the count of spans
    Soak(soak::Options),
    #[command(hide = true)]
    Server { script: Script },
    #[command(hide = true)]
    Relay { script: Script },
}

fn main() -> Result<()> {
    let Cli { toolspan, command } = Cli::parse();
    // It is started in another folder.
    let binary =
        || toolspan.canonicalize().with_context(|| format!("cannot find {}", toolspan.display()));
    match command {
        Command::Overhead { filter, rounds, seconds } => {
            overhead::run(&binary()?, &filter, rounds.get(), Duration::from_secs(seconds.get()))
        }
        Command::Start { rounds } => footprint::start(&binary()?, rounds.get()),
        Command::Agent { rounds } => agent::run(&binary()?, rounds.get()),
        Command::Idle { seconds } => footprint::idle(&binary()?, Duration::from_secs(seconds)),
        Command::Read { calls, recordings } => reading::run(&binary()?, calls, recordings.get()),
        Command::Soak(options) => soak::run(&binary()?, &options),
        Command::Server { script } => stdio::serve(script),
        Command::Relay { script } => stdio::relay(script),
    }
}

fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}
