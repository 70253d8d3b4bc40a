//! `toolspan doctor`

use serde_json::{Value, json};

use crate::support::pki::Pki;
use crate::support::sidecar::Sidecar;
use crate::support::{Collector, ECHO_SERVER, Finished, Home, Port, Reply, TOOLSPAN, wait_until};

#[track_caller]
fn assert_says(finished: &Finished, status: i32, texts: &[&str]) {
    let Finished { stdout, stderr, .. } = finished;
    assert_eq!(finished.status.code(), Some(status), "{stdout}{stderr}");
    for text in texts {
        assert!(stdout.contains(text), "{text:?} in\n{stdout}");
    }
    assert!(!stdout.contains("hunter2") && !stderr.contains("hunter2"), "{stdout}{stderr}");
}

fn wrapped(name: &str, options: &[&str]) -> Value {
    let args = [&["--name", name], options, &["--"], &ECHO_SERVER].concat();
    json!({"command": TOOLSPAN, "args": args})
}

#[test]
fn shows_each_setting_with_its_source_and_sends_a_span() {
    let (home, collector) = (Home::new(), Collector::start());
    let config = "retain-for = '3d'\nredact = ['hunter2']\n[otlp-header]\nx-team = 'a,hunter2=1'";
    let config = home.write("config.toml", config);
    let mut doctor = home.toolspan(&["doctor", "--config", &config, "--capture-content"]);
    doctor.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("TOOLSPAN_NO_RECORDS", "1");
    let finished = doctor.output().unwrap().into();
    let span = collector.await_span("toolspan doctor");
    assert_says(
        &finished,
        0,
        &[
            &format!("otlp-endpoint = {}  (variable OTEL_EXPORTER_OTLP_ENDPOINT)", collector.url),
            "otlp-header = x-team=[masked]  (config file)",
            "capture-content = true  (flag --capture-content)",
            "retain-for = 3d  (config file)",
            "retain-size = 512MiB  (default)",
            "Hosts may not pass OTEL_EXPORTER_OTLP_ENDPOINT",
            "Did you mean TOOLSPAN_NO_RECORD?",
            "No server is wrapped",
            &format!("accepted a test span: service toolspan-doctor, trace {}", span.trace),
        ],
    );
}

#[test]
fn names_the_likely_cause_of_a_refusal() {
    let home = Home::new();
    let doctor =
        |url: &str, more: &[&str]| home.run(&[&["doctor", "--otlp-endpoint", url], more].concat());
    let (plain, closed) = (Collector::start(), Port::reserve());
    assert_says(&doctor(&closed.url(), &[]), 1, &["the collector is running"]);
    assert_says(&doctor(&plain.url.replace("http", "https"), &[]), 1, &["Use http://"]);
    assert!(plain.state().spans.is_empty());

    let private = Collector::on(Port::reserve(), Some(Pki::new(&home).acceptor(false)));
    assert_says(&doctor(&private.url, &[]), 1, &["OTEL_EXPORTER_OTLP_CERTIFICATE"]);
    assert_says(&doctor(&private.url.replace("https", "http"), &[]), 1, &["Use https://"]);

    // The first request is the test span, and the second the guess at the protocol.
    plain.state().script.push_back(Reply::Refuse(415));
    assert_says(&doctor(&plain.url, &["--otlp-header=k=hunter2"]), 1, &["a gRPC port"]);
    assert!(!plain.state().requests.last().unwrap().2.contains_key("k"));

    plain.state().otherwise = Reply::Refuse(401);
    assert_says(&doctor(&plain.url, &[]), 1, &["HTTP 401", "needs a key"]);
    assert_says(&doctor(&plain.url, &["--otlp-header=k=hunter2"]), 1, &["refuses the key"]);
}

