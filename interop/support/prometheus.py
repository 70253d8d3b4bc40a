"""A real Prometheus, holding what toolspan pushed.

Debian's build has no OTLP receiver. So VictoriaMetrics receives and names the samples, and they are
copied over. Its own answers would not do, as its functions differ from Prometheus's.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any, Protocol
from urllib.parse import urlencode

from support.collector import run_collector
from support.processes import LOOPBACK, Sandbox, eventually, free_ports
from support.stack import DASHBOARDS, Stack, answers, fetch, query_api

CONFIG = DASHBOARDS / "prometheus/prometheus.yml"


@dataclass(frozen=True)
class Series:
    name: str
    labels: dict[str, str]
    # By time, in milliseconds.
    samples: dict[int, float]


class Receiver(Protocol):
    """Somewhere to push metrics, and to read them back."""

    @property
    def otlp_url(self) -> str: ...

    def series(self, selector: str) -> list[Series]: ...


@dataclass(frozen=True)
class VictoriaMetrics:
    url: str
    otlp_url: str

    def series(self, selector: str = '{__name__!=""}') -> list[Series]:
        fetch(f"{self.url}/internal/force_flush")
        lines = fetch(f"{self.url}/api/v1/export?{urlencode({'match[]': selector})}").splitlines()
        return [
            Series(
                each["metric"].pop("__name__"),
                each["metric"],
                dict(zip(each["timestamps"], each["values"], strict=True)),
            )
            for each in map(json.loads, lines)
        ]


@dataclass(frozen=True)
class Prometheus:
    url: str

    def ask(self, path: str, parameters: dict[str, object]) -> Any:
        return query_api(f"{self.url}/api/v1/{path}", parameters)


@contextmanager
def run_receiver(stack: Stack, sandbox: Sandbox) -> Iterator[VictoriaMetrics]:
    """VictoriaMetrics, behind a collector that parts metrics from spans as the stack's does."""
    port, http_port, grpc_port = free_ports(3)
    url = f"http://{LOOPBACK}:{port}"
    victoria = [
        stack.program("victoria-metrics"),
        f"-httpListenAddr={LOOPBACK}:{port}",
        f"-storageDataPath={sandbox.home / 'victoria'}",
        "-opentelemetry.usePrometheusNaming",
    ]
    router = [
        str(distribution("rotel").locate_file("rotel/rotel-agent")),
        "start",
        f"--otlp-http-endpoint={LOOPBACK}:{http_port}",
        f"--otlp-grpc-endpoint={LOOPBACK}:{grpc_port}",
        "--exporter=otlp",
        "--otlp-exporter-protocol=http",
        f"--otlp-exporter-metrics-endpoint={url}/opentelemetry/v1/metrics",
    ]
    with sandbox.serve("victoria", victoria, port), run_collector(sandbox) as spans:
        router.append(f"--otlp-exporter-endpoint={spans.http_url}")
        with sandbox.serve("router", router, http_port, grpc_port):
            yield VictoriaMetrics(url, f"http://{LOOPBACK}:{http_port}")


@contextmanager
def run_prometheus(stack: Stack, sandbox: Sandbox, held: Sequence[Series]) -> Iterator[Prometheus]:
    """With the stack's own configuration and rules."""
    [config] = stack.read_yaml(CONFIG)
    promoted = {name.replace(".", "_") for name in config["otlp"]["promote_resource_attributes"]}
    # VictoriaMetrics makes a label of every resource attribute; Prometheus only of those named.
    resource = ("service_", "telemetry_", "k8s_", "process_", "host_", "scope_")
    lines = []
    for series in sorted(held, key=lambda series: series.name):
        labels = ",".join(
            f"{name}={json.dumps(value)}"
            for name, value in series.labels.items()
            if name in promoted or not name.startswith(resource)
        )
        for time, value in sorted(series.samples.items()):
            lines.append(f"{series.name}{{{labels}}} {value} {time / 1000}\n")
    samples, data = sandbox.home / "samples.txt", sandbox.home / "prometheus"
    samples.write_text("".join(lines) + "# EOF\n")
    backfill = ["tsdb", "create-blocks-from", "openmetrics", str(samples), str(data)]
    sandbox.run("backfill", [stack.program("promtool"), *backfill])

    [port] = free_ports(1)
    url = f"http://{LOOPBACK}:{port}"
    command = [
        stack.program("prometheus"),
        f"--config.file={CONFIG}",
        f"--storage.tsdb.path={data}",
        f"--web.listen-address={LOOPBACK}:{port}",
    ]
    with sandbox.serve("prometheus", command, port):
        assert eventually(lambda: answers(f"{url}/-/ready")), sandbox.stderr("prometheus")
        yield Prometheus(url)
