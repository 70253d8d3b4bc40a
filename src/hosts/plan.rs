//! Decides what `install` and `uninstall` do to each server of a config.

use std::path::Path;

use anyhow::{Result, ensure};

use super::document::Document;
use super::servers::{Kind, Launch, Server, Wrapping};
use super::wrapping::{Edit, apply, options_for};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Wrapped,
    Unwrapped,
}

pub struct Request<'a> {
    pub goal: Goal,
    /// What an entry is to run: our path, or our bare name.
    pub ours: &'a str,
    /// Empty for all.
    pub names: &'a [String],
}

pub struct Plan<'a> {
    pub steps: Vec<(Server<'a>, Step)>,
    /// `None` if nothing changes.
    pub text: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The command line before and after.
    Change(Vec<String>, Vec<String>),
    AlreadyDone,
    Remote,
    /// With the reason.
    Skip(&'static str),
}

impl Request<'_> {
    pub fn plan<'a>(&self, document: &'a Document) -> Result<Plan<'a>> {
        let (mut steps, mut edits, mut expected) = (Vec::new(), Vec::new(), Vec::new());
        for server in document.servers() {
            let is_chosen =
                self.names.is_empty() || self.names.iter().any(|it| it == server.name());
            let step = is_chosen.then(|| self.step(&server, &mut edits));
            expected.push(match &step {
                Some(Step::Change(_, after)) => after.clone(),
                _ => words_of(&server),
            });
            steps.extend(step.map(|step| (server, step)));
        }
        if edits.is_empty() {
            return Ok(Plan { steps, text: None });
        }
        // No edit reaches the disk until it has been read back as it was meant.
        let edited = Document::parse(apply(&document.text, edits), document.syntax).ok();
        let is_as_meant = |it: &Document| it.servers().iter().map(words_of).eq(expected);
        let text = edited.filter(is_as_meant).map(|edited| edited.text);
        ensure!(text.is_some(), "its layout is one that toolspan cannot edit safely");
        Ok(Plan { steps, text })
    }

    fn step(&self, server: &Server, edits: &mut Vec<Edit>) -> Step {
        let change = match (self.goal, server.kind()) {
            (Goal::Wrapped, Kind::Stdio(launch)) => self.wrap(server.name(), &launch),
            (Goal::Wrapped, Kind::Remote(_)) => Err(Step::Remote),
            (Goal::Wrapped, Kind::Other(reason)) => Err(Step::Skip(reason)),
            (Goal::Unwrapped, Kind::Stdio(launch)) => self.unwrap(&launch),
            (Goal::Unwrapped, _) => Err(Step::AlreadyDone),
        };
        change.map_or_else(
            |unchanged| unchanged,
            |(more, after)| {
                edits.extend(more);
                Step::Change(words_of(server), after)
            },
        )
    }

    fn wrap(&self, name: &str, launch: &Launch) -> Result<(Vec<Edit>, Vec<String>), Step> {
        let (program, ours) = (Path::new(launch.program()), [self.ours.to_owned()]);
        let has_moved = match launch.wrapping(self.ours) {
            Wrapping::None if name.trim().is_empty() => return Err(Step::Skip("it has no name")),
            Wrapping::None if launch.has_arguments_in_command() => {
                return Err(Step::Skip("its `command` holds arguments; move them to `args`"));
            }
            Wrapping::None => {
                let after = [&ours[..], &options_for(name), &launch.words].concat();
                return Ok((launch.wrap(self.ours, name), after));
            }
            // A bare name, or a path with a variable in it, is somebody's choice.
            Wrapping::Installed => program.has_root() && launch.program() != self.ours,
            Wrapping::ByHand => program.has_root() && !program.exists(),
            Wrapping::Indirect => false,
        };
        let after = [&ours[..], &launch.words[1..]].concat();
        has_moved.then(|| (vec![launch.run_instead(self.ours)], after)).ok_or(Step::AlreadyDone)
    }

    fn unwrap(&self, launch: &Launch) -> Result<(Vec<Edit>, Vec<String>), Step> {
        match launch.wrapping(self.ours) {
            Wrapping::None => Err(Step::AlreadyDone),
            Wrapping::Indirect => Err(Step::Skip("it runs toolspan through another program")),
            Wrapping::ByHand if self.names.is_empty() => {
                Err(Step::Skip("it was wrapped by hand; name it with --server to unwrap it"))
            }
            Wrapping::ByHand | Wrapping::Installed => {
                let after =
                    launch.before_server().map(|head| launch.words[head.len() + 1..].into());
                launch.unwrap().zip(after).ok_or(Step::AlreadyDone)
            }
        }
    }
}

fn words_of(server: &Server) -> Vec<String> {
    if let Kind::Stdio(launch) = server.kind() { launch.words } else { Vec::new() }
}
