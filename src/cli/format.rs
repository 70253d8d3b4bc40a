//! The choice of output format, for the commands that a CI job runs.

use std::process::ExitCode;

use anyhow::Result;

use super::output::print;
use crate::compare::{Comparison, render};

#[derive(clap::Args)]
pub struct FormatArgs {
    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Junit,
}

impl FormatArgs {
    pub fn chosen(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }

    /// Gives the exit status of a gate.
    pub fn print(&self, comparison: &Comparison) -> Result<ExitCode> {
        print(match self.chosen() {
            Format::Text => render::text(comparison),
            Format::Json => render::json(comparison),
            Format::Markdown => render::markdown(comparison),
            Format::Junit => render::junit(comparison),
        })?;
        Ok(if comparison.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
