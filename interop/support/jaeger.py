"""Reads Jaeger's query API, and runs the Jaeger that CI can install without a long build.

That one predates OTLP, so a relay translates for it. `real_stack/` runs Jaeger 2.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any
from urllib.request import Request

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support import jaeger_thrift
from support.processes import LOOPBACK, Sandbox, eventually, free_ports
from support.stack import Stack, answers, fetch, query_api

# All of them, since each would otherwise take a fixed port on every interface.
LISTENERS = [
    "query.http-server.host-port",
    "query.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.grpc-server.host-port",
    "admin.http.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
]


@dataclass(frozen=True)
class Jaeger:
    url: str
    otlp_url: str

    def search(self, parameters: Mapping[str, object]) -> list[Any]:
        """The spans of every trace that matches, each with its service and a dictionary of tags."""
        traces = query_api(f"{self.url}/api/traces", {"limit": 1000, **parameters}) or []
        return [
            span
            | {"tags": {tag["key"]: tag["value"] for tag in span["tags"]}}
            | {"service": trace["processes"][span["processID"]]["serviceName"]}
            for trace in traces
            for span in trace["spans"]
        ]


def under(parent: Any, spans: list[Any]) -> list[Any]:
    """The children of `parent` in order of their start, or the roots if it is `None`."""
    wanted = [parent["spanID"]] if parent else []
    children = (span for span in spans if [it["spanID"] for it in span["references"]] == wanted)
    return sorted(children, key=lambda span: span["startTime"])


def outline(spans: list[Any], parent: Any = None) -> list[str]:
    """Each span's name, indented under its parent's."""
    lines = []
    for span in under(parent, spans):
        lines += [span["operationName"], *(f"  {line}" for line in outline(spans, span))]
    return lines


def warnings(spans: list[Any]) -> list[tuple[str, list[str]]]:
    return [(span["operationName"], span["warnings"]) for span in spans if span["warnings"]]


@contextmanager
def run_jaeger(stack: Stack, sandbox: Sandbox) -> Iterator[Jaeger]:
    ports = free_ports(len(LISTENERS))
    address = {name: f"{LOOPBACK}:{port}" for name, port in zip(LISTENERS, ports, strict=True)}
    command = [
        # Or it traces its own queries, to a fixed port.
        *("env", "JAEGER_DISABLED=true"),
        stack.program("jaeger-all-in-one"),
        *(f"--{name}={value}" for name, value in address.items()),
        # So that spans are stored in the order of their arrival.
        "--collector.num-workers=1",
        f"--reporter.grpc.host-port={address['collector.grpc-server.host-port']}",
    ]
    url = f"http://{address['query.http-server.host-port']}"
    intake = f"http://{address['collector.http-server.host-port']}/api/traces"
    with sandbox.serve("jaeger", command, *ports[:4]), _relay(intake) as otlp_url:
        assert eventually(lambda: answers(f"{url}/api/services")), sandbox.stderr("jaeger")
        yield Jaeger(url, otlp_url)


@contextmanager
def _relay(intake: str) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            # A current Jaeger has no route for metrics either.
            status = HTTPStatus.NOT_FOUND
            if self.path == "/v1/traces":
                for spans in ExportTraceServiceRequest.FromString(body).resource_spans:
                    thrift = {"Content-Type": "application/x-thrift"}
                    fetch(Request(intake, jaeger_thrift.batch(spans), thrift))
                status = HTTPStatus.OK
            self.send_response(status)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
