//! The preview that `install` and `uninstall` show before they ask for confirmation.
//!
//! It compares command lines, and leaves out the servers' arguments, which never change. Those
//! arguments, and the lines around them, hold secrets in forms that masking might miss.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use toolspan_core::redact::{MASK, Redactor};
use toolspan_core::text::{is_among, printable};
use toolspan_store::folder::Store;
use toolspan_store::replay::PastRecordings;

use crate::cli::folders::abbreviate;
use crate::cli::host_configs::{HostConfig, command_line};
use crate::cli::output::print_styled;
use crate::cli::own_binary::{LastingCopy, is_found};
use crate::hosts::plan::{Change, Goal, Plan, Step};
use crate::hosts::remote::Remote;
use crate::hosts::servers::{OUR_NAME, Server, ServerKind};

const TITLE: Style = Style::new().bold();
const HUNK_HEADER: Style = AnsiColor::Cyan.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const FIRST_PORT: u16 = 8787;
/// The default ports of `toolspan model` and `toolspan ui`.
const OUR_OTHER_PORTS: [u16; 2] = [8788, 8789];

pub struct Preview {
    goal: Goal,
    redactor: Redactor,
    past_recordings: Option<PastRecordings>,
    lines: Vec<String>,
    /// The programs that the entries will run, including the entries that are only suggested.
    programs: HashSet<String>,
    /// The ports that entries or our other commands already use.
    taken_ports: HashSet<u16>,
    unsuggested_ports: RangeInclusive<u16>,
}