#[test]
fn names_a_missing_client_certificate_or_missing_roots() {
    let home = Home::new();
    let pki = Pki::new(&home);
    let collector = Collector::on(Port::reserve(), Some(pki.acceptor(true)));
    let blames_certificate = |protocol: &str, roots: &str| {
        let arguments = ["doctor", "--otlp-endpoint", &collector.url, "--otlp-protocol", protocol];
        let finished: Finished =
            home.toolspan(&arguments).env("SSL_CERT_FILE", roots).output().unwrap().into();
        finished.stdout.contains("TLS failed on a certificate")
    };
    assert!(blames_certificate("grpc", &home.write("empty.pem", "")));
    for protocol in ["http/protobuf", "grpc"] {
        // A write may fail on the closed connection before the collector's alert is read.
        wait_until("the collector's alert", || blames_certificate(protocol, &pki.authority));
    }
}

#[test]
fn checks_each_server_as_its_host_would_start_it() {
    let (home, collector, closed) = (Home::new(), Collector::start(), Port::reserve());
    let mut elsewhere = wrapped("elsewhere", &[]);
    elsewhere["env"] = json!({"OTEL_EXPORTER_OTLP_ENDPOINT": closed.url()});
    let servers = json!({
        "used": wrapped("used", &collector.and(&[])),
        "missing": {"command": TOOLSPAN, "args": ["--no-otlp", "--", "no-such-server"]},
        "namesake": {"command": TOOLSPAN, "args": ["--no-otlp", "--name=used", "--", "cat"]},
        "unfinished": {"command": TOOLSPAN, "args": ["cat"]},
        "pattern": wrapped("pattern", &["--redact", "hunter2("]),
        "mistyped": wrapped("mistyped", &["--no-oltp"]),
        "moved": {"command": "/gone/toolspan", "args": ["--", "cat"]},
        "elsewhere": elsewhere,
        "plain": {"command": "cat", "env": {"KEY": "hunter2"}},
    });
    home.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    let mut used = home.wrap(&["--name", "used", "--otlp-endpoint", &closed.url()], &ECHO_SERVER);
    used.call_each(1..=3);
    used.close();
    home.wrap(&["--no-otlp"], &["no-such-server"]).close();

    assert_says(
        &home.run(&[&["doctor"][..], &collector.and(&[])].concat()),
        1,
        &[
            "used: wrapped; last ran ",
            "could not start: no-such-server: command not found",
            "mistyped: wrapped, but it cannot start: --no-oltp is not an option",
            "namesake: wrapped; no recording was found",
            "unfinished: it runs toolspan with no `--`",
            "the value of --redact is wrong",
            "/gone/toolspan no longer exists",
            "elsewhere: wrapped; no recording was found",
            "plain: not wrapped",
            "Used by: this shell, used\n",
            &format!("{} did not accept a test span", closed.url()),
            "2 recordings, using ",
            // Three calls, and the server's start.
            "4 unsent spans",
        ],
    );
}

#[test]
fn a_broken_config_file_is_a_finding_and_not_the_end() {
    let home = Home::new();
    let config = home.write("config.toml", "\nkey = hunter2");
    let finished = home.run(&["doctor", "--config", &config]);
    assert_says(&finished, 1, &["config.toml, line 2", "State folder"]);
}

#[test]
fn a_key_with_no_header_name_is_not_shown() {
    let home = Home::new();
    let mut doctor = home.toolspan(&["doctor", "--no-otlp"]);
    let finished = doctor.env("OTEL_EXPORTER_OTLP_HEADERS", "hunter2==").output().unwrap();
    assert_says(&finished.into(), 0, &["otlp-header = [masked]", "was not tested"]);
}

#[test]
fn an_entry_is_traced_only_if_it_points_at_a_running_sidecar() {
    let (home, upstream) = (Home::new(), Port::reserve());
    let options = ["--name=docs", "--no-otlp"];
    let sidecar = Sidecar::spawn(&mut Sidecar::command(&home, &upstream.url(), &options));
    let servers = json!({"docs": {"url": upstream.url()}, "other": {"url": sidecar.url}});
    home.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    let doctor = || home.run(&["doctor", "--no-otlp"]);
    wait_until("it to show", || doctor().stdout.contains("other: traced through `toolspan http`"));
    assert_says(&doctor(), 0, &["docs: remote;"]);
    assert_says(&home.run(&["install"]), 0, &["other already goes through", "docs is remote"]);
    drop(sidecar);
    assert_says(&doctor(), 1, &["other: needs `toolspan http`", "which has stopped; it last ran"]);
}
