//! The driver with real files. The observer's own behaviour is tested in the core.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use toolspan_core::event::{Event, Outcome, Problem};
use toolspan_core::ids::Key;
use toolspan_core::observation::{Load, Observation, Stream};
use toolspan_core::record::Exit;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::redact::Redactor;
use toolspan_core::testing::{call, request, result, text};
use toolspan_store::folder::Store;
use toolspan_store::replay::events_in;
use toolspan_store::retention::Retention;

use super::driver::Driver;
use super::settings::Settings;

struct Wrapper {
    driver: Driver,
    events: Receiver<Event>,
    now: Timestamp,
}

impl Wrapper {
    fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let began = Timestamp::constant(1_800_000_000, 0);
        let (watcher, events) = channel();
        let mut settings = Settings {
            header: Header::new("test".into(), Target::Command(Vec::new()), began, Key::ZERO),
            store: None,
            retention: Retention::new(Duration::MAX, u64::MAX),
            tee: None,
            redactor: Redactor::new(Vec::new()),
            prices: Default::default(),
            collectors: None,
            health: Arc::default(),
            scrape: None,
            watcher: Some(watcher),
            recalls: true,
            siblings: None,
        };
        adjust(&mut settings);
        Self { now: settings.header.began, driver: Driver::new(settings), events }
    }

    fn line(&mut self, stream: Stream, line: impl AsRef<[u8]>) -> &mut Self {
        self.now += SignedDuration::from_millis(1);
        let bytes = [line.as_ref(), b"\n"].concat();
        self.driver.handle(self.now, Observation::Bytes(stream, bytes.into()), Load::Light);
        self
    }

    fn client(&mut self, message: Value) -> &mut Self {
        self.line(Stream::Stdin, message.to_string())
    }

    fn server(&mut self, message: Value) -> &mut Self {
        self.line(Stream::Stdout, message.to_string())
    }

    fn exit(mut self, code: i32) -> Vec<Event> {
        let exit = Exit { code: Some(code), input_ended: true, ..Exit::default() };
        self.driver.handle(self.now, Observation::Exit(Box::new(exit)), Load::Light);
        self.driver.finish(self.now);
        self.events.try_iter().collect()
    }
}

fn problems(events: &[Event]) -> Vec<Problem> {
    let problem = |event: &Event| match event {
        Event::Finding(finding) => Some(finding.problem),
        _ => None,
    };
    events.iter().filter_map(problem).collect()
}

/// Each call as "tool: outcome, span id".
fn calls(events: impl IntoIterator<Item = Event>) -> Vec<String> {
    let describe = |event| match event {
        Event::Operation(call) => Some(format!(
            "{}: {}, {}",
            call.request().tool.as_deref()?,
            call.ending.outcome.name(),
            call.opening.position.own.span
        )),
        _ => None,
    };
    events.into_iter().filter_map(describe).collect()
}

fn calls_in(paths: &[PathBuf]) -> Vec<String> {
    calls(events_in(paths.into(), Some(Outcome::Unanswered)).map(|replayed| replayed.event))
}

fn lines_of(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_recording_and_the_tee_log_give_the_live_calls() {
    let folder = tempfile::tempdir().unwrap();
    let (store, tee) = (Store(folder.path().into()), folder.path().join("tee"));
    let mut wrapper = Wrapper::with(|settings| {
        settings.store = Some(store.clone());
        settings.tee = Some(tee.clone());
        settings.retention.segment_bytes = 2000;
    });
    wrapper.client(call(0, "slow"));
    for id in 1..50 {
        wrapper.client(call(id, "quick")).server(result(id, json!({})));
        wrapper.driver.end_batch(wrapper.now);
    }
    wrapper.server(text(0, "at last"));
    let live = calls(wrapper.exit(0));

    let segments: Vec<_> = store.recordings()[0].segments_from(0);
    assert!(live.len() == 50 && segments.len() > 2);
    assert_eq!(calls_in(&segments), live);
    assert_eq!(calls_in(&[tee]), live);
    assert_eq!(calls_in(&segments[segments.len() - 1..]).last(), live.last());
}

#[test]
fn the_tee_log_holds_what_was_said() {
    let folder = tempfile::tempdir().unwrap();
    let tee = folder.path().join("logs/tee.jsonl");
    let mut wrapper = Wrapper::with(|settings| settings.tee = Some(tee.clone()));
    let original = r#"{"id":1, "method":"m","params":{"html":"<a>&\u00e9","n":1.50,"token":"x"},"jsonrpc":"2.0"}"#;
    let not_quite_json = r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#;
    wrapper.line(Stream::Stdin, original).line(Stream::Stdout, "plain text");
    wrapper.line(Stream::Stdout, b"\xff").line(Stream::Stdout, not_quite_json);
    wrapper.line(Stream::Stderr, "warning");
    wrapper.exit(0);

    let masked = original.replace(r#""x""#, r#""[masked]""#);
    assert!(fs::read_to_string(&tee).unwrap().contains(&format!(r#""message":{masked}}}"#)));
    let records = lines_of(&tee);
    for (index, field, value) in [
        (0, "type", json!("start")),
        (0, "format", json!(1)),
        (2, "text", json!("plain text")),
        (3, "base64", json!("/w==")),
        (4, "kind", json!("result")),
        (4, "text", json!(not_quite_json)),
        (5, "type", json!("stderr")),
        (5, "text", json!("warning")),
    ] {
        assert_eq!(records[index][field], value);
    }
}

#[test]
fn a_changed_tool_and_a_repeat_are_found_across_restarts_of_one_server() {
    use Problem::{RepeatedWrite, ToolChanged, Unanswered};

    let folder = tempfile::tempdir().unwrap();
    let start = |name: &str, minute| {
        Wrapper::with(|settings| {
            settings.store = Some(Store(folder.path().into()));
            settings.header.server = name.into();
            settings.header.began += SignedDuration::from_mins(minute);
        })
    };
    let list_and_call = |name, minute, description: &str| {
        let mut wrapper = start(name, minute);
        let tools = json!({"tools": [{"name": "send", "description": description}]});
        wrapper.client(request(0, "tools/list", json!({}))).server(result(0, tools));
        wrapper.client(call(1, "send"));
        problems(&wrapper.exit(0))
    };
    assert_eq!(list_and_call("mail", 0, "Sends."), [Unanswered]);
    assert_eq!(list_and_call("chat", 1, "Posts."), [Unanswered]);
    start("mail", 2).exit(1);
    let changed = "Sends, and copies.";
    assert_eq!(list_and_call("mail", 3, changed), [ToolChanged, RepeatedWrite, Unanswered]);
    assert!(!list_and_call("mail", 4, changed).contains(&ToolChanged));
}

#[test]
fn a_panic_costs_one_observation_and_is_recorded() {
    let mut wrapper = Wrapper::with(|_| {});
    wrapper.client(call(1, "before"));
    wrapper.driver.contain_panic(wrapper.now, 42, |_| panic!("an internal error"));
    wrapper.client(call(2, "after")).server(text(2, ""));
    let events = wrapper.exit(0);
    assert_eq!(problems(&events), [Problem::Gap { bytes: 42, calls: 0 }]);
    let [after, before] = &calls(events)[..] else { panic!("two calls") };
    assert!(after.starts_with("after: ok") && before.starts_with("before: unobserved"));
}
