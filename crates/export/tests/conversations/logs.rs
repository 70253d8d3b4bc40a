//! A server's logs, and the calls that they belong to.

use toolspan_core::event::Event;
use toolspan_core::observation::{Observation, Stream};
use toolspan_core::record::Exit;

use super::*;

type Talk = toolspan_core::testing::Transcript;

const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"s.py\", line 9, in a\n    1 / 0\nZeroDivisionError: division by zero";

fn talk() -> Talk {
    Talk::with(|setup| {
        setup.header.spans.capture_content = true;
        setup.header.spans.reads_stderr = true;
        setup.header.spans.exports_logs = true;
    })
}

fn log(talk: &mut Talk, text: &str) {
    talk.wait(SignedDuration::from_millis(1));
    talk.see(Observation::Bytes(Stream::Stderr, format!("{text}\n").into_bytes().into()));
}

fn failure(id: u64) -> Value {
    result(
        id,
        json!({"isError": true, "content": [{"type": "text", "text": "Error executing tool"}]}),
    )
}

/// The texts of each call's entries, in the order of the calls' ids.
fn logs_by_call(events: &[Event]) -> Vec<Vec<&str>> {
    let mut calls = Vec::from_iter(events.iter().filter_map(|event| match event {
        Event::Operation(call) => Some(call),
        _ => None,
    }));
    calls.sort_by_key(|call| call.opening.time);
    calls
        .iter()
        .map(|call| call.inside.logs.entries.iter().map(|log| &*log.text).collect())
        .collect()
}

#[test]
fn a_line_belongs_to_the_calls_in_flight_or_to_one_that_has_just_ended() {
    let mut talk = talk();
    log(&mut talk, "starting");
    talk.client(call(1, "a"));
    log(&mut talk, "in a");
    talk.server(notification(
        "message",
        json!({"level": "info", "logger": "db", "data": {"rows": 3}}),
    ));
    talk.server(text(1, "Done"));
    log(&mut talk, "just after a");
    talk.client(call(2, "b"));
    log(&mut talk, "in b");
    talk.client(call(3, "c"));
    log(&mut talk, "in both");
    talk.server(text(2, "Done")).server(text(3, "Done")).wait(SignedDuration::from_secs(1));
    log(&mut talk, "idle");
    let events = talk.finish();
    assert_eq!(
        logs_by_call(&events),
        [
            vec!["in a", r#"db: {"rows":3}"#, "just after a"],
            vec!["in b", "in both"],
            vec!["in both"]
        ]
    );
    let exported = talk.observer.take_logs();
    let without_call =
        exported.iter().filter(|entry| entry.call.is_none()).map(|entry| &entry.log.text);
    assert_eq!(Vec::from_iter(without_call), ["starting", "idle"]);
    assert_eq!(exported.iter().filter(|entry| entry.log.is_shared).count(), 2);
}

#[test]
fn a_traceback_stays_whole_when_the_reply_and_the_next_call_come_between_its_lines() {
    let mut talk = talk();
    let mut lines = TRACEBACK.lines();
    talk.client(call(1, "a"));
    log(&mut talk, lines.next().unwrap());
    talk.server(failure(1)).client(call(2, "b"));
    for line in lines.chain(["in b"]) {
        log(&mut talk, line);
    }
    talk.server(text(2, "Done"));
    assert_eq!(logs_by_call(&talk.finish()), [[TRACEBACK], ["in b"]]);
}

#[test]
fn a_failed_calls_span_and_finding_have_its_masked_error() {
    let mut talk = Transcript::with(|setup| {
        setup.header.spans.capture_content = true;
        setup.header.spans.reads_stderr = true;
        setup.segment_bytes = 0;
    });
    talk.client(call(1, "a")).flush().server(error(1, 401, "Unauthorized")).flush();
    let logged = format!("DB_PASSWORD=marzipan-77\n{TRACEBACK}\n");
    talk.see(Observation::Bytes(Stream::Stderr, logged.into_bytes().into())).flush();
    let seen = talk.finish();
    let logs = &seen.values("toolspan.logs")[0];
    assert!(logs.ends_with(TRACEBACK) && !logs.contains("marzipan"), "{logs}");
    assert!(
        format!("{:?}", seen.spans[0].events)
            .contains("the server logged: ZeroDivisionError: division by zero")
    );
    assert_eq!(Observed::of_recording(&talk.segments.concat()), seen);
}

#[test]
fn a_flood_keeps_the_last_entries_and_counts_the_others() {
    let mut talk = talk();
    talk.client(call(1, "a"));
    log(&mut talk, &("noise\n".repeat(1000) + "the end"));
    talk.server(text(1, "Done"));
    let Event::Operation(call) = &talk.finish()[0] else { panic!("no call") };
    let logs = &call.inside.logs;
    assert_eq!((logs.entries.len(), logs.dropped, &*logs.entries[199].text), (200, 801, "the end"));
}

#[test]
fn a_crash_quotes_the_errors_own_line_and_does_not_ask_for_content() {
    let mut talk = talk();
    log(
        &mut talk,
        "file:///s.mjs:1\nthrow new Error('no key');\n^\n\nError: no key\n    at file:///s.mjs:1:7\n\nNode.js v24.16.0",
    );
    let events = talk.exit(Exit { code: Some(1), ..Exit::default() });
    let Event::Finding(finding) = &events[0] else { panic!("no finding") };
    assert!(finding.evidence.ends_with("its stderr says: Error: no key"), "{}", finding.evidence);
    assert!(!finding.problem.advice().contains("--capture-content"));
}
