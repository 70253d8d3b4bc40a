//! The `--redact` option of the commands that write an HTML file.

use regex::Regex;
use toolspan_core::redact::{KnownSecrets, Redactor};

use super::sources::Sources;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Masking {
    /// In an HTML file, also mask what this regular expression matches; may be repeated
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    redact: Vec<Regex>,
}

impl Masking {
    pub fn redactor(&self, sources: &Sources) -> Redactor {
        let variables = sources.environment.0.clone().into_iter().collect();
        Redactor::new(self.redact.clone()).knowing(KnownSecrets::new(variables, Vec::new()))
    }
}
