//! `--api-calls`, `--intercept` and `--otlp-logs` on a wrapper. `interop/` checks them with real servers.

use std::collections::BTreeMap;

use crate::support::{Collector, ECHO_SERVER, Home, Reply, Wrapped, wait_for, wait_until};

const LOGS: [&str; 2] = ["--capture-content", "--otlp-logs"];

/// Answers one call, after it has run `script` with its output on stderr.
fn logging_server(script: &str) -> String {
    format!(
        r#"read _; ({script}) >&2; echo '{{"jsonrpc":"2.0","id":1,"result":{{}}}}'; read _; exit 0"#
    )
}

fn servers_environment(options: &[&str], given: &[(&str, &str)]) -> BTreeMap<String, String> {
    let home = Home::new();
    let mut command = home.toolspan(&[options, &["--no-otlp", "--", "env"]].concat());
    let printed = Wrapped::spawn(command.envs(given.iter().copied())).close().stdout;
    let pairs = printed.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

fn dropped_logs(collector: &Collector) -> Option<i64> {
    collector.counter("toolspan.logs.dropped")
}

#[test]
fn a_server_gets_a_proxy_only_on_request_and_a_certificate_only_if_a_host_is_opened() {
    for (options, has_proxy, has_certificate) in [
        (&[][..], false, false),
        (&["--api-calls"], true, false),
        (&["--intercept=api.example.test"], true, true),
    ] {
        let variables = servers_environment(options, &[]);
        for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NODE_USE_ENV_PROXY"]
        {
            assert_eq!(variables.contains_key(name), has_proxy, "{name} with {options:?}");
        }
        assert_eq!(variables.contains_key("NODE_EXTRA_CA_CERTS"), has_certificate, "{options:?}");
        assert!(!variables.contains_key("NO_PROXY"), "local APIs must show");
    }
}

#[test]
fn the_users_exemptions_and_choice_for_node_stay() {
    let given = [("NO_PROXY", "inner.example.test"), ("NODE_USE_ENV_PROXY", "0")];
    let variables = servers_environment(&["--api-calls"], &given);
    for (name, value) in given {
        assert_eq!(variables[name], value);
    }
}

#[test]
fn a_proxy_that_cannot_be_chained_is_left_in_place() {
    let socks = ("HTTPS_PROXY", "socks5://proxy.example.test");
    assert_eq!(servers_environment(&["--api-calls"], &[socks])[socks.0], socks.1);
}

#[test]
fn a_server_that_never_uses_the_proxy_is_said_to_perhaps_ignore_it() {
    let home = Home::new();
    let mut wrapped = home.wrap(&["--no-otlp", "--api-calls"], &ECHO_SERVER);
    wrapped.call_each([1]);
    wrapped.close().assert_one_notice("its runtime ignores proxies");
    assert!(home.run(&["report"]).stdout.contains("its runtime ignores proxies"));
}

#[test]
fn logs_are_not_exported_without_content() {
    let refused = Home::new().run(&["--no-otlp", "--otlp-logs", "--", "true"]);
    assert_eq!(refused.status.code(), Some(2));
    refused.assert_one_notice("--otlp-logs needs --capture-content");
}

#[test]
fn only_the_flag_turns_logs_on_or_off() {
    for (options, exporter, expected) in [(&LOGS[..1], "otlp", 0), (&LOGS[..], "none", 1)] {
        let (home, collector) = (Home::new(), Collector::start());
        let mut command = home.toolspan(&collector.and(options));
        command.env("OTEL_LOGS_EXPORTER", exporter);
        command.env("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("{}/v1/logs", collector.url));
        let mut wrapped =
            Wrapped::spawn(command.args(["--", "sh", "-c", &logging_server("echo hello")]));
        wrapped.call_each([1]);
        assert_eq!(wrapped.close().stderr, "hello\n");
        collector.await_span("execute_tool weather");
        assert_eq!(collector.state().logs.len(), expected, "{options:?}");
    }
}

#[test]
fn logs_that_the_collector_refuses_are_counted() {
    let (home, collector) = (Home::new(), Collector::start());
    collector.state().to_logs = Reply::Refuse(404);
    let mut wrapped = home.wrap(&collector.and(&LOGS), &["sh", "-c", &logging_server("seq 3")]);
    wrapped.call_each([1]);
    let stderr = wrapped.close().stderr;
    assert!(
        stderr.contains("refused logs") && stderr.contains("dropped 3 log records"),
        "{stderr}"
    );
}

#[test]
fn a_full_queue_drops_logs_and_counts_every_one() {
    // The queue holds about 16,000 short records, and a batch 2,000 more.
    const LINES: usize = 20_000;
    let (home, collector) = (Home::new(), Collector::start());
    collector.state().to_logs = Reply::Refuse(503);
    let options =
        [&LOGS[..], &["--no-record", "--no-redact", "--otel=OTEL_METRIC_EXPORT_INTERVAL=100"]];
    let mut command = home.toolspan(&collector.and(&options.concat()));
    let script = logging_server(&format!("seq {LINES}"));
    command.args(["--", "sh", "-c", &script]).stderr(std::process::Stdio::null());
    let mut wrapped = Wrapped::spawn(&mut command);
    wrapped.call_each([1]);

    wait_for("a dropped record", || dropped_logs(&collector).filter(|count| *count > 0));
    collector.state().to_logs = Reply::Accept;
    wait_until("every record to be sent or counted", || {
        let dropped = dropped_logs(&collector).unwrap() as usize;
        collector.state().logs.len() + dropped == LINES
    });
    assert!(collector.state().logs.len() > LINES / 2);
    assert!(wrapped.close().status.success());
}
