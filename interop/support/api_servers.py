"""Runs the MCP servers that call an API, with toolspan or without it, and calls their tools."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

from support.api import Api
from support.collector import run_collector
from support.commands import toolspan
from support.processes import INSTALLED, INTEROP, PATIENCE, Sandbox
from support.spans import Log, Span, Spans

# It has no well-known format, and is longer than a line of a log.
TOKEN = "Zq7xK2mVb9TnW4cRj8LpHd5sYf3GuA6eXo1NiB0kMw8vQt2zCr7yPa4JgE9hUl6DoS3bFx5IcV1nTk8WmR2q"
SERVERS = {
    "httpx": (sys.executable, "-m", "peers.py_api_server"),
    # Node 20 ignores proxies.
    "fetch": (str(INSTALLED / "conda/bin/node"), str(INTEROP / "peers/ts_api_server.mjs")),
}


@dataclass
class Session:
    """Each request has a name for its id, by which a check finds its reply and its span."""

    requests: IO[str] = field(repr=False)
    output: IO[str] = field(repr=False)
    replies: dict[str, Any] = field(default_factory=dict)
    # These are filled when a traced session has ended.
    spans: Spans = field(default_factory=Spans, repr=False)
    logs: list[Log] = field(default_factory=list, repr=False)

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.requests, flush=True)

    def begin(self, name: str, tool: str, **arguments: Any) -> None:
        self.send(id=name, method="tools/call", params={"name": tool, "arguments": arguments})

    def wait(self, name: str) -> None:
        """Returns once the reply has come, or the server has ended."""
        while name not in self.replies and (line := self.output.readline()):
            if "id" in (message := json.loads(line)):
                self.replies[message["id"]] = message

    def call(self, name: str, tool: str, **arguments: Any) -> None:
        self.begin(name, tool, **arguments)
        self.wait(name)

    def text(self, name: str) -> str:
        return str(self.replies[name]["result"]["content"][0]["text"])

    def span(self, name: str) -> Span:
        [span] = (span for span in self.spans if span.get("jsonrpc.request.id") == name)
        return span

    def inside(self, name: str) -> Spans:
        return self.spans.under(self.span(name))


@contextmanager
def direct(sandbox: Sandbox, api: Api, command: Sequence[str]) -> Iterator[Session]:
    trust = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(api.ca))
    with (
        (sandbox.home / "server.err").open("w") as errors,
        subprocess.Popen(
            ["timeout", str(PATIENCE), *command],
            env=sandbox.environment | trust | {"TRACKER_TOKEN": TOKEN},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        session = Session(process.stdin, process.stdout)
        client = {"name": "by-hand", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        session.send(id="hello", method="initialize", params=hello)
        session.wait("hello")
        assert session.replies, sandbox.stderr("server")
        session.send(method="notifications/initialized")
        yield session
        process.communicate()


@contextmanager
def traced(
    sandbox: Sandbox,
    api: Api,
    server: Sequence[str],
    *options: str,
    protocol: str = "http/protobuf",
) -> Iterator[Session]:
    with run_collector(sandbox) as collector:
        export = [f"--otlp-endpoint={collector.url(protocol)}", f"--otlp-protocol={protocol}"]
        command = [*toolspan(sandbox, *export, *options), "--", *server]
        with direct(sandbox, api, command) as session:
            yield session
    session.spans, session.logs = Spans(collector.received), collector.logs
