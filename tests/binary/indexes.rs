//! Indexes are caches, so whatever happens to them, no result changes.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::sidecar::{Bench, answer, post, response};
use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn indexes(home: &Home) -> Vec<PathBuf> {
    let mut files = files_under(&home.state());
    files.retain(|path| path.extension().is_some_and(|end| end == "index"));
    files
}

/// Records several segments, with calls of several kinds. One stays open through all of them.
fn record(home: &Home) {
    let options = ["--no-otlp", "--capture-content", "--retain-size=1MB"];
    let fails = r#"/fails/s/.*"id":([0-9]+).*/{"jsonrpc":"2.0","id":\1,"error":{"code":429}}/p;t"#;
    let server = ["sed", "-unE", "-e", "/never/d", "-e", fails, "-e", ECHO_SERVER[2]];
    let mut proxy = home.wrap(&options, &server);
    let params = json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "first"}});
    proxy.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}));
    proxy.read_line();
    proxy.send(call(1, "never"));
    for id in 2..250 {
        proxy.send(call(id, ["weather", "time", "fails"][id as usize % 3]));
        proxy.read_line();
        // No segment can begin until the first call's tokens have been counted.
        if id == 2 {
            wait_until("the count", || {
                !home.run(&["calls", "--tool=fails", "--since=1h"]).stdout.is_empty()
            });
        }
    }
    proxy.close();
}

/// Checks that the state folder gives what its segments give as plain files, for which no index is used.
#[track_caller]
fn assert_unchanged(home: &Home, arguments: &[&str]) {
    let segments = home.segments();
    let files = Vec::from_iter(segments.iter().map(|path| path.to_str().unwrap()));
    let state = home.state();
    let plain = home.run(&[arguments, &files].concat());
    let indexed = home.run(&[arguments, &[state.to_str().unwrap()]].concat());
    assert!(!plain.stdout.is_empty(), "{plain:?}");
    assert_eq!((indexed.status, indexed.stderr), (plain.status, plain.stderr), "{arguments:?}");
    assert!(
        indexed.stdout == plain.stdout,
        "{arguments:?}: {} is not {}",
        indexed.stdout,
        plain.stdout
    );
}

/// Puts each recording of a tee log in the state folder.
fn add_recordings(home: &Home, log: &str) {
    let mut recordings = BTreeMap::new();
    for line in log.lines() {
        let record: Value = line.parse().unwrap();
        let [id, time] = ["run", "time"].map(|field| record[field].as_str().unwrap());
        let name = format!("runs/{}-{id}", time.replace(':', ""));
        // Blank lines make it large enough for an index.
        let (_, text) = recordings.entry(id.to_owned()).or_insert((name, "\n".repeat(16 << 10)));
        *text += &format!("{line}\n");
    }
    for (name, text) in recordings.into_values() {
        let folder = home.state().join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("000000000000.jsonl"), text).unwrap();
    }
}

#[test]
fn every_option_gives_the_same_results_with_indexes() {
    let home = Home::new();
    record(&home);
    for log in ["agent-run.jsonl", "tee.jsonl"] {
        add_recordings(&home, &fs::read_to_string(Path::new(FIXTURES).join(log)).unwrap());
    }
    let middle: Value = home
        .run(&["calls", "--json", "--tool=time", "-n40"])
        .stdout
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let field = |name: &str| middle[name].as_str().unwrap();
    for arguments in [
        &["report", "--json"][..],
        &["report", "--json", "--since", field("started")],
        &["report", "--json", "--until", field("started")],
        &["report", "--json", "--client=first"],
        &["report", "--json", "--tool=fails"],
        &["report", "--json", "--price=scripted-model=3,15"],
        &["report", "--json", "--max-result-tokens=1"],
        &["report", "--json", "--max-result-tokens=100"],
        &["calls", "--json", "--all"],
        &["calls", "--failed"],
        &["calls", "--grep=oslo"],
        &["show", field("span_id")],
    ] {
        // The first run may build the indexes that the second reads.
        assert_unchanged(&home, arguments);
        assert_unchanged(&home, arguments);
    }
    assert!(indexes(&home).len() >= 3, "{:?}", files_under(&home.state()));
}

#[test]
fn a_users_calls_are_the_same_with_indexes() {
    let bench = Bench::start(&["--user-from=header:X-User"]);
    for id in 0..60 {
        let user = format!("X-User: user{}\r\n", id % 3);
        let reply = response("200 OK", "", answer(id, &"word ".repeat(id as usize)));
        bench.exchange(post("/mcp", &user, &call(id, "read")), reply);
    }
    bench.sidecar.stop();
    for command in ["report", "calls"] {
        assert_unchanged(&bench.home, &[command, "--json", "--user=user1"]);
        assert_unchanged(&bench.home, &[command, "--json"]);
    }
    assert_eq!(indexes(&bench.home).len(), 1);
}

#[test]
fn an_index_is_reused_until_it_is_deleted_or_damaged() {
    let home = Home::new();
    record(&home);
    let report = ["report", "--json"];
    assert_unchanged(&home, &report);
    let [first, second, ..] = &indexes(&home)[..] else { panic!("too few indexes") };
    let (good, written) =
        (fs::read(first).unwrap(), || first.metadata().unwrap().modified().unwrap());
    let built = written();
    assert_unchanged(&home, &report);
    assert_eq!(written(), built);
    assert_eq!(first.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let content = String::from_utf8_lossy(&zstd::decode_all(&good[..]).unwrap()).into_owned();
    assert!(content.contains("weather") && !content.contains("Oslo"));

    let mut flipped = good.clone();
    flipped[good.len() * 3 / 4] ^= 1;
    let damage =
        [vec![], b"junk".into(), good[..good.len() - 1].into(), flipped, fs::read(second).unwrap()];
    for bytes in damage.into_iter().map(Some).chain([None]) {
        bytes.map_or_else(|| fs::remove_file(first), |bytes| fs::write(first, bytes)).unwrap();
        assert_unchanged(&home, &report);
        assert!(fs::read(first).unwrap() == good);
    }
}

#[test]
fn a_changed_segment_is_read_again() {
    let home = Home::new();
    record(&home);
    let segments = home.segments();
    let edit = |at: usize, from, to| {
        let text = fs::read_to_string(&segments[at]).unwrap();
        fs::write(&segments[at], text.replacen(from, to, 1)).unwrap();
        assert_unchanged(&home, &["report", "--json"]);
    };
    assert_unchanged(&home, &["report", "--json"]);
    edit(0, r#""tool":"time""#, r#""tool":"tide""#);
    // Without its first line, a segment depends on the one before it.
    edit(1, "{", "x");
    edit(0, "\n{", "\nx");
}

#[test]
fn a_folder_that_takes_no_index_is_still_read() {
    let home = Home::new();
    record(&home);
    assert_unchanged(&home, &["report", "--json"]);
    let [first, others @ ..] = &indexes(&home)[..] else { panic!("no index") };
    others.iter().chain([first]).for_each(|index| fs::remove_file(index).unwrap());
    // Permissions do not stop root, but a folder in an index's place does.
    fs::create_dir(first).unwrap();
    let recording = File::open(first.parent().unwrap()).unwrap();
    recording.set_permissions(Permissions::from_mode(0o500)).unwrap();
    assert_unchanged(&home, &["report", "--json"]);
    recording.set_permissions(Permissions::from_mode(0o700)).unwrap();
}
