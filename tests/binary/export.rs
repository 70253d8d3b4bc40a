//! Spans reach a collector by every transport and setting.

use rustix::process::Signal;
use serde_json::json;

use crate::support::pki::Pki;
use crate::support::*;

const PROTOCOLS: [&str; 3] = ["http/protobuf", "grpc", "http/json"];

/// Makes one call with these options and variables, and waits for its span before exiting.
fn exported(
    home: &Home,
    collector: &Collector,
    options: &[&str],
    variables: &[(&str, &str)],
) -> Span {
    let mut proxy = Wrapped::spawn(
        home.toolspan(options).envs(variables.iter().copied()).arg("--").args(ECHO_SERVER),
    );
    proxy.call_each([1]);
    let span = collector.await_span("execute_tool weather");
    proxy.close().assert_silent_success();
    span
}

#[test]
fn every_protocol_sends_spans_headers_and_gzip() {
    for protocol in PROTOCOLS {
        let (home, collector) = (Home::new(), Collector::start());
        let options = collector.and(&[
            "--otlp-protocol",
            protocol,
            "--otlp-header",
            "x-key=a=b,c%20",
            "--otlp-header",
            "x-both: flag",
        ]);
        let variables = [
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-both=env, x-env=a%20b"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ];
        exported(&home, &collector, &options, &variables)
            .assert_has(json!({"jsonrpc.request.id": "1", "toolspan.outcome": "ok"}));
        let headers = collector.state().trace_requests()[0].2.clone();
        assert_eq!(
            [&headers["x-key"], &headers["x-both"], &headers["x-env"]],
            ["a=b,c%20", "flag", "a b"]
        );
        assert_eq!(
            headers[if protocol == "grpc" { "grpc-encoding" } else { "content-encoding" }],
            "gzip"
        );
    }
}

#[test]
fn tls_takes_a_private_authority_and_a_client_certificate() {
    for protocol in PROTOCOLS {
        let home = Home::new();
        let pki = Pki::new(&home);
        let collector = Collector::on(Port::reserve(), Some(pki.acceptor(true)));
        let variables = [
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", pki.authority.as_str()),
            ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &pki.certificate),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", &pki.key),
        ];
        assert_eq!(
            exported(&home, &collector, &collector.and(&["--otlp-protocol", protocol]), &variables)
                .error,
            None
        );
    }
}

#[test]
fn the_systems_roots_are_used_and_their_absence_is_named() {
    let home = Home::new();
    let pki = Pki::new(&home);
    let collector = Collector::on(Port::reserve(), Some(pki.acceptor(false)));
    let mut command = home.toolspan(&collector.and(&["--", "cat"]));
    Wrapped::spawn(command.env("SSL_CERT_FILE", home.write("empty.pem", "")))
        .close()
        .assert_one_notice("no root certificates");
    assert!(collector.state().requests.is_empty());
    exported(&home, &collector, &collector.and(&[]), &[("SSL_CERT_FILE", &pki.authority)]);
}

#[test]
fn an_untrusted_collector_gets_nothing() {
    let (home, other_home) = (Home::new(), Home::new());
    let collector = Collector::on(Port::reserve(), Some(Pki::new(&other_home).acceptor(false)));
    let mut command = home.toolspan(&collector.and(&["--", "cat"]));
    let finished = Wrapped::spawn(command.env("SSL_CERT_FILE", Pki::new(&home).authority)).close();
    finished.assert_one_notice("cannot export to https://");
    assert!(collector.state().requests.is_empty());
}

#[test]
fn endpoints_follow_the_specification() {
    for (variable, path, expected) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "/otlp/", "/otlp/v1/traces"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "/v1/traces", "/v1/traces"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "/exactly", "/exactly"),
    ] {
        let (home, collector) = (Home::new(), Collector::start());
        exported(
            &home,
            &collector,
            &[],
            &[(variable, &format!("{}{path}", collector.url)), ("OTEL_METRICS_EXPORTER", "none")],
        );
        assert_eq!(collector.state().trace_requests()[0].1, expected);
    }
}

