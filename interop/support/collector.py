"""A real OTLP collector, rotel, which hands what it accepts to a sink in this process."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from threading import Thread

from support.processes import LOOPBACK, Sandbox, free_ports
from support.spans import Log, Span, decode, decode_logs


@dataclass(frozen=True)
class Collector:
    http_url: str
    grpc_url: str
    # These grow while the collector runs, and are complete once it has stopped.
    received: list[Span]
    logs: list[Log]

    def url(self, protocol: str) -> str:
        return self.grpc_url if protocol == "grpc" else self.http_url


@contextmanager
def run_collector(sandbox: Sandbox, http_port: int | None = None) -> Iterator[Collector]:
    received: list[Span] = []
    logs: list[Log] = []
    with _sink(received, logs) as sink_port:
        free_port, grpc_port = free_ports(2)
        http_port = http_port or free_port
        command = [
            str(distribution("rotel").locate_file("rotel/rotel-agent")),
            "start",
            f"--otlp-http-endpoint={LOOPBACK}:{http_port}",
            f"--otlp-grpc-endpoint={LOOPBACK}:{grpc_port}",
            "--exporter=otlp",
            f"--otlp-exporter-endpoint=http://{LOOPBACK}:{sink_port}",
            "--otlp-exporter-protocol=http",
            # A retry after a slow answer would look like a duplicate span.
            "--otlp-exporter-request-timeout=120s",
        ]
        with sandbox.serve("rotel", command, http_port, grpc_port):
            yield Collector(
                f"http://{LOOPBACK}:{http_port}", f"http://{LOOPBACK}:{grpc_port}", received, logs
            )


@contextmanager
def _sink(received: list[Span], logs: list[Log]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            # Metrics are accepted too, and dropped.
            if self.path == "/v1/traces":
                received.extend(decode(gzip.decompress(body)))
            elif self.path == "/v1/logs":
                logs.extend(decode_logs(gzip.decompress(body)))
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
