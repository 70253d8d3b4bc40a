"""Runs a client and a server through toolspan, and gathers the evidence."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from support.collector import Collector, run_collector
from support.commands import over_stdio, toolspan
from support.processes import Sandbox, eventually
from support.spans import Span, Spans
from support.wire import RequestKey, Wire

SERVICE = "wrapped-server"
# The findings that the clients provoke, by calling a missing tool, echoing a long text, and
# sending an argument of the wrong type.
PROVOKED = {
    ("unlisted_tool", "missing-tool"),
    ("large_result", "echo"),
    ("schema_violation", "get-sum"),
}


@dataclass(frozen=True)
class Conversation:
    sandbox: Sandbox
    wire: Wire = field(repr=False)
    received: list[Span] = field(repr=False)

    @property
    def spans(self) -> Spans:
        """Those that toolspan made of the traffic."""
        return Spans(span for span in self.received if span.scope == "toolspan")

    @property
    def request_spans(self) -> Spans:
        return self.spans.having("jsonrpc.request.id")

    def spans_of(self, service: str) -> Spans:
        """Those that an instrumented peer made itself."""
        return Spans(span for span in self.received if span.service == service)

    def report(self) -> Any:
        return json.loads(self.sandbox.run("report", toolspan(self.sandbox, "report", "--json")))

    def findings(self) -> set[tuple[str, str | None]]:
        """Each one's kind and tool. On a busy machine any server may start slowly."""
        found = {(finding["kind"], finding["tool"]) for finding in self.report()["findings"]}
        return found - {("slow_start", None)}


def run_client(
    sandbox: Sandbox, collector: Collector, client: Sequence[str], target: Sequence[str]
) -> Conversation:
    """Runs `client`, which checks its own results, and waits for its requests' spans.

    Read the conversation after the collector has stopped, so that a late duplicate is in it too.
    """
    log = sandbox.home / "wire.jsonl"
    sandbox.run("client", [*client, f"--wire={log}", *target])
    conversation = Conversation(sandbox, Wire.read(log), collector.received)
    expected = {request.key for request in conversation.wire.requests}
    # If some never come, the checks say which.
    eventually(lambda: expected <= set(map(RequestKey.of, conversation.request_spans)))
    return conversation


def wrap(
    sandbox: Sandbox,
    client: Sequence[str],
    server: Sequence[str],
    *options: str,
    protocol: str = "http/protobuf",
    trace_client: bool = False,
    trace_server: bool = False,
) -> Conversation:
    """One conversation through `toolspan OPTIONS -- SERVER`, with a collector to itself."""
    with run_collector(sandbox) as collector:
        tracing = f"--trace-to={collector.http_url}"
        if trace_client:
            client = [*client, tracing]
        if trace_server:
            server = [*server, tracing]
        wrapper = toolspan(
            sandbox,
            f"--name={SERVICE}",
            f"--otlp-endpoint={collector.url(protocol)}",
            f"--otlp-protocol={protocol}",
            *options,
        )
        return run_client(sandbox, collector, client, over_stdio([*wrapper, "--", *server]))
