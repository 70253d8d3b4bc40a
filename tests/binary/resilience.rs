//! No failure of telemetry or storage touches the traffic.

use std::fs;
use std::io::Write;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[test]
fn a_hung_collector_holds_neither_traffic_nor_exit() {
    for protocol in ["http/protobuf", "grpc"] {
        let (home, collector) = (Home::new(), Collector::start());
        collector.state().otherwise = Reply::Hang;
        let options = collector.and(&[
            "--otlp-protocol",
            protocol,
            "--otel",
            "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
        ]);
        let mut proxy = home.wrap_impatiently(&options, &ECHO_SERVER);
        wait_until("an export to hang", || !collector.state().requests.is_empty());
        proxy.call_each(0..2000);
        let finished = proxy.close();
        assert!(finished.status.success());
        finished.assert_one_notice(&collector.url);
    }
}

#[test]
fn an_unwritable_state_folder_costs_only_the_recording() {
    let (home, collector) = (Home::new(), Collector::start());
    let under_a_file = format!("{}/state", home.write("file", ""));
    let mut proxy = home.wrap(&collector.and(&["--state-dir", &under_a_file]), &ECHO_SERVER);
    proxy.call_each(0..10);
    collector.await_spans(10);
    proxy.close().assert_one_notice("cannot record to");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_costs_only_the_files() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut command = home.command("sh");
    command.args(["-c", r#"ulimit -f 8; exec "$0" "$@""#, TOOLSPAN]);
    let mut proxy = Wrapped::spawn(
        command.args(collector.and(&["--tee", "/dev/full", "--"])).args(ECHO_SERVER),
    );
    proxy.call_each(0..500);
    collector.await_spans(500);
    let finished = proxy.close();
    assert!(finished.status.success());
    let notices: Vec<_> = finished.stderr.lines().collect();
    assert!(
        matches!(notices[..], [tee, recording, ..] if tee.contains("No space left") && recording.contains("cannot record")),
        "{notices:?}"
    );
    assert_eq!(
        home.report(&[])["tools"][0]["errors"],
        0,
        "a call whose reply could not be recorded did not fail"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn what_a_full_disk_kept_out_of_the_recording_is_counted_in_a_gap() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&[]), &ECHO_SERVER);
    let pid = Pid::from_child(&proxy.child);
    let usual = getrlimit(Resource::Fsize);
    proxy.call_each(0..5);
    collector.await_spans(5);
    prlimit(Some(pid), Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
    proxy.call_each(5..12);
    collector.await_spans(12);
    prlimit(Some(pid), Resource::Fsize, usual).unwrap();
    wait_until("the gap's record", || home.everything_written().contains(r#""type":"gap""#));
    proxy.call_each(12..15);
    proxy.close().assert_one_notice("cannot record");
    home.assert_finds("capture_gap: the recording lacks 14 messages");
    assert_eq!(home.report(&[])["tools"][0]["calls"], 8);
}

#[test]
fn recording_starts_again_when_the_state_folder_is_deleted() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&[]), &ECHO_SERVER);
    proxy.call_each(0..5);
    collector.await_spans(5);
    let key = fs::read(home.state().join("key")).unwrap();
    wait_until("the deletion", || fs::remove_dir_all(home.state()).is_ok());
    proxy.call_each(5..8);
    proxy.close().assert_one_notice("was deleted");
    assert_eq!(home.report(&[])["tools"][0]["calls"], 3);
    assert_eq!(fs::read(home.state().join("key")).unwrap(), key);
}

#[test]
fn a_blocked_stderr_holds_neither_traffic_nor_exit() {
    let home = Home::new();
    let (_unread, mut stderr) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&stderr, true).unwrap();
    while stderr.write(b"x").is_ok() {}
    rustix::io::ioctl_fionbio(&stderr, false).unwrap();
    let mut command = home.toolspan(&["--no-otlp", "--state-dir", "/dev/null/state", "--"]);
    let mut proxy = Wrapped::spawn(command.args(ECHO_SERVER).stderr(stderr));
    proxy.call_each(0..100);
    assert!(proxy.close().status.success());
}

#[test]
fn a_tee_log_that_nobody_reads_costs_only_itself() {
    let (home, collector) = (Home::new(), Collector::start());
    assert!(home.command("mkfifo").arg(home.path("tee")).status().unwrap().success());
    let mut proxy = home.wrap(&collector.and(&["--tee", "~/tee"]), &ECHO_SERVER);
    proxy.call_each(0..500);
    collector.await_spans(500);
    proxy.close().assert_one_notice("the tee log is not being read");
}

#[test]
fn processes_share_a_tee_log_and_a_kill_tears_nothing() {
    let home = Home::new();
    let tee = home.write("tee", r#"{"type":"message","torn"#);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                let mut proxy =
                    home.wrap(&["--no-otlp", "--no-record", "--tee", &tee], &ECHO_SERVER);
                proxy.call_each(0..500);
                wait_until("every reply in the log", || {
                    home.report(&[&tee])["tools"][0]["result_tokens"].as_u64() >= Some(4000)
                });
                proxy.signal(Signal::KILL);
            });
        }
    });
    let log = fs::read_to_string(&tee).unwrap();
    let messages = log
        .lines()
        .skip(1)
        .filter(|line| serde_json::from_str::<Value>(line).unwrap()["type"] == "message");
    assert_eq!(messages.count(), 4000);
}

#[test]
fn retention_bounds_a_run_that_goes_on() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp", "--retain-size", "200KB"], &ECHO_SERVER);
    proxy.call_each(0..5000);
    proxy.close().assert_silent_success();
    home.wrap(&["--no-otlp", "--retain-size", "200KB"], &["sleep", "0.5"]).close();
    let kept: u64 = home.segments().iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(kept <= 200_000, "{kept}");
}

#[test]
fn retention_bounds_many_wrappers_that_all_go_on() {
    let home = Home::new();
    let options = ["--no-otlp", "--retain-size", "1MiB"];
    let mut proxies = [(); 10].map(|()| home.wrap(&options, &ECHO_SERVER));
    for id in 0..1000 {
        for proxy in &mut proxies {
            proxy.send(serde_json::json!({"jsonrpc": "2.0", "id": id, "method": "ping"}));
            proxy.read_line();
        }
    }
    for proxy in proxies {
        proxy.close().assert_silent_success();
    }
    let kept = toolspan_store::files::bytes_under(&home.state().join("runs"));
    assert!(kept <= 1 << 20, "{kept}");
}
