//! Plays transcripts into a tally, and checks the report's public JSON and its text.

mod agents;
mod figures;
mod sessions;
mod text;

use jiff::SignedDuration;
use serde_json::{Value, json};
use toolspan_core::event::Event;
use toolspan_core::ids::Key;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::testing::{self, Transcript, call, request, result};

use super::Tally;

fn tally_of(name: &str, events: &[Event]) -> Tally {
    let mut tally = Tally::default();
    add_all(&mut tally, name, events);
    tally
}

fn add_all(tally: &mut Tally, name: &str, events: &[Event]) {
    let header = header_of(name);
    for event in events {
        tally.add(&header, event);
    }
}

fn header_of(name: &str) -> Header {
    let began = jiff::Timestamp::constant(1_800_000_000, 0);
    Header::new(
        name.into(),
        Target::Command(Vec::new()),
        began,
        Key::ZERO.derive(&[name.as_bytes()]),
    )
}

fn json_of(tally: &Tally) -> Value {
    json!(tally.report(None))
}

/// Returns one field of every row.
fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// Returns a text of exactly `count` tokens.
fn words(count: usize) -> String {
    vec!["the"; count].join(" ")
}

/// A client's session with a stdio server, in which every request has the id 1.
#[derive(Default)]
struct Session(Transcript);

impl Session {
    fn list(&mut self, tools: &[(&str, &str)]) -> &mut Self {
        let tool =
            |(name, description): &(&str, &str)| json!({"name": name, "description": description});
        let tools: Value = tools.iter().map(tool).collect();
        self.0.client(request(1, "tools/list", json!({})));
        self.0.server(result(1, json!({"tools": tools})));
        self
    }

    fn call(&mut self, tool: &str, millis: i64, response: Value) -> &mut Self {
        // The response's line takes the last millisecond.
        self.0.client(call(1, tool)).wait(SignedDuration::from_millis(millis - 1)).server(response);
        self
    }

    fn succeed(&mut self, tool: &str, millis: i64, tokens: usize) -> &mut Self {
        self.call(tool, millis, testing::text(1, &words(tokens)))
    }

    fn fail(&mut self, tool: &str, millis: i64) -> &mut Self {
        self.call(tool, millis, result(1, json!({"content": [], "isError": true})))
    }

    fn tally(&mut self) -> Tally {
        tally_of("files", &self.0.finish())
    }
}
