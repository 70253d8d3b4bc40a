//! Descriptors beyond stdio, and launchers that leave their server running.

use std::fs;
use std::io::{Read, pipe};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

/// Starts an echo server in the background. It begins to read once the launcher is long gone.
fn fork(home: &Home) -> Wrapped {
    let script = r#"exec 3<&0; (sleep 1; exec "$@") <&3 &"#;
    home.wrap(&["--no-otlp"], &[&["sh", "-c", script, "sh"][..], &ECHO_SERVER].concat())
}

#[test]
fn an_extra_descriptor_closes_when_the_server_closes_it() {
    for command in [&["--no-otlp"][..], &["agent", "--no-otlp"]] {
        let (home, (mut reader, writer)) = (Home::new(), pipe().unwrap());
        let server = ["--", "sh", "-c", "echo ready >&7; exec 7>&-; read line"];
        let mut proxy = Wrapped::spawn(
            home.command("sh")
                .args(["-c", r#"exec "$@" 7>&2 2>/dev/null"#, "sh", TOOLSPAN])
                .args(command)
                .args(server)
                .stderr(writer),
        );
        rustix::io::ioctl_fionbio(&reader, true).unwrap();
        let mut text = Vec::new();
        wait_until("the pipe to close", || reader.read_to_end(&mut text).is_ok());
        assert_eq!(text, b"ready\n");
        assert!(proxy.child.try_wait().unwrap().is_none());
        proxy.close();
    }
}

#[test]
fn a_tee_log_may_be_an_inherited_descriptor() {
    let home = Home::new();
    let script = r#"exec "$0" --no-otlp --tee /dev/fd/7 -- "$@" 7>~/tee"#;
    let mut proxy =
        Wrapped::spawn(home.command("sh").args(["-c", script, TOOLSPAN]).args(ECHO_SERVER));
    proxy.call_each([1]);
    proxy.close().assert_silent_success();
    assert!(fs::read_to_string(home.path("tee")).unwrap().contains("Oslo"));
}

#[test]
fn a_forked_server_is_relayed_and_traced_after_its_launcher_exits() {
    let home = Home::new();
    let mut proxy = fork(&home);
    proxy.call_each(1..4);
    proxy.close().assert_silent_success();
    assert_eq!(home.findings(), [""; 0]);
    assert_eq!(home.everything_written().matches(r#""kind":"result""#).count(), 3);
}

#[test]
fn a_forked_server_may_answer_after_the_end_of_input() {
    let home = Home::new();
    let mut proxy = fork(&home);
    proxy.send(call(1, "weather"));
    assert!(proxy.close().stdout.contains("Hello world"));
}

#[test]
fn a_signal_ends_the_wrapper_of_a_forked_server() {
    let home = Home::new();
    let mut proxy = fork(&home);
    proxy.call_each([1]);
    proxy.signal(Signal::TERM);
    assert_eq!(proxy.wait().status.code(), Some(0));
}

#[test]
fn a_process_that_cannot_read_the_input_is_no_server() {
    let home = Home::new();
    let finished = home.wrap_script("sleep 600 </dev/null & echo $!").wait();
    _ = kill_process(Pid::from_raw(finished.stdout.trim().parse().unwrap()).unwrap(), Signal::KILL);
    assert_eq!(finished.status.code(), Some(0));
}
