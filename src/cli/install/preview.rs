//! What `install` and `uninstall` show before they ask.
//!
//! The diff is of command lines, not of the file's lines: those beside a change hold keys, in
//! forms that no masking would be sure to catch.

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::cli::folders::abbreviate;
use crate::cli::host_configs::{Config, command_line, masked_command};
use crate::cli::print_styled;
use crate::hosts::plan::{Goal, Plan, Step};
use crate::hosts::remote::Remote;
use crate::hosts::servers::{Kind, Server};
use crate::net::{is_loopback, port_of};
use crate::redact::{MASK, Redactor};
use crate::text::printable;

const TITLE: Style = Style::new().bold();
const PLACE: Style = AnsiColor::Cyan.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const FIRST_PORT: u16 = 8787;
/// The defaults of `model` and `ui`.
const OUR_OTHER_PORTS: [u16; 2] = [8788, 8789];

pub struct Preview {
    goal: Goal,
    redactor: Redactor,
    lines: Vec<String>,
    /// Ports that entries use already, and those that were suggested.
    taken_ports: Vec<u16>,
}

impl Preview {
    pub fn new(goal: Goal, redactor: Redactor, configs: &[Config]) -> Self {
        let files = configs.iter().flat_map(|config| &config.file);
        let local_port = |server: Server| {
            let upstream = remote(&server)?.upstream;
            upstream.host().is_some_and(is_loopback).then(|| port_of(&upstream))
        };
        let in_use = files.flat_map(|file| file.document.servers()).filter_map(local_port);
        let taken_ports = in_use.chain(OUR_OTHER_PORTS).collect();
        Self { goal, redactor, lines: Vec::new(), taken_ports }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn print(&self) -> Result<()> {
        self.lines.iter().try_for_each(print_styled)
    }

    pub fn add(&mut self, config: &Config, plan: &Plan, ours: &str) {
        let lines = plan.steps.iter().flat_map(|(server, step)| self.describe(server, step, ours));
        let mut lines = Vec::from_iter(lines);
        if config.location.is_shared && self.goal == Goal::Wrapped && plan.text.is_some() {
            lines.push("  Everyone who uses this file will need toolspan on their PATH.".into());
        }
        self.add_section(config, lines);
    }

    /// For a project's config that was only come across.
    pub fn add_unnamed(&mut self, config: &Config, plan: &Plan) {
        let file = command_line(&[abbreviate(&config.location.path)]);
        let advice = match plan.text {
            Some(_) => Some(format!("  Left alone. To change it for everyone, add --file {file}")),
            None if plan.steps.is_empty() || self.goal == Goal::Unwrapped => None,
            None => Some("  It has nothing to wrap.".into()),
        };
        self.add_section(config, Vec::from_iter(advice));
    }

    fn add_section(&mut self, config: &Config, lines: Vec<String>) {
        if !lines.is_empty() {
            self.lines.push(format!("{TITLE}{}{TITLE:#}", printable(&config.title())));
            self.lines.extend(lines.into_iter().chain([String::new()]));
        }
    }

    fn describe(&mut self, server: &Server, step: &Step, ours: &str) -> Vec<String> {
        let name = printable(server.name());
        match step {
            Step::Change(before, after) => {
                let [before, after] = [before, after].map(|it| masked_command(it, &self.redactor));
                let mut lines = vec![
                    format!("{PLACE}@@ {name}, line {} @@{PLACE:#}", server.line()),
                    format!("{REMOVED}- {before}{REMOVED:#}"),
                    format!("{ADDED}+ {after}{ADDED:#}"),
                ];
                if server.is_sandboxed() && self.goal == Goal::Wrapped {
                    lines.push(
                        "  Its sandbox must allow the state folder and the collector.".into(),
                    );
                }
                lines
            }
            Step::AlreadyDone if self.goal == Goal::Unwrapped => Vec::new(),
            Step::AlreadyDone => vec![format!("  {name} is already wrapped.")],
            Step::Skip(reason) => vec![format!("  {name} is left alone: {reason}.")],
            Step::Remote => match remote(server) {
                Some(remote) => self.suggest(&name, &remote, ours),
                None => vec![format!(
                    "  {name} is left alone: `toolspan http` needs a literal http:// or https:// host."
                )],
            },
        }
    }

    fn suggest(&mut self, name: &str, remote: &Remote, ours: &str) -> Vec<String> {
        let is_free = |port: &u16| !self.taken_ports.contains(port);
        let port = (FIRST_PORT..=u16::MAX).find(is_free).unwrap_or(FIRST_PORT);
        self.taken_ports.push(port);
        let indented = |text: String| -> Vec<String> {
            text.lines().map(|line| format!("      {}", printable(line))).collect()
        };
        let mut lines =
            vec![format!("  {name} is remote, and left alone. To trace it, keep this running:")];
        lines.extend(indented(command_line(&remote.sidecar_command(port))));
        lines.push("    and use this entry:".into());
        lines.extend(indented(remote.through_sidecar(port, &self.redactor)));
        if remote.may_use_oauth() {
            lines.push("    Or, if it signs in by OAuth, use this entry alone:".into());
            lines.extend(indented(remote.through_bridge(ours, &self.redactor)));
        }
        if lines.iter().any(|line| line.contains(MASK)) {
            lines.push(format!("    For {MASK}, keep what the entry has now."));
        }
        lines
    }
}

fn remote<'a>(server: &'a Server<'a>) -> Option<Remote<'a>> {
    let Kind::Remote(url) = server.kind() else { return None };
    Remote::new(server, url)
}
