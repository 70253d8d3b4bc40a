//! Metrics are pushed and served, and count what the sampler does not keep.

use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::AsInt;
use serde_json::{Value, json};

use crate::support::collector::json_of;
use crate::support::sidecar::*;
use crate::support::*;

/// A metric's points in every push, each with its labels. A histogram's value is its count.
fn points(collector: &Collector, name: &str) -> Vec<Vec<(Value, i64)>> {
    let of_metric = |data: &Data| -> Vec<_> {
        let numbers = match data {
            Data::Histogram(histogram) => {
                return histogram
                    .data_points
                    .iter()
                    .map(|point| (json_of(&point.attributes), point.count as i64))
                    .collect();
            }
            Data::Sum(sum) => &sum.data_points,
            Data::Gauge(gauge) => &gauge.data_points,
            other => panic!("toolspan sends no {other:?}"),
        };
        numbers
            .iter()
            .map(|point| {
                (
                    json_of(&point.attributes),
                    if let Some(AsInt(value)) = point.value { value } else { -1 },
                )
            })
            .collect()
    };
    let state = collector.state();
    let metrics = state
        .metrics
        .iter()
        .flat_map(|push| &push.resource_metrics)
        .flat_map(|run| &run.scope_metrics)
        .flat_map(|scope| &scope.metrics);
    metrics
        .filter(|metric| metric.name == name)
        .map(|metric| of_metric(metric.data.as_ref().unwrap()))
        .collect()
}

/// The latest total of the points that have these labels.
fn latest(collector: &Collector, name: &str, labels: Value) -> Option<i64> {
    let matches =
        |own: &Value| labels.as_object().unwrap().iter().all(|(name, value)| own[name] == *value);
    Some(
        points(collector, name)
            .pop()?
            .iter()
            .filter(|(own, _)| matches(own))
            .map(|(_, value)| value)
            .sum(),
    )
}

#[test]
fn a_short_run_pushes_everything_at_exit_whatever_is_sampled() {
    for protocol in ["http/protobuf", "grpc"] {
        let (home, collector) = (Home::new(), Collector::start());
        let options = collector.and(&[
            "--otlp-protocol",
            protocol,
            "--otel=OTEL_TRACES_SAMPLER=always_off",
            "--otel=OTEL_METRIC_EXPORT_INTERVAL=600000",
        ]);
        home.run(&[&["demo"][..], &options].concat());
        wait_until("the push", || !collector.state().metrics.is_empty());
        let tool = &home.report(&[])["tools"][0];
        for (name, labels, expected) in [
            ("mcp.client.operation.duration", json!({"mcp.method.name": "tools/call"}), &json!(6)),
            (
                "mcp.client.operation.duration",
                json!({"gen_ai.tool.name": "create_issue", "error.type": "tool_error"}),
                &json!(1),
            ),
            (
                "mcp.client.session.duration",
                json!({"mcp.protocol.version": "2025-11-25", "network.transport": null}),
                &json!(1),
            ),
            (
                "toolspan.tool.tokens",
                json!({"gen_ai.tool.name": tool["tool"], "toolspan.tokens.kind": "result"}),
                &tool["result_tokens"],
            ),
            (
                "toolspan.tool.definition.tokens",
                json!({"gen_ai.tool.name": tool["tool"]}),
                &tool["definition_tokens"],
            ),
            ("toolspan.gaps", json!({}), &json!(0)),
            ("toolspan.calls.in_flight", json!({}), &json!(0)),
        ] {
            assert_eq!(latest(&collector, name, labels), expected.as_i64(), "{name}");
        }
        assert_eq!(collector.distinct_spans(), 0);
    }
}

#[test]
fn deltas_add_up_to_the_total() {
    let (home, collector) = (Home::new(), Collector::start());
    let options = collector.and(&[
        "--otel=OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta",
        "--otel=OTEL_METRIC_EXPORT_INTERVAL=50",
    ]);
    let mut proxy = home.wrap(&options, &ECHO_SERVER);
    let total = || {
        points(&collector, "mcp.client.operation.duration")
            .concat()
            .iter()
            .map(|(_, count)| count)
            .sum::<i64>()
    };
    for round in 1..=3 {
        proxy.call_each(0..5);
        wait_until("the delta", || total() >= 5 * round);
    }
    proxy.close();
    assert_eq!(total(), 15);
}