#[test]
fn one_signal_can_go_elsewhere() {
    let (home, general, for_traces) = (Home::new(), Collector::start(), Collector::start());
    let endpoint = format!("--otel=OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={}", for_traces.url);
    exported(&home, &for_traces, &general.and(&[&endpoint]), &[]);
    wait_until("the metrics", || !general.state().metrics.is_empty());
    assert!(general.spans().is_empty());
}

#[test]
fn the_resource_and_limits_come_from_the_variables() {
    let (home, collector) = (Home::new(), Collector::start());
    let variables = [
        ("OTEL_RESOURCE_ATTRIBUTES", "team=a%2Cb,service.name=weaker"),
        ("OTEL_SERVICE_NAME", "named"),
        ("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "8"),
        ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "2"),
    ];
    let span = exported(&home, &collector, &collector.and(&[]), &variables);
    assert_eq!(
        span.attributes,
        json!({"mcp.method.name": "tools…", "gen_ai.tool.name": "weather"})
    );
    assert_eq!([&span.resource["service.name"], &span.resource["team"]], ["named", "a,b"]);
    assert_eq!(span.resource["telemetry.sdk.language"], "rust");
    assert!(
        span.resource["telemetry.sdk.name"].is_string()
            && span.resource["telemetry.sdk.version"].is_string()
    );
}

#[test]
fn every_way_to_turn_export_off_works() {
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("TOOLSPAN_NO_OTLP", "1"),
    ] {
        let (home, collector) = (Home::new(), Collector::start());
        let mut proxy = Wrapped::spawn(
            home.toolspan(&collector.and(&["--"])).args(ECHO_SERVER).env(name, value),
        );
        proxy.call_each([1]);
        proxy.close().assert_silent_success();
        assert!(collector.state().trace_requests().is_empty(), "{name}");
    }
}

#[test]
fn a_ratio_keeps_about_that_share() {
    let (home, collector) = (Home::new(), Collector::start());
    let options = collector.and(&[
        "--otel",
        "OTEL_TRACES_SAMPLER=traceidratio",
        "--otel",
        "OTEL_TRACES_SAMPLER_ARG=0.25",
    ]);
    let mut proxy = home.wrap(&options, &ECHO_SERVER);
    proxy.call_each(0..1000);
    proxy.close();
    assert!((150..350).contains(&collector.spans().len()));
}

#[test]
fn a_console_exporter_never_reaches_stdout() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut command = home.toolspan(&collector.and(&["--", "echo", r#"{"not":"json-rpc"}"#]));
    let finished = Wrapped::spawn(command.env("OTEL_TRACES_EXPORTER", "console")).close();
    assert_eq!(finished.stdout, "{\"not\":\"json-rpc\"}\n");
    finished.assert_one_notice("ignoring OTEL_TRACES_EXPORTER");
    home.assert_finds("invalid_message");
}

#[test]
fn spans_are_flushed_however_a_short_lived_wrapper_is_ended() {
    for signal in [None, Some(Signal::INT), Some(Signal::TERM), Some(Signal::HUP)] {
        let (home, collector) = (Home::new(), Collector::start());
        let mut proxy =
            home.wrap(&collector.and(&["--otel", "OTEL_BSP_SCHEDULE_DELAY=600000"]), &ECHO_SERVER);
        proxy.call_each([1]);
        match signal {
            Some(signal) => proxy.signal(signal),
            None => proxy.input = None,
        }
        proxy.wait();
        assert_eq!(collector.await_spans(1).len(), 1, "{signal:?}");
        assert_eq!(collector.await_span("start server").scope, "toolspan.self");
    }
}

#[test]
fn a_short_lived_wrapper_gets_exact_token_counts() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&[]), &ECHO_SERVER);
    proxy.send(call(1, "weather"));
    proxy.close();
    collector.spans()[0].assert_has(json!({
        "toolspan.tokens.method": "o200k_base",
        "toolspan.tokens.arguments": 6,
        "toolspan.tokens.result": 2,
    }));
}
