"""Starts `dashboards/run.py`, and reads what its programs hold."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from support import namespace
from support.jaeger import Jaeger
from support.processes import LOOPBACK, Sandbox, eventually
from support.prometheus import Prometheus, Series
from support.stack import DASHBOARDS

COLLECTOR_URL = f"http://{LOOPBACK}:4318"
JAEGER = Jaeger(f"http://{LOOPBACK}:16686", COLLECTOR_URL)
PROMETHEUS = Prometheus(f"http://{LOOPBACK}:9090")


@dataclass(frozen=True)
class Pushed:
    """The metrics that have gone through the Collector."""

    otlp_url: str = COLLECTOR_URL

    def series(self, selector: str) -> list[Series]:
        return [
            Series(
                each["metric"].pop("__name__"),
                each["metric"],
                {round(time * 1000): float(value) for time, value in each["values"]},
            )
            for each in PROMETHEUS.ask("query", {"query": f"{selector}[1h]"})["result"]
        ]


def command(sandbox: Sandbox) -> list[str]:
    assert not namespace.has_way_out(), "the stack's ports are fixed, so it needs a namespace"
    return [sys.executable, str(DASHBOARDS / "run.py"), f"--data={sandbox.home / 'data'}"]


@contextmanager
def run_stack(sandbox: Sandbox, *variables: str) -> Iterator[subprocess.Popen[bytes]]:
    def is_ready() -> bool:
        return "Ready." in (sandbox.home / "stack.out").read_text()

    with sandbox.serve("stack", ["env", *variables, *command(sandbox)]) as process:
        eventually(lambda: process.poll() is not None or is_ready())
        assert is_ready(), sandbox.stderr("stack")
        yield process
