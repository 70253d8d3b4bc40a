//! The taps of `--via base-url`, and the host's terminal, signals and exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::support::sidecar::*;
use crate::support::*;

const VARIABLES: [&str; 3] = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"];

fn agent(home: &Home, upstream: &Upstream, options: &[&str], script: &str) -> Command {
    let mut command = home.toolspan(&[&["agent"], options, &["--", "sh", "-c", script]].concat());
    command.envs(VARIABLES.map(|name| (name, format!("http://{}", upstream.address))));
    command
}

#[test]
fn the_host_is_pointed_at_taps_and_a_summary_follows() {
    let (home, collector, upstream) = (Home::new(), Collector::start(), Upstream::bind());
    let script =
        "echo $OPENAI_BASE_URL $ANTHROPIC_BASE_URL $NO_PROXY; read line; echo $line; exit 3";
    let mut command = agent(&home, &upstream, &collector.and(&["--name=mine"]), script);
    home.write(".config/toolspan/config.toml", "[price]\nm = [1, 2]");
    command.env("OPENAI_BASE_URL", format!("http://{}/gateway/v1", upstream.address));
    let proxy = Port::reserve();
    let mut host =
        Wrapped::spawn(command.env("https_proxy", proxy.url()).env("NO_PROXY", "example.test"));
    let line = host.read_line();
    let [openai, anthropic, exempt] = line.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    assert!(
        openai.ends_with("/gateway/v1")
            && !anthropic.ends_with('/')
            && !line.contains(&upstream.address),
        "{line}"
    );
    assert_eq!(exempt, "example.test,127.0.0.1");

    let mut client = Wire::connect(openai.split('/').nth(2).unwrap());
    client.send(post("/gateway/v1/responses", "", &json!({"model": "m"})));
    let mut server = upstream.accept();
    assert!(server.read_message().0.starts_with("POST /gateway/v1/responses "));
    server.send(response(
        "200 OK",
        "",
        json!({"status": "completed", "usage": {"input_tokens": 2000, "output_tokens": 500}}),
    ));
    client.read_message();
    host.send("from the keyboard");

    let finished = host.wait();
    assert_eq!(
        (finished.status.code(), finished.stdout.as_str()),
        (Some(3), "from the keyboard\n")
    );
    let [lead, tokens, time] = Vec::from_iter(finished.stderr.lines())[..] else {
        panic!("{}", finished.stderr)
    };
    assert!(lead.starts_with("toolspan: $0.0030 at list price, in "), "{lead}");
    assert!(lead.ends_with(": 1 run, 1 model call, 0 tool calls"), "{lead}");
    assert_eq!(tokens, "toolspan: 2,000 tokens in and 500 out, as reported");
    assert!(time.starts_with("toolspan: time: "), "{time}");
    assert_eq!(collector.await_span("invoke_agent mine").error, None);
}

#[test]
fn a_variable_that_cannot_be_fronted_is_left_alone() {
    let (home, upstream) = (Home::new(), Upstream::bind());
    let mut command = agent(&home, &upstream, &["--no-otlp"], "echo $OPENAI_BASE_URL");
    let finished = Finished::from(command.env("OPENAI_BASE_URL", "not a URL").output().unwrap());
    assert_eq!(finished.stdout, "not a URL\n");
    assert!(
        finished.stderr.contains("OPENAI_BASE_URL")
            && finished.stderr.contains("saw no model call"),
        "{finished:?}"
    );
}

#[test]
fn a_missing_host_is_named_and_a_signal_is_passed_on() {
    let (home, upstream) = (Home::new(), Upstream::bind());
    let mut missing = home.toolspan(&["agent", "--no-otlp", "--", "no-such-host"]);
    missing.envs(VARIABLES.map(|name| (name, format!("http://{}", upstream.address))));
    let finished = Finished::from(missing.output().unwrap());
    assert_eq!(finished.status.code(), Some(127));
    finished.assert_one_notice("no-such-host: command not found");

    let mut host =
        Wrapped::spawn(&mut agent(&home, &upstream, &["--no-otlp"], "echo ready; exec sleep 600"));
    host.read_line();
    host.signal(Signal::TERM);
    assert_eq!(host.wait().status.signal(), Some(Signal::TERM.as_raw()));
}

#[cfg(target_os = "linux")]
#[test]
fn the_terminal_and_ctrl_c_belong_to_the_host() {
    let (home, upstream, (master, terminal)) = (Home::new(), Upstream::bind(), terminal());
    let script = r#"trap "echo INT" INT; trap exit USR1; [ -t 0 ] && echo ready; while :; do sleep 0.02; done"#;
    let mut command = home.command("setsid");
    command
        .args(["--ctty", TOOLSPAN, "agent", "--no-otlp", "--", "sh", "-c", script])
        .stdin(terminal);
    let mut host = Wrapped::spawn(
        command.envs(VARIABLES.map(|name| (name, format!("http://{}", upstream.address)))),
    );
    assert_eq!(host.read_line(), "ready");
    for _ in 0..2 {
        rustix::io::write(&master, b"\x03").unwrap();
        assert_eq!(host.read_line(), "INT");
    }
    host.signal(Signal::USR1);
    assert_eq!(host.wait().stdout, "");
}
