//! Reads recordings and tee logs through a feed, also while they grow.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::{Event, Outcome};
use toolspan_core::ids::RecordingId;
use toolspan_core::testing::{Transcript, call, text};

use super::{Feed, Needs, Settings};
use crate::folder::{Recording, Store};

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn store(&self) -> Store {
        Store(self.0.path().join("state"))
    }

    /// Writes a recording with one segment. Its process counts as running while the lock is held.
    fn record(&self, id: u8, transcript: &mut Transcript) -> (Recording, File) {
        let id = RecordingId([id; 8]);
        let (recording, lock) = self.store().create_recording(id, transcript.now).unwrap();
        let lines = new_lines(transcript)
            .replace(&format!("\"{}\"", RecordingId::ZERO), &format!("\"{id}\""));
        recording.create_segment(0).unwrap().write_all(lines.as_bytes()).unwrap();
        (recording, lock)
    }

    fn log(&self, name: &str, lines: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, lines).unwrap();
        path
    }

    fn settings(&self, paths: &[&Path]) -> Settings {
        Settings {
            caller: Default::default(),
            paths: paths.iter().map(PathBuf::from).collect(),
            store: Some(self.store()),
            since: None,
            until: None,
            session: None,
            server: None,
            display: None,
            needs: Needs::Everything,
            prices: None,
            follows: false,
            progress: ProgressBar::hidden(),
        }
    }

    fn read(&self, paths: &[&Path]) -> Feed {
        Feed::open(self.settings(paths)).unwrap()
    }

    fn follow(&self, paths: &[&Path]) -> Feed {
        Feed::open(Settings { follows: true, ..self.settings(paths) }).unwrap()
    }
}

/// Starts the transcript of a process that began this many minutes ago, with one answered call a tool.
fn began(minutes_ago: i64, tools: &[&str]) -> Transcript {
    let mut transcript = Transcript::with(|setup| {
        setup.header.began = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
    });
    for tool in tools {
        answered(&mut transcript, tool);
    }
    transcript
}

fn answered<'a>(transcript: &'a mut Transcript, tool: &str) -> &'a mut Transcript {
    transcript.client(call(tool, tool)).server(text(tool, "Done"))
}

/// Takes the lines that the transcript has added to its last segment.
fn new_lines(transcript: &mut Transcript) -> String {
    std::mem::take(transcript.flush().segments.last_mut().unwrap())
}

