//! Remote MCP servers, which are traced with no edit to the host's config.

use serde_json::json;

use super::network::*;
use crate::support::sidecar::Sidecar;
use crate::support::*;

fn configure(home: &Home, servers: serde_json::Value) {
    home.write(".claude.json", json!({"mcpServers": servers}).to_string());
}

#[test]
fn a_remote_server_is_a_service_whose_calls_join_the_run() {
    for options in [&[][..], &["--no-record"]] {
        let (home, collector) = (Home::new(), Collector::start());
        let network = Network::start(&home);
        configure(
            &home,
            json!({"remote": {"type": "http", "url": "https://${NAME:-remote}.test/mcp"}}),
        );
        let mut host = network.host(&home, &collector.and(options));
        let mut prompt = prompt();
        host.post(MODEL, &prompt);
        assert_contains(&host.post(REMOTE, &call(1, "weather")), &["Cold"]);
        let result = json!([{"type": "tool_result", "tool_use_id": "t1", "content": "Cold"}]);
        prompt["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": result}));
        host.post(MODEL, &prompt);
        assert_contains(
            &host.summary(),
            &["1 run, 2 model calls, 1 tool call", "remote: 1 tool call,"],
        );

        let [asked, called] = ["execute_tool mcp__remote__weather", "tools/call weather"]
            .map(|it| collector.await_span(it));
        assert_eq!((&called.trace, &called.parent), (&asked.trace, &asked.id), "{options:?}");
        assert_eq!(asked.resource["service.name"], "claude");
        assert_eq!(called.resource["service.name"], "remote");
        called.assert_has(json!({"server.address": "remote.test", "toolspan.tokens.result": 1}));
        assert_eq!(collector.spans().len(), 5);
    }
}

#[test]
fn servers_on_one_host_are_told_apart_and_only_their_own_urls_are_read() {
    let home = Home::new();
    let network = Network::start(&home);
    let elsewhere =
        json!({"/elsewhere": {"mcpServers": {"theirs": {"url": "https://other.test/mcp"}}}});
    let servers = json!({
        "first": {"url": "https://remote.test/mcp?project=1"},
        "second": {"url": "https://remote.test/mcp?project=2"},
    });
    home.write(".claude.json", json!({"mcpServers": servers, "projects": elsewhere}).to_string());
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"shared": {"url": "https://remote.test/b/"}}}).to_string(),
    );
    let tee = home.path("tee.jsonl");
    let mut host = network.host(&home, &["--no-otlp", "--tee", tee.to_str().unwrap()]);
    host.post("https://remote.test/mcp?project=2", &call(1, "of-second"));
    host.post("https://remote.test/b", &call(1, "of-shared"));
    host.post("https://remote.test/api", &json!({"note": "private"}));
    assert_contains(&host.issuer("other.test"), &["test authority"]);
    host.summary();

    let report = home.report(&[]);
    let tools = report["tools"].as_array().unwrap().iter();
    let mut tools = Vec::from_iter(tools.map(|it| format!("{} {}", it["server"], it["tool"])));
    tools.sort();
    assert_eq!(tools, [r#""second" "of-second""#, r#""shared" "of-shared""#]);
    assert!(!home.everything_written().contains("private"));
}

#[test]
fn mcp_on_an_intercepted_host_is_traced_under_the_hosts_name() {
    let home = Home::new();
    let network = Network::start(&home);
    let mut host = network.host(&home, &["--no-otlp", "--intercept", "other.test", "--propagate"]);
    let accept = "-H 'accept: application/json, text/event-stream'";
    host.curl(&format!("{JSON} {accept} --data '{}' https://other.test/mcp", call(1, "weather")));
    host.curl(&format!(
        "{JSON} {accept} --data '{}' https://other.test/api",
        json!({"note": "private"})
    ));
    assert_eq!(
        host.summary().lines().next(),
        Some("toolspan: other.test: 1 tool call, 0 other requests")
    );
    assert_eq!(home.findings(), [""; 0]);
    assert_contains(&network.requests.lock()[0], &["traceparent"]);
}

#[test]
fn each_missed_server_is_named_with_a_remedy() {
    let home = Home::new();
    let network = Network::start(&home);
    configure(
        &home,
        json!({
            "plain": {"url": "http://remote.test/mcp"},
            "exempt": {"url": "https://mcp.corp.test/mcp"},
            "mutual": {"url": "https://mutual.test/mcp"},
            "unset": {"url": "${NOWHERE}/mcp?key=marzipan"},
            "unused": {"url": REMOTE},
        }),
    );
    let mut command = network.command(&home, &["--no-otlp"]);
    let mut host = Host(Wrapped::spawn(command.env("NO_PROXY", "*.corp.test")));
    host.post(MODEL, &prompt());
    host.post("https://mutual.test/mcp", &call(1, "weather"));
    let summary = host.summary();
    assert_contains(
        &summary,
        &[
            "plain was not traced: it uses plain HTTP. `toolspan install` shows",
            "exempt was not traced: its host is in NO_PROXY.",
            "mutual was not traced. mutual.test: it asks for a client certificate",
            "unused got no request",
            "unset was not traced: its URL cannot be used",
        ],
    );
    assert!(!summary.contains("marzipan"), "{summary}");
}

#[test]
fn a_server_is_not_missed_if_its_address_is_a_sidecars() {
    let (home, upstream) = (Home::new(), Port::reserve());
    let network = Network::start(&home);
    let options = ["--name=direct", "--no-otlp"];
    let sidecar = Sidecar::spawn(&mut Sidecar::command(&home, &upstream.url(), &options));
    configure(&home, json!({"direct": {"url": upstream.url()}, "routed": {"url": sidecar.url}}));
    sidecar.stop();
    let mut host = Host(Wrapped::spawn(&mut network.command(&home, &["--no-otlp"])));
    host.post(MODEL, &prompt());
    let summary = host.summary();
    assert!(summary.contains("direct was not traced") && !summary.contains("routed"), "{summary}");
}

#[test]
fn a_legacy_post_goes_to_the_server_that_announced_its_url() {
    let home = Home::new();
    let network = Network::start(&home);
    let [a, b] = ["a", "b"]
        .map(|name| json!({"type": "sse", "url": format!("https://remote.test/{name}/sse")}));
    configure(&home, json!({"a": a, "b": b, "twin": b}));
    let mut host = network.host(&home, &["--no-otlp"]);
    host.curl("https://remote.test/a/sse https://remote.test/b/sse");
    for (id, name) in [(1, "a"), (2, "b"), (3, "a")] {
        let accept = "-H 'accept: application/json, text/event-stream'";
        let url = format!("https://remote.test/messages?session=/{name}/sse");
        host.curl(&format!("{JSON} {accept} --data '{}' {url}", call(id, "weather")));
    }
    assert_contains(
        &host.summary(),
        &["a: 2 tool calls,", "b: 1 tool call,", "it has the same URL as b"],
    );
}
