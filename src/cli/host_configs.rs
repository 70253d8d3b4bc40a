//! Selects the host configs and servers that `install`, `uninstall` and `doctor` work on, and
//! formats them for display.

use std::env::home_dir;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use toolspan_core::redact::Redactor;
use toolspan_core::text::{near_names, printable};

use super::folders::{abbreviate, parse_path};
use super::sources::Sources;
use crate::hosts::agent::AgentHost;
use crate::hosts::file::HostFile;
use crate::hosts::locations::{Host, Location};
use crate::hosts::remote::Remote;

#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub struct HostSelection {
    /// Use only this host's configs; may be repeated
    #[arg(
        long = "host",
        value_name = "HOST",
        value_enum,
        value_delimiter = ',',
        ignore_case = true
    )]
    hosts: Vec<Host>,
    /// Use only the server with this name in the config; may be repeated
    #[arg(long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Use this config file instead of the hosts' usual ones; may be repeated
    #[arg(long = "file", value_name = "FILE", value_parser = parse_path, conflicts_with = "hosts")]
    pub files: Vec<PathBuf>,
}

pub struct HostConfig {
    pub location: Location,
    pub file: Result<HostFile>,
}

impl HostSelection {
    pub fn read(&self) -> Result<Vec<HostConfig>> {
        let home = home_dir();
        let locations = match (&self.files[..], &self.hosts[..]) {
            ([], []) => Location::find(Host::all(), home.as_deref(), Path::new("")),
            ([], hosts) => Location::find(hosts, home.as_deref(), Path::new("")),
            (files, _) => Location::of_each(files.iter().cloned(), home.as_deref()),
        };
        let read =
            |location: Location| HostConfig { file: HostFile::read(&location.path), location };
        let configs = Vec::from_iter(locations.into_iter().map(read));
        // A file that cannot be read may be the one that has the server.
        if configs.iter().all(|config| config.file.is_ok()) {
            self.check_names(&configs)?;
        }
        Ok(configs)
    }

    pub fn includes(&self, server: &str) -> bool {
        self.servers.is_empty() || self.servers.iter().any(|name| name == server)
    }

    fn check_names(&self, configs: &[HostConfig]) -> Result<()> {
        let files = configs.iter().flat_map(|config| &config.file);
        let known = Vec::from_iter(files.flat_map(|it| it.document.servers()).map(|it| it.name()));
        let Some(unknown) = self.servers.iter().find(|name| !known.contains(&name.as_str())) else {
            return Ok(());
        };
        match near_names(unknown, known.into_iter()).first() {
            Some(nearest) => bail!("no server is named `{unknown}`; did you mean `{nearest}`?"),
            None => bail!("no server is named `{unknown}`; `toolspan doctor` lists them"),
        }
    }
}

impl HostConfig {
    /// The `toolspan agent` command that traces `remote`, if one does.
    pub fn agent_command(&self, remote: &Remote) -> Option<String> {
        let host = AgentHost::of(self.location.host?)?;
        remote.is_proxied().then(|| format!("toolspan agent -- {}", host.program()))
    }

    pub fn title(&self) -> String {
        let path = abbreviate(&self.location.path);
        match (self.location.host.map(Host::title), self.location.is_shared) {
            (Some(host), true) => format!("{path} ({host}, shared with the project)"),
            (Some(host), false) => format!("{path} ({host})"),
            (None, _) => path,
        }
    }
}

/// Quotes and joins the words as they would be typed in a shell.
pub fn command_line(words: &[String]) -> String {
    let quote = |word: &String| {
        let word = printable(word);
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_./:@=+,[]…".contains(letter);
        if !word.is_empty() && word.chars().all(is_plain) {
            word
        } else {
            shlex::try_quote(&word).unwrap_or_default().into_owned()
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Returns a redactor that ignores `--no-redact`, since users paste these commands' output into bug
/// reports.
pub fn redactor(sources: &Sources) -> Redactor {
    let patterns = sources.in_force("redact").into_iter().flat_map(|(_, pattern)| pattern.parse());
    Redactor::new(patterns.collect())
}
