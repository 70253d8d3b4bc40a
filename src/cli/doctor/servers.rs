//! Checks which servers are wrapped, whether their wrappers would start, and when each last ran.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use toolspan_core::record::header::{Header, Target};
use toolspan_core::text::printable;
use toolspan_core::url::port_of;
use toolspan_store::folder::Store;
use toolspan_store::replay::PastRecordings;

use super::checks::{Checks, Verdict};
use super::collector::Destinations;
use super::{binaries, recordings};
use crate::cli::host_configs::{HostConfig, HostSelection};
use crate::cli::options::Definition;
use crate::cli::own_binary::{OwnBinary, is_found};
use crate::cli::server_name::server_name;
use crate::cli::settings::wrapper_settings;
use crate::hosts::remote::Remote;
use crate::hosts::servers::{Launch, Server, ServerKind, Wrapping};

struct ServerChecker<'a> {
    definition: Definition,
    binary: OwnBinary,
    store: Option<Store>,
    destinations: &'a mut Destinations,
    /// The recordings of each state folder, so that a folder is read only once.
    past_recordings: BTreeMap<PathBuf, PastRecordings>,
    has_seen_traced: bool,
}

pub fn check(
    definition: Definition,
    configs: &[HostConfig],
    selection: &HostSelection,
    store: Option<Store>,
    destinations: &mut Destinations,
) -> Result<Checks> {
    let mut checks = Checks::default();
    let mut checker = ServerChecker {
        definition,
        binary: OwnBinary::find()?,
        store,
        destinations,
        past_recordings: BTreeMap::new(),
        has_seen_traced: false,
    };
    for config in configs {
        let mut servers = match &config.file {
            Ok(file) => file.document.servers(),
            Err(error) => {
                checks.add(Verdict::Problem, format!("{}: {error:#}", config.title()));
                continue;
            }
        };
        servers.retain(|server| selection.includes(server.name()));
        if !servers.is_empty() {
            checks.add(Verdict::Info, config.title());
        }
        for server in &servers {
            let result = checker.check(config, server);
            for (verdict, text) in [result].into_iter().chain(checker.check_binary(server)) {
                checks.add(verdict, format!("  {}: {text}", printable(&server.title())));
            }
        }
    }
    if !checker.has_seen_traced {
        checks.add(Verdict::Warning, "No server is wrapped. `toolspan install` wraps them.");
    }
    Ok(checks)
}