fn append(path: &Path, text: &str) {
    File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn describe(event: &Event) -> Option<String> {
    let Event::Operation(operation) = event else { return None };
    Some(format!("{}: {}", operation.request().tool.as_ref()?, operation.ending.outcome.name()))
}

/// Describes each tool call as "tool: outcome".
fn calls(events: impl Iterator<Item = Replayed>) -> Vec<String> {
    events.filter_map(|replayed| describe(&replayed.event)).collect()
}

fn new_calls(feed: &mut Feed) -> Vec<String> {
    feed.refresh();
    calls(feed)
}

#[test]
fn an_open_call_is_pending_until_its_process_ends() {
    for (is_cut, ending) in [(false, "open: unanswered"), (true, "open: unobserved")] {
        let home = Home::new();
        let (recording, lock) = home.record(0, began(1, &["a"]).client(call(1, "open")));
        let mut feed = home.follow(&[]);
        assert_eq!(calls(&mut feed), ["a: ok"]);
        assert_eq!(calls(feed.pending()).len(), 1);
        recording.set_cut(is_cut);
        drop(lock);
        assert_eq!(new_calls(&mut feed), [ending]);
        assert_eq!(feed.pending().count(), 0);
    }
}

#[test]
fn the_last_lines_of_an_ended_process_are_read_before_its_calls_are_ended() {
    let (home, mut transcript) = (Home::new(), began(1, &[]));
    let (recording, lock) = home.record(0, transcript.client(call(1, "late")));
    let mut feed = home.follow(&[]);
    assert!(calls(&mut feed).is_empty());
    append(&recording.segments()[0].path, &new_lines(transcript.server(text(1, "Done"))));
    drop(lock);
    assert_eq!(new_calls(&mut feed), ["late: ok"]);
}

#[test]
fn a_refresh_finds_new_segments_and_new_recordings() {
    let (home, mut transcript) = (Home::new(), began(2, &["a"]));
    let (recording, _lock) = home.record(0, &mut transcript);
    let mut feed = home.follow(&[]);
    assert_eq!(calls(&mut feed), ["a: ok"]);
    let lines = new_lines(answered(&mut transcript, "b"));
    recording.create_segment(2).unwrap().write_all(lines.as_bytes()).unwrap();
    home.record(1, &mut began(1, &["c"]));
    assert_eq!(new_calls(&mut feed), ["b: ok", "c: ok"]);
    assert!(new_calls(&mut feed).is_empty());
}

#[test]
fn a_recording_is_read_once_it_has_its_first_segment() {
    let (home, mut transcript) = (Home::new(), began(1, &["a"]));
    let (recording, _lock) =
        home.store().create_recording(RecordingId::ZERO, transcript.now).unwrap();
    let mut feed = home.follow(&[]);
    assert!(new_calls(&mut feed).is_empty());
    recording.create_segment(0).unwrap().write_all(new_lines(&mut transcript).as_bytes()).unwrap();
    assert_eq!(new_calls(&mut feed), ["a: ok"]);
}

#[test]
fn the_newest_segments_can_be_read_first() {
    let home = Home::new();
    let (newer, _) = home.record(0, &mut began(2, &["written last"]));
    let (older, _) = home.record(1, &mut began(1, &["written first"]));
    let segment = File::options().append(true).open(&older.segments()[0].path).unwrap();
    segment.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    assert!(home.read(&[]).newest().is_none());
    append(&newer.segments()[0].path, &" ".repeat(4 << 20));
    let feed = home.read(&[]);
    assert_eq!(calls(feed.newest().unwrap()), ["written last: ok"]);
    assert_eq!(calls(feed).len(), 2);
}

#[test]
fn a_half_written_line_waits_for_its_end() {
    let (home, lines) = (Home::new(), new_lines(&mut began(1, &["a"])));
    let (start, end) = lines.split_at(lines.len() - 20);
    let log = home.log("tee", start);
    let mut feed = home.follow(&[&log]);
    assert!(calls(&mut feed).is_empty());
    append(&log, end);
    assert_eq!(new_calls(&mut feed), ["a: ok"]);
}

#[test]
fn a_log_that_was_emptied_is_read_from_its_start() {
    let (home, mut transcript) = (Home::new(), began(1, &["a", "b"]));
    let log = home.log("tee", &new_lines(&mut transcript));
    let mut feed = home.follow(&[&log]);
    assert_eq!(calls(&mut feed).len(), 2);
    home.log("tee", &new_lines(answered(&mut transcript, "c")));
    assert_eq!(new_calls(&mut feed), ["c: ok"]);
}

#[test]
fn a_followed_log_ends_open_calls_only_after_an_hour_of_silence() {
    let home = Home::new();
    let log = |minutes| home.log("tee", &new_lines(began(minutes, &[]).client(call(1, "open"))));
    assert!(calls(home.follow(&[&log(55)])).is_empty());
    assert_eq!(calls(home.follow(&[&log(61)])), ["open: unanswered"]);
    assert_eq!(calls(home.read(&[&log(1)])), ["open: unanswered"]);
}

#[test]
fn files_are_read_in_the_order_of_their_first_records() {
    let (home, mut transcript) = (Home::new(), began(1, &["a"]));
    let rotated = home.log("tee.1", &new_lines(&mut transcript));
    let current = home.log("tee", &new_lines(answered(&mut transcript, "b")));
    assert_eq!(calls(home.read(&[&current, &rotated])), ["a: ok", "b: ok"]);
}

#[test]
fn one_recordings_files_are_read_in_order_even_if_their_times_are_not() {
    let (home, mut transcript) = (Home::new(), began(1, &["a"]));
    let first = home.log("first", &new_lines(&mut transcript));
    transcript.now -= SignedDuration::from_mins(5);
    let second = home.log("second", &new_lines(answered(&mut transcript, "b")));
    assert_eq!(calls(home.read(&[&second, &first])), ["a: ok", "b: ok"]);
}

#[test]
fn a_recording_and_its_tee_log_give_each_call_once() {
    let home = Home::new();
    let (recording, _) = home.record(0, &mut began(1, &["a"]));
    let log = home.log("tee", &fs::read_to_string(&recording.segments()[0].path).unwrap());
    assert_eq!(calls(home.read(&[&recording.0, &log])), ["a: ok"]);
}

#[test]
fn damaged_lines_do_not_hide_the_rest() {
    let (home, mut transcript) = (Home::new(), began(1, &["a"]));
    let log = home.log("tee", &new_lines(&mut transcript));
    append(&log, "{\"time\":\"20\nnot a record\n");
    append(&log, &new_lines(answered(&mut transcript, "b")));
    assert_eq!(calls(home.read(&[&log])), ["a: ok", "b: ok"]);
}

#[test]
fn since_leaves_out_old_events_but_not_the_open_calls_of_a_running_process() {
    let home = Home::new();
    let (idle, _lock) = home.record(0, began(120, &["idle"]).client(call(1, "open")));
    let segment = File::options().append(true).open(&idle.segments()[0].path).unwrap();
    segment.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    home.record(1, answered(began(90, &["old"]).wait(SignedDuration::from_mins(80)), "new"));
    let since = Some(Timestamp::now() - SignedDuration::from_hours(1));
    let mut feed = Feed::open(Settings { since, ..home.settings(&[]) }).unwrap();
    assert_eq!(calls(&mut feed), ["new: ok"]);
    assert_eq!(calls(feed.pending()).len(), 1);
}

#[test]
fn the_server_filter_ignores_case_and_names_the_servers_that_it_left_out() {
    let home = Home::new();
    home.record(0, &mut began(1, &["a"]));
    let mut other: Transcript = Transcript::with(|setup| setup.header.server = "other".into());
    home.record(1, answered(&mut other, "b"));
    let mut feed =
        Feed::open(Settings { server: Some("OTHER".into()), ..home.settings(&[]) }).unwrap();
    assert_eq!(calls(&mut feed), ["b: ok"]);
    assert_eq!(Vec::from_iter(feed.other_servers), ["test"]);
}

#[test]
fn only_the_oldest_1000_open_calls_are_pending() {
    let (home, mut transcript) = (Home::new(), began(1, &[]));
    for id in 0..1001 {
        transcript.client(call(id, if id < 1000 { "older" } else { "newest" }));
    }
    let _running = home.record(0, &mut transcript);
    let mut feed = home.follow(&[]);
    assert!(calls(&mut feed).is_empty());
    let pending = calls(feed.pending());
    assert_eq!(pending.len(), 1000);
    assert!(pending.iter().all(|call| call.starts_with("older")));
}

#[test]
fn a_bookmark_reads_the_same_span_again() {
    let home = Home::new();
    home.record(0, &mut began(1, &["a", "b", "c"]));
    let mut feed = home.read(&[]);
    let second = feed.find(|it| describe(&it.event).is_some_and(|call| call == "b: ok")).unwrap();
    let position = second.event.position().unwrap();
    let again = feed.bookmark(&second).unwrap().reread(
        position.seq,
        position.own.span,
        Outcome::Unanswered,
    );
    assert_eq!(describe(&again.unwrap()).unwrap(), "b: ok");
}

#[test]
fn a_path_with_nothing_to_read_is_an_error() {
    let home = Home::new();
    let error = |path: &Path| Feed::open(home.settings(&[path])).err().unwrap().to_string();
    assert!(error(home.0.path()).ends_with("holds no recordings"));
    assert!(error(&home.0.path().join("missing")).starts_with("cannot read"));
}
