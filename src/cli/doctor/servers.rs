//! Which servers are wrapped, whether their wrappers would start, and when each last ran.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::collector::Destinations;
use super::state::{LastRuns, last_runs};
use super::{Checks, Verdict};
use crate::cli::host_configs::{Choice, Config, our_path};
use crate::cli::settings::as_a_host_starts;
use crate::hosts::servers::{Kind, Launch, Server, Wrapping};
use crate::redact::Redactor;
use crate::text::printable;

struct Examiner<'a> {
    our_path: String,
    destinations: &'a mut Destinations,
    redactor: &'a Redactor,
    /// By state folder.
    last_runs: BTreeMap<PathBuf, LastRuns>,
    has_seen_wrapped: bool,
}

pub fn check(
    configs: &[Config],
    choice: &Choice,
    destinations: &mut Destinations,
    redactor: &Redactor,
) -> Result<Checks> {
    let mut checks = Checks::default();
    let (our_path, last_runs) = (our_path()?, BTreeMap::new());
    let mut examiner =
        Examiner { our_path, destinations, redactor, last_runs, has_seen_wrapped: false };
    for config in configs {
        let mut servers = match &config.file {
            Ok(file) => file.document.servers(),
            Err(error) => {
                checks.add(Verdict::Problem, format!("{}: {error:#}", config.title()));
                continue;
            }
        };
        servers.retain(|server| choice.includes(server.name()));
        if !servers.is_empty() {
            checks.add(Verdict::Fact, config.title());
        }
        for server in &servers {
            let (verdict, text) = examiner.examine(server);
            checks.add(verdict, format!("  {}: {text}", printable(server.name())));
        }
    }
    if !examiner.has_seen_wrapped {
        checks.add(Verdict::Warning, "No server is wrapped. `toolspan install` wraps them.");
    }
    Ok(checks)
}

impl Examiner<'_> {
    fn examine(&mut self, server: &Server) -> (Verdict, String) {
        let launch = match server.kind() {
            Kind::Stdio(launch) => launch,
            Kind::Remote(_) => return (Verdict::Fact, "remote; it takes `toolspan http`".into()),
            Kind::Other(reason) => return (Verdict::Fact, format!("not wrapped, as {reason}")),
        };
        let wrapping = launch.wrapping(&self.our_path);
        self.has_seen_wrapped |= wrapping != Wrapping::None;
        let program = Path::new(launch.program());
        match wrapping {
            Wrapping::None => (Verdict::Fact, "not wrapped".into()),
            Wrapping::Indirect => (Verdict::Fact, "wrapped through another program".into()),
            _ if program.has_root() && !program.exists() => {
                let text =
                    format!("{} is gone. `toolspan install` mends the path.", program.display());
                (Verdict::Problem, text)
            }
            _ if !launch.program().contains('$') && which::which(program).is_err() => {
                (Verdict::Problem, format!("{} is not on the PATH", program.display()))
            }
            _ => self.examine_wrapper(server, &launch),
        }
    }

    fn examine_wrapper(&mut self, server: &Server, launch: &Launch) -> (Verdict, String) {
        let head = launch.before_server().unwrap_or_default();
        let is_ours = |name: &str| name.starts_with("OTEL_") || name.starts_with("TOOLSPAN_");
        let variables = Vec::from_iter(launch.environment().filter(|(name, _)| is_ours(name)));
        let mut values = head.iter().skip(1).chain(variables.iter().map(|(_, value)| value));
        if values.any(|value| value.contains("${") || value.starts_with('$')) {
            return (Verdict::Fact, "wrapped, with settings that only the host can fill in".into());
        }
        let settings = match as_a_host_starts(&launch.words, variables.into_iter().collect()) {
            Ok(settings) => settings,
            Err(error) => {
                let error = format!("{error:#}");
                let cause = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
                let text = format!("wrapped, but it cannot start: {}", self.redactor.text(cause));
                return (Verdict::Problem, text);
            }
        };
        self.destinations.add(server.name(), &settings);
        let Some(store) = settings.store else {
            return (Verdict::Fine, "wrapped; it keeps no recording".into());
        };
        let last_runs = self.last_runs.entry(store.0.clone()).or_insert_with(|| last_runs(&store));
        let (verdict, last_run) = match last_runs.get(&settings.header.server) {
            Some(run) => super::state::describe(run),
            None if server.is_sandboxed() => {
                (Verdict::Warning, "no run is recorded. Its sandbox may block toolspan.".into())
            }
            None => (Verdict::Warning, "no run is recorded. Restart the host.".into()),
        };
        (verdict, format!("wrapped; {last_run}"))
    }
}
