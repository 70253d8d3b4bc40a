"""Real toolspan runs whose figures are known, for the dashboards to show."""

import json
import re
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from threading import Thread
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from support.commands import PY_SERVER, toolspan
from support.processes import INTEROP, LOOPBACK, Sandbox, eventually, free_ports
from support.prometheus import Receiver, Series
from support.stack import CHECKOUT, Stack, answers, fetch

CALLS = '__name__=~"mcp_.+_operation_duration_seconds_count", mcp_method_name="tools/call"'
TWO_DAYS_MS = 2 * 24 * 3600 * 1000
RUNS = "gen_ai_invoke_agent_duration_seconds_count"
PRICE = "--price=priced=2,10,0.2,2.5"
# The tool that each reply asks for, and its uncached input, cache reads, cache writes and output.
Turn = tuple[str | None, int, int, int, int]
TURNS: list[Turn] = [("Read", 100, 0, 900, 50), ("Grep", 550, 900, 0, 50), (None, 700, 900, 0, 20)]
LOST = 20_000
# Sends each of its arguments to the model API, whatever the answer.
HOST = """
import http.client, os, sys, urllib.parse
api = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"])
for body in sys.argv[1:]:
    connection = http.client.HTTPConnection(api.netloc)
    path = api.path.rstrip("/") + "/v1/messages"
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    connection.getresponse().read()
"""


@dataclass(frozen=True)
class Runs:
    sandbox: Sandbox
    receiver: Receiver

    def demo(self) -> str:
        printed = self.sandbox.run("demo", self._toolspan("demo", "--price=scripted-model=3,15"))
        self._await_calls("toolspan-demo", 6)
        self._await_runs("toolspan-demo-agent", 1)
        return printed

    def short_lived_agent(self) -> None:
        """Three processes of one run each."""
        for _ in range(3):
            run_agent(self.sandbox, self.receiver.otlp_url)
        self._await_runs("assistant", 3)

    def forgetful_agent(self) -> None:
        """One run whose instructions change, so that its second turn misses the cache."""
        options = ["--name=forgetful", PRICE, "--via=base-url"]
        bodies = map(json.loads, _host("priced")[4:6])
        changed = [json.dumps({**body, "system": f"It is {at}."}) for at, body in enumerate(bodies)]
        with _model_api([("Read", 0, 0, LOST, 50), (None, 0, 0, LOST + 100, 20)]) as url:
            host = [sys.executable, "-c", HOST, *changed]
            command = [*self._toolspan("agent", *options), "--", *host]
            self.sandbox.run("agent", ["env", f"ANTHROPIC_BASE_URL={url}", *command])
        self._await_runs("forgetful", 1)

    def long_lived_tap(self) -> tuple[int, str]:
        """A run of an unknown model, a moment, then a priced run. Gives the moment and /metrics."""
        listen, admin = free_ports(2)
        options = [f"--listen={LOOPBACK}:{listen}", f"--admin={LOOPBACK}:{admin}", PRICE]
        options += ["--name=gateway", "--otel=OTEL_METRIC_EXPORT_INTERVAL=500"]
        host = ["env", f"ANTHROPIC_BASE_URL=http://{LOOPBACK}:{listen}"]

        def is_pushed_twice() -> bool:
            # The first push to hold the run may have read its tokens just before they were counted.
            runs = self.receiver.series(f'{RUNS}{{service_name="gateway"}}')
            return any(len(series.samples) > 1 for series in runs)

        with _model_api() as url:
            command = self._toolspan("model", f"--upstream={url}", *options)
            with self.sandbox.serve("gateway", command, listen, admin):
                self.sandbox.run("host", [*host, *_host("unknown")])
                assert eventually(is_pushed_twice)
                between = now()
                self.sandbox.run("host", [*host, *_host("priced")])
                self._await_runs("gateway", 2)
                scraped = fetch(f"http://{LOOPBACK}:{admin}/metrics")
        return between, scraped

    def short_lived(self) -> None:
        """Three processes of five calls each."""

        async def run() -> None:
            async with self._wrapped("short") as client:
                await _quote(client, 5)

        for _ in range(3):
            anyio.run(run)
        self._await_calls("short", 15)

    def long_lived(self) -> int:
        """One process: four calls, then the moment that is returned, then three more."""

        async def run() -> int:
            async with self._wrapped("long") as client:
                await _quote(client, 4)
                self._await_calls("long", 4)
                between = now()
                await _quote(client, 3)
            return between

        between = anyio.run(run)
        self._await_calls("long", 7)
        return between

    def broken(self) -> None:
        """A server that writes a stray line, and dies with a request unanswered."""
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
        wrapper = [*self._toolspan("--name=broken"), "--", "sh", "-c", "read _; echo oh; exit 3"]
        self.sandbox.run("broken", ["sh", "-c", 'echo "$0" | "$@"; test $? = 3', request, *wrapper])
        failed = 'toolspan_server_failures_total{service_name="broken"}'
        assert eventually(lambda: self._sum(failed) == 1)

    def sidecar(self, stack: Stack) -> str:
        """Two calls and a failure, with the Kubernetes example's arguments. Gives /metrics."""
        upstream, listen, admin = free_ports(3)
        container = sidecar_container(stack)
        here = {
            "--upstream": f"http://{LOOPBACK}:{upstream}/mcp",
            "--listen": f"{LOOPBACK}:{listen}",
            "--admin": f"{LOOPBACK}:{admin}",
        }
        ours = {*here, "--otlp-endpoint", "--state-dir"}
        kept = [each for each in container["args"] if each.partition("=")[0] not in ours]
        command = self._toolspan(*kept, *(f"{name}={value}" for name, value in here.items()))

        async def run() -> None:
            async with Client(streamable_http_client(f"http://{LOOPBACK}:{listen}/mcp")) as client:
                await _quote(client, 2)
                assert (await client.call_tool("renew", {"title": "Emma"})).is_error

        server = [*PY_SERVER, "--transport=streamable-http", f"--port={upstream}"]
        with (
            self.sandbox.serve("server", server, upstream),
            self.sandbox.serve("sidecar", command, listen, admin),
        ):
            for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
                assert answers(f"http://{LOOPBACK}:{admin}{container[probe]['httpGet']['path']}")
            anyio.run(run)
            metrics = f"http://{LOOPBACK}:{admin}/metrics"
            failure = re.compile(r'^mcp_.+_count.+tool_name="renew"', re.MULTILINE)
            assert eventually(lambda: bool(failure.search(fetch(metrics))))
            scraped = fetch(metrics)
        # From the push that SIGTERM brings on.
        self._await_calls("mcp-server", 3)
        return scraped

    def _toolspan(self, *arguments: str) -> list[str]:
        return toolspan(self.sandbox, *arguments, f"--otlp-endpoint={self.receiver.otlp_url}")

    @asynccontextmanager
    async def _wrapped(self, name: str) -> AsyncIterator[Client]:
        command = [*self._toolspan(f"--name={name}"), "--", *PY_SERVER]
        env = {"HOME": str(self.sandbox.home), "PYTHONPATH": str(INTEROP)}
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        server = StdioServerParameters(command=command[0], args=command[1:], env=env)
        with (self.sandbox.home / f"{name}.err").open("a") as log:
            async with Client(stdio_client(server, errlog=log)) as client:
                yield client

    def _sum(self, selector: str) -> float:
        return sum(max(series.samples.values()) for series in self.receiver.series(selector))

    def _await_calls(self, server: str, count: int) -> None:
        selector = f'{{{CALLS}, service_name="{server}"}}'
        assert eventually(lambda: self._sum(selector) >= count), (server, self._sum(selector))

    def _await_runs(self, agent: str, count: int) -> None:
        selector = f'{RUNS}{{service_name="{agent}"}}'
        assert eventually(lambda: self._sum(selector) >= count), (agent, self._sum(selector))