impl ServerChecker<'_> {
    fn check(&mut self, config: &HostConfig, server: &Server) -> (Verdict, String) {
        let launch = match server.kind() {
            ServerKind::Stdio(launch) => launch,
            ServerKind::Remote(url) => {
                let remote = Remote::new(server, url).ok();
                if let Some(checked) = remote.as_ref().and_then(|it| self.check_sidecar(it)) {
                    return checked;
                }
                let text = match remote.and_then(|remote| config.agent_command(&remote)) {
                    Some(command) => format!("remote; `{command}` traces it"),
                    None => "remote; `toolspan install` says how to trace it".into(),
                };
                return (Verdict::Info, text);
            }
            ServerKind::Other(reason) => {
                return (Verdict::Info, format!("not wrapped, because {reason}"));
            }
        };
        let wrapping = launch.wrapping(&self.binary.path);
        let program = launch.program();
        self.has_seen_traced |= wrapping != Wrapping::None;
        match wrapping {
            Wrapping::None => (Verdict::Info, "not wrapped".into()),
            Wrapping::Indirect => (Verdict::Info, "wrapped through another program".into()),
            Wrapping::Unfinished => (Verdict::Problem, Wrapping::UNFINISHED.into()),
            _ if server.is_disabled() => (Verdict::Info, "wrapped, and disabled".into()),
            _ if launch.program_is_gone() => (
                Verdict::Problem,
                format!("{program} no longer exists. `toolspan install` updates the path."),
            ),
            _ if !program.contains('$') && !is_found(program) => {
                (Verdict::Problem, format!("{program} is not on the PATH"))
            }
            Wrapping::Installed(prefix) | Wrapping::ByHand(prefix) => {
                self.check_wrapper(server, &launch, &prefix[1..])
            }
        }
    }

    fn check_binary(&self, server: &Server) -> Option<(Verdict, String)> {
        let ServerKind::Stdio(launch) = server.kind() else { return None };
        let wrapping = launch.wrapping(&self.binary.path);
        if launch.program_is_gone()
            || !matches!(wrapping, Wrapping::Installed(_) | Wrapping::ByHand(_))
        {
            return None;
        }
        Some((Verdict::Warning, binaries::warning(&launch, &self.binary)?))
    }

    /// Gives `None` unless a sidecar has listened at the entry's address.
    fn check_sidecar(&mut self, remote: &Remote) -> Option<(Verdict, String)> {
        let store = self.store.clone()?;
        let recording = self.past_recordings(&store).last_sidecar(&remote.origin)?.clone();
        let port = port_of(&remote.origin);
        self.has_seen_traced = true;
        Some(if recording.is_over() {
            let (_, last_ran) = recordings::describe(&recording);
            let text =
                format!("needs `toolspan http` on port {port}, which has stopped; it {last_ran}");
            (Verdict::Problem, text)
        } else {
            (Verdict::Ok, format!("traced through `toolspan http` on port {port}"))
        })
    }

    fn check_wrapper(
        &mut self,
        server: &Server,
        launch: &Launch,
        options: &[String],
    ) -> (Verdict, String) {
        let is_ours = |name: &str| name.starts_with("OTEL_") || name.starts_with("TOOLSPAN_");
        let variables = Vec::from_iter(launch.environment().filter(|(name, _)| is_ours(name)));
        let has_host_variable = |word: &String| word.contains("${") || word.starts_with('$');
        let names_path =
            |word: &String| word.starts_with("--config") || word.starts_with("--state-dir");
        if options.iter().chain(variables.iter().map(|(_, value)| value)).any(has_host_variable)
            || server.entry.node.get("cwd").is_some() && options.iter().any(names_path)
        {
            return (Verdict::Info, "wrapped, with settings that only the host can resolve".into());
        }
        let settings =
            match wrapper_settings(self.definition, &launch.words, variables.into_iter().collect())
            {
                Ok(settings) => settings,
                Err(error) => {
                    return (
                        Verdict::Problem,
                        format!("wrapped, but it cannot start: {}", cause(&error)),
                    );
                }
            };
        self.destinations.add(server.name(), &settings);
        let (Some(store), Target::Command(command)) = (&settings.store, &settings.header.target)
        else {
            return (Verdict::Ok, "wrapped; it keeps no recording".into());
        };
        // Different servers often share a name, so the command must match too.
        let recorded = settings.redactor.command(command);
        // A default name can depend on the folder that the host starts the server in.
        let has_default_name = settings.header.server == server_name(command);
        let is_this = |header: &Header| {
            let Target::Command(other) = &header.target else { return false };
            let has_name = header.server == settings.header.server;
            if *other == recorded {
                has_name || has_default_name
            } else {
                has_name && command.iter().any(has_host_variable)
            }
        };
        let (verdict, status) = match self.past_recordings(store).last(is_this) {
            Some(recording) => recordings::describe(recording),
            None if server.is_sandboxed() => {
                (Verdict::Warning, "no recording was found. Its sandbox may block toolspan.".into())
            }
            None => (
                Verdict::Warning,
                "no recording was found. Restart the host and call a tool.".into(),
            ),
        };
        (verdict, format!("wrapped; {status}"))
    }

    fn past_recordings(&mut self, store: &Store) -> &PastRecordings {
        self.past_recordings.entry(store.0.clone()).or_insert_with(|| PastRecordings::of(store))
    }
}

/// Says why a wrapper cannot start. clap's own message would quote the value, which may be a
/// secret.
fn cause(error: &anyhow::Error) -> String {
    let Some(usage) = error.downcast_ref::<clap::Error>() else { return format!("{error:#}") };
    let word = usage.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let option = word.split(['=', ' ']).next().filter(|option| option.starts_with('-'));
    match (usage.kind(), option) {
        (ErrorKind::UnknownArgument, Some(option)) => format!("{option} is not an option"),
        (_, Some(option)) => format!("the value of {option} is wrong"),
        (_, None) => "a word before its `--` is not an option".into(),
    }
}