impl Preview {
    pub fn new(
        goal: Goal,
        redactor: Redactor,
        configs: &[HostConfig],
        store: Option<Store>,
    ) -> Self {
        let servers =
            configs.iter().flat_map(|config| &config.file).flat_map(|it| it.document.servers());
        let remotes = Vec::from_iter(servers.filter_map(|server| {
            let remote = remote(&server)?.ok()?;
            Some(remote.local_port())
        }));
        let past_recordings =
            if remotes.is_empty() { None } else { store.as_ref().map(PastRecordings::of) };
        let taken_ports = remotes.into_iter().flatten().chain(OUR_OTHER_PORTS).collect();
        Self {
            goal,
            redactor,
            past_recordings,
            lines: Vec::new(),
            programs: HashSet::new(),
            taken_ports,
            unsuggested_ports: FIRST_PORT..=u16::MAX,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn relies_on(&self, program: &str) -> bool {
        self.programs.contains(program)
    }

    pub fn print(&self) -> Result<()> {
        self.lines.iter().try_for_each(print_styled)
    }

    pub fn add(&mut self, config: &HostConfig, plan: &Plan, ours: &str) {
        let lines =
            plan.steps.iter().flat_map(|(server, step)| self.describe(config, server, step, ours));
        let mut lines = Vec::from_iter(lines);
        if config.location.is_shared && self.goal == Goal::Wrapped && plan.text.is_some() {
            lines.push("  Everyone who uses this file will need toolspan on their PATH.".into());
            if !is_found(OUR_NAME) {
                lines.push(
                    "  It is not on yours, so these servers will not start until you install it."
                        .into(),
                );
            }
        }
        self.add_section(config, lines);
    }

    /// Adds a project's shared config that the user did not name, and that is therefore not
    /// changed.
    pub fn add_off_limits(&mut self, config: &HostConfig, plan: &Plan, ours: &str) {
        let unchanged = plan.steps.iter().filter(|(_, step)| !matches!(step, Step::Change(_)));
        let mut lines =
            Vec::from_iter(unchanged.flat_map(|(it, step)| self.describe(config, it, step, ours)));
        if plan.text.is_some() {
            let file = command_line(&[abbreviate(&config.location.path)]);
            lines.push(format!("  To change this file for everyone, add --file {file}"));
        }
        self.add_section(config, lines);
    }

    pub fn add_copy(&mut self, copy: &LastingCopy) {
        let path = Path::new(&copy.path);
        let state = if path.exists() { "replaces the different one" } else { "will be made" };
        self.lines.extend([
            format!("This toolspan is in {}, so entries run a copy of it.", copy.reason),
            format!("The copy {state} at {}.", printable(&abbreviate(path))),
            String::new(),
        ]);
    }

    fn add_section(&mut self, config: &HostConfig, lines: Vec<String>) {
        if !lines.is_empty() {
            self.lines.push(format!("{TITLE}{}{TITLE:#}", printable(&config.title())));
            self.lines.extend(lines.into_iter().chain([String::new()]));
        }
    }

    fn describe(
        &mut self,
        config: &HostConfig,
        server: &Server,
        step: &Step,
        ours: &str,
    ) -> Vec<String> {
        let name = printable(&server.title());
        match step {
            Step::Change(Change { old_prefix, new_prefix, server: command, .. }) => {
                self.programs.extend(new_prefix.first().cloned());
                let [before, after] = [old_prefix, new_prefix].map(|it| self.outline(it, command));
                let mut lines = vec![
                    format!("{HUNK_HEADER}@@ {name}, line {} @@{HUNK_HEADER:#}", server.line()),
                    format!("{REMOVED}- {before}{REMOVED:#}"),
                    format!("{ADDED}+ {after}{ADDED:#}"),
                ];
                if !old_prefix.is_empty() && !new_prefix.is_empty() {
                    lines.push("  The entry points to a different copy of toolspan.".into());
                }
                if server.is_sandboxed() && self.goal == Goal::Wrapped {
                    lines.push(
                        "  Its sandbox must allow the state folder and the collector.".into(),
                    );
                }
                lines
            }
            Step::AlreadyDone if self.goal == Goal::Unwrapped => Vec::new(),
            Step::AlreadyDone => {
                if let ServerKind::Stdio(launch) = server.kind() {
                    self.programs.insert(launch.program().into());
                }
                vec![format!("  {name} is already wrapped.")]
            }
            Step::Skip(reason) => vec![format!("  {name} is left alone: {reason}.")],
            Step::Remote => match remote(server) {
                Some(Ok(remote)) if self.has_sidecar(&remote) => {
                    vec![format!("  {name} already goes through `toolspan http`.")]
                }
                Some(Ok(remote)) => {
                    self.suggest(&name, &remote, config.agent_command(&remote), ours)
                }
                Some(Err(reason)) => {
                    vec![format!(
                        "  {name} is remote, and `toolspan http` cannot trace it: {reason}."
                    )]
                }
                None => Vec::new(),
            },
        }
    }

    /// Formats the command line up to the server's program, with secrets masked.
    fn outline(&self, prefix: &[String], server: &[String]) -> String {
        const PRIVATE: &str = "--otlp-header --otel --redact";
        let mut words = self.redactor.command(&[prefix, &server[..1]].concat());
        for (index, option) in prefix.iter().enumerate() {
            match option.split_once('=') {
                Some((name, _)) if is_among(name, PRIVATE) => {
                    words[index] = format!("{name}={MASK}")
                }
                None if is_among(option, PRIVATE) => words[index + 1] = MASK.into(),
                _ => {}
            }
        }
        words.extend((server.len() > 1).then(|| "…".into()));
        command_line(&words)
    }

    fn has_sidecar(&self, remote: &Remote) -> bool {
        self.past_recordings
            .as_ref()
            .is_some_and(|past| past.last_sidecar(&remote.origin).is_some())
    }

    fn suggest(
        &mut self,
        name: &str,
        remote: &Remote,
        agent: Option<String>,
        ours: &str,
    ) -> Vec<String> {
        let is_free = |port: &u16| !self.taken_ports.contains(port);
        let port = self.unsuggested_ports.find(is_free).unwrap_or(FIRST_PORT);
        let indented = |text: String| -> Vec<String> {
            text.lines().map(|line| format!("      {}", printable(line))).collect()
        };
        let mut lines = match agent {
            Some(command) => vec![
                format!(
                    "  {name} is remote, and needs no edit. To trace it, start the host as `{command}`."
                ),
                "    If you cannot start the host yourself, keep this running:".into(),
            ],
            None => vec![format!(
                "  {name} is remote, so its entry stays. To trace it, keep this running:"
            )],
        };
        lines.extend(indented(command_line(&remote.sidecar_command(port))));
        lines.push("    and use this entry:".into());
        lines.extend(indented(remote.through_sidecar(port, &self.redactor)));
        if remote.may_use_oauth() {
            lines.push("    Or, if it signs in with OAuth, use this entry, which needs no `toolspan http`:".into());
            lines.extend(indented(remote.through_bridge(ours, &self.redactor)));
            self.programs.insert(ours.into());
        }
        let others = Vec::from_iter(remote.other_keys().map(printable));
        if !others.is_empty() {
            lines.push(format!("    Keep its other settings: {}.", others.join(", ")));
        }
        if lines.iter().any(|line| line.contains(MASK)) {
            lines.push(format!(
                "    Where this shows {MASK}, keep the value that the entry has now."
            ));
        }
        lines
    }
}

fn remote<'a>(server: &'a Server<'a>) -> Option<Result<Remote<'a>, String>> {
    let ServerKind::Remote(url) = server.kind() else { return None };
    Some(Remote::new(server, url))
}