def run_agent(sandbox: Sandbox, otlp_url: str | None, model: str = "priced") -> None:
    """One run of `assistant`: a refusal, then `TURNS`, streamed."""
    export = f"--otlp-endpoint={otlp_url}" if otlp_url else "--no-otlp"
    agent = toolspan(sandbox, "agent", "--name=assistant", PRICE, export)
    with _model_api() as url:
        upstreams = [f"{api}_BASE_URL={url}" for api in ["ANTHROPIC", "OPENAI", "GOOGLE_GEMINI"]]
        sandbox.run("agent", ["env", *upstreams, *agent, "--", *_host(model)])


def now() -> int:
    return time.time_ns() // 1_000_000


def sidecar_container(stack: Stack) -> Any:
    deployment, _service = stack.read_yaml(CHECKOUT / "deploy/kubernetes.yaml")
    return deployment["spec"]["template"]["spec"]["initContainers"][0]


def after_a_weekend(held: Sequence[Series], between: int) -> list[Series]:
    """The long-lived process again, as if its laptop had slept for two days at `between`."""
    return [
        replace(
            series,
            labels=series.labels | {"service_name": "slept"},
            samples={
                time - TWO_DAYS_MS if time <= between else time: value
                for time, value in series.samples.items()
            },
        )
        for series in held
        if series.labels["service_name"] == "long"
    ]


async def _quote(client: Client, times: int) -> None:
    await client.list_tools()
    for _ in range(times):
        assert not (await client.call_tool("quote", {"passage": "It is a truth."})).is_error


def _block(tool: str | None) -> dict[str, object]:
    if tool is None:
        return {"type": "text", "text": "Done."}
    return {"type": "tool_use", "id": f"toolu_{tool}", "name": tool, "input": {}}


def _host(model: str) -> list[str]:
    messages: list[object] = [{"role": "user", "content": "Find the bug."}]
    bodies = []
    for tool, *_ in TURNS:
        bodies.append(json.dumps({"model": model, "stream": True, "messages": messages}))
        result = {"type": "tool_result", "tool_use_id": f"toolu_{tool}", "content": "Some code."}
        messages.append({"role": "assistant", "content": [_block(tool)]})
        messages.append({"role": "user", "content": [result]})
    # The first is refused, so it goes twice.
    return [sys.executable, "-c", HOST, bodies[0], *bodies]


def _stream(model: str, tool: str | None, fresh: int, read: int, written: int, output: int) -> str:
    usage = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    events: dict[str, dict[str, object]] = {
        "message_start": {"message": {"role": "assistant", "model": model, "usage": usage}},
        "content_block_start": {"index": 0, "content_block": _block(tool)},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop, "usage": {"output_tokens": output}},
        "message_stop": {},
    }
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n"
        for name, data in events.items()
    )


@contextmanager
def _model_api(turns: Sequence[Turn | None] = (None, *TURNS)) -> Iterator[str]:
    """Anthropic's API, as far as `_host` needs it. A turn of `None` is refused."""
    script = cycle(turns)
    refusal = {"type": "error", "error": {"type": "rate_limit_error", "message": "Not now."}}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            model = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
            turn = next(script)
            body = (_stream(model, *turn) if turn else json.dumps(refusal)).encode()
            self.send_response(HTTPStatus.OK if turn else HTTPStatus.TOO_MANY_REQUESTS)
            self.send_header("Content-Type", "text/event-stream" if turn else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
