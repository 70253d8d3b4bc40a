//! Messages in, events out. The export crate's tests check the spans that events become.

mod attribution;
mod correlation;
mod findings;
mod multi_step;
mod schemas;

use serde_json::{Value, json};

use crate::event::{Event, OperationKind, Problem};
use crate::record::header::Header;
use crate::testing::*;

type Transcript = crate::testing::Transcript<Seen>;

struct Seen {
    events: Vec<Event>,
    problems: Vec<Problem>,
}

impl View for Seen {
    fn of(_: &Header, events: Vec<Event>) -> Self {
        let problem = |event: &Event| match event {
            Event::Finding(finding) => Some(finding.problem),
            _ => None,
        };
        Self { problems: events.iter().filter_map(problem).collect(), events }
    }
}

impl Seen {
    /// Each operation as "name #id: outcome < parent's name #id", in order of ending.
    fn outline(&self) -> Vec<String> {
        let line = |event: &Event| {
            let Event::Operation(operation) = event else { return None };
            let line = format!("{}: {}", label(event), operation.ending.outcome.name());
            let is_parent = |other: &&Event| {
                other
                    .position()
                    .is_some_and(|it| Some(it.own.span) == operation.opening.position.parent)
            };
            Some(match self.events.iter().find(is_parent) {
                Some(parent) => format!("{line} < {}", label(parent)),
                None => line,
            })
        };
        self.events.iter().filter_map(line).collect()
    }

    /// Each finding with the event that it is attached to, as "name: kind".
    fn findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for event in &self.events {
            for finding in event.findings() {
                lines.push(format!("{}: {}", name(event), finding.problem.kind().name()));
            }
        }
        lines
    }
}

fn name(event: &Event) -> String {
    match event {
        Event::Operation(operation) => {
            let request = operation.request();
            let verb =
                if operation.kind == OperationKind::Task { "task" } else { request.method() };
            request.tool.as_ref().map_or_else(|| verb.into(), |tool| format!("{verb} {tool}"))
        }
        Event::ServerFailed(_) => "server failed".into(),
        other => panic!("no name for {other:?}"),
    }
}

fn label(event: &Event) -> String {
    match event {
        Event::Operation(operation) if operation.kind == OperationKind::Request => {
            let id = operation.request().id.as_ref().expect("a request has an id").plain();
            format!("{} #{id}", name(event))
        }
        _ => name(event),
    }
}