#[test]
fn labels_from_traffic_are_bounded() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&["--otel=OTEL_TRACES_EXPORTER=none"]), &ECHO_SERVER);
    for id in 0..10_000 {
        proxy.send(if id % 2 == 0 {
            call(id, &format!("tool-{id}"))
        } else {
            json!({"jsonrpc": "2.0", "id": id, "method": format!("method-{id}")})
        });
        proxy.read_line();
    }
    let duration = "mcp.client.operation.duration";
    wait_until("every call to be counted", || {
        latest(&collector, duration, json!({})) == Some(10_000)
    });
    assert_eq!(points(&collector, duration).pop().unwrap().len(), 1001 + 1000);
    assert_eq!(latest(&collector, duration, json!({"gen_ai.tool.name": "_OTHER"})), Some(4000));
}

#[test]
fn a_backend_that_takes_only_traces_is_asked_once_and_quietly() {
    for protocol in ["http/protobuf", "grpc"] {
        let (home, collector) = (Home::new(), Collector::start());
        collector.state().refuses_metrics = true;
        let mut proxy = home.wrap(
            &collector.and(&["--otlp-protocol", protocol, "--otel=OTEL_METRIC_EXPORT_INTERVAL=10"]),
            &ECHO_SERVER,
        );
        for calls in 1..=2 {
            proxy.call_each([1]);
            collector.await_spans(calls);
        }
        proxy.close().assert_silent_success();
        let state = collector.state();
        assert_eq!(state.requests.len() - state.trace_requests().len(), 1);
    }
}

#[test]
fn the_admin_port_serves_them_with_the_spans_that_wait() {
    let bench = Bench::start(&["--role=server", "--name=notes"]);
    bench.collector.state().otherwise = Reply::Refuse(503);
    bench.exchange(post("/mcp", "", &call(1, "a")), response("200 OK", "", answer(1, "")));
    let shows = |name: &str, value: &str| {
        let is_it = |line: &str| {
            line.starts_with(name)
                && line.contains(r#"service_name="notes""#)
                && line.ends_with(value)
        };
        wait_until(name, || bench.sidecar.admin_get("/metrics").1.lines().any(is_it));
    };
    shows("mcp_server_operation_duration_seconds_count", " 1");
    shows("toolspan_spans_unsent", " 2");
    bench.collector.state().otherwise = Reply::Accept;
    shows("toolspan_spans_unsent", " 0");
    shows("toolspan_spans_exported_total", " 2");
}

#[test]
fn a_task_counts_once_with_its_final_outcome() {
    let (home, collector) = (Home::new(), Collector::start());
    let script = r#"read -r line
        echo '{"jsonrpc":"2.0","id":1,"result":{"resultType":"task","taskId":"k","status":"working"}}'
        echo '{"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"k","status":"completed","result":{"content":[],"isError":true}}}'
        cat >/dev/null"#;
    let mut proxy = home.wrap(&collector.and(&[]), &["sh", "-c", script]);
    proxy.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t"}}));
    proxy.read_line();
    proxy.read_line();
    proxy.close();
    let count = |labels| latest(&collector, "mcp.client.operation.duration", labels);
    wait_until("the task's outcome", || count(json!({"error.type": "tool_error"})) == Some(1));
    assert_eq!(count(json!({"mcp.method.name": "tools/call"})), Some(1));
}

#[test]
fn metrics_and_spans_name_the_same_schemas() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&[]), &ECHO_SERVER);
    proxy.call_each([1]);
    proxy.close();
    let exported: Value = serde_json::from_str(&home.run(&["export", "--out=-"]).stdout).unwrap();
    let (spans, state) = (&exported["resourceSpans"][0], collector.state());
    let metrics = &state.metrics[0].resource_metrics[0];
    let scope = &metrics.scope_metrics[0].schema_url;
    assert!(metrics.schema_url.contains("/schemas/1.") && scope.contains("genai"));
    assert_eq!(spans["schemaUrl"], metrics.schema_url);
    assert_eq!(spans["scopeSpans"][0]["schemaUrl"], *scope);
}
