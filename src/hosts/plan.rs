//! Decides what `install` and `uninstall` do to each server of a config.

use std::path::Path;

use super::document::Document;
use super::servers::{Launch, Server, ServerKind, Wrapping, options_for};
use super::wrapping::{Edit, apply};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Wrapped,
    Unwrapped,
}

pub struct Request<'a> {
    pub goal: Goal,
    /// The command that a wrapped entry runs: toolspan's path, or its bare name.
    pub ours: &'a str,
    /// The servers to change. An empty list means all of them.
    pub names: &'a [String],
}

pub struct Plan<'a> {
    pub steps: Vec<(Server<'a>, Step)>,
    /// The config's new text, or `None` if nothing changes.
    pub text: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Change(Change),
    AlreadyDone,
    Remote,
    /// The server is left alone, for the reason given.
    Skip(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct Change {
    /// The words before the server's own command. Only the prefix changes.
    pub old_prefix: Vec<String>,
    pub new_prefix: Vec<String>,
    pub server: Vec<String>,
    edits: Vec<Edit>,
}

#[derive(Debug, thiserror::Error)]
#[error("toolspan cannot safely edit a file with this layout")]
pub struct Uneditable;

impl Request<'_> {
    pub fn plan<'a>(&self, document: &'a Document) -> Result<Plan<'a>, Uneditable> {
        let mut steps = Vec::new();
        let mut edits = Vec::new();
        let mut intended = Vec::new();
        for server in document.servers() {
            let is_chosen =
                self.names.is_empty() || self.names.iter().any(|it| it == server.name());
            let mut step = is_chosen.then(|| self.step(&server));
            if let Some(Step::Change(change)) = &mut step {
                edits.append(&mut change.edits);
                intended.push([&change.new_prefix[..], &change.server].concat());
            } else {
                intended.push(words_of(&server));
            }
            steps.extend(step.map(|step| (server, step)));
        }
        if edits.is_empty() {
            return Ok(Plan { steps, text: None });
        }
        // The edited text is accepted only if parsing it gives the commands that were intended.
        match Document::parse(apply(&document.text, edits), document.syntax) {
            Ok(edited) if edited.servers().iter().map(words_of).eq(intended) => {
                Ok(Plan { steps, text: Some(edited.text) })
            }
            _ => Err(Uneditable),
        }
    }

    fn step(&self, server: &Server) -> Step {
        match (self.goal, server.kind()) {
            (Goal::Wrapped, ServerKind::Stdio(launch)) => self.install(&launch),
            (Goal::Wrapped, ServerKind::Remote(_)) => Step::Remote,
            (Goal::Wrapped, ServerKind::Other(reason)) => Step::Skip(reason),
            (Goal::Unwrapped, ServerKind::Stdio(launch)) => self.uninstall(&launch),
            (Goal::Unwrapped, _) => Step::AlreadyDone,
        }
    }

    fn install(&self, launch: &Launch) -> Step {
        let ours = vec![self.ours.to_owned()];
        let update_path = |prefix: &[String]| {
            let new_prefix = [&ours, &prefix[1..]].concat();
            change(launch, prefix, new_prefix, vec![launch.run_instead(self.ours)])
        };
        // A bare name, or a path that starts with a variable, is the user's choice and is kept.
        let is_another_copy =
            Path::new(launch.program()).has_root() && launch.program() != self.ours;
        let is_unreliable = || launch.program_is_gone() || launch.transient_folder().is_some();
        match launch.wrapping(self.ours) {
            Wrapping::None if launch.name.trim().is_empty() => Step::Skip("it has no name"),
            Wrapping::None if launch.has_arguments_in_command() => {
                Step::Skip("its `command` contains spaces; move any arguments to `args`")
            }
            Wrapping::None => change(
                launch,
                &[],
                [ours, options_for(launch.name)].concat(),
                launch.wrap(self.ours),
            ),
            Wrapping::Installed(prefix) if is_another_copy => update_path(prefix),
            Wrapping::ByHand(prefix) if is_unreliable() => update_path(prefix),
            Wrapping::Unfinished => Step::Skip(Wrapping::UNFINISHED),
            _ => Step::AlreadyDone,
        }
    }

    fn uninstall(&self, launch: &Launch) -> Step {
        match launch.wrapping(self.ours) {
            Wrapping::None => Step::AlreadyDone,
            Wrapping::Unfinished => Step::Skip(Wrapping::UNFINISHED),
            Wrapping::Indirect => Step::Skip("it runs toolspan through another program"),
            Wrapping::ByHand(_) if self.names.is_empty() => {
                Step::Skip("it was wrapped by hand, or renamed; name it with --server to unwrap it")
            }
            Wrapping::ByHand(prefix) | Wrapping::Installed(prefix) => {
                change(launch, prefix, Vec::new(), launch.strip(prefix.len()).unwrap_or_default())
            }
        }
    }
}

fn change(launch: &Launch, old: &[String], new_prefix: Vec<String>, edits: Vec<Edit>) -> Step {
    let server = launch.words[old.len()..].into();
    Step::Change(Change { old_prefix: old.into(), new_prefix, server, edits })
}

fn words_of(server: &Server) -> Vec<String> {
    if let ServerKind::Stdio(launch) = server.kind() { launch.words } else { Vec::new() }
}
