"""Runs the stand-in network and a collector in a namespace, and gathers the evidence."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peers.model_script import Script
from peers.network import HTTPS_PORT, PROXY_PORT
from support import namespace
from support.collector import run_collector
from support.processes import LOOPBACK, Sandbox, eventually
from support.spans import Span, Spans

PROXY_URL = f"http://{LOOPBACK}:{PROXY_PORT}"
# toolspan's default, so that it needs no option.
COLLECTOR_PORT = 4318
# Where the company's staff name its CA.
CA_VARIABLES = (
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
)


@dataclass(frozen=True)
class Network:
    """What the stand-in and the collector received. It is complete once they have stopped."""

    sandbox: Sandbox
    received: list[Span] = field(repr=False)
    # Without the proxy, a program needs some other way to find the stand-in's hosts.
    has_proxy: bool = True

    @property
    def ca(self) -> Path:
        return _folder(self.sandbox) / "ca.pem"

    @property
    def variables(self) -> dict[str, str]:
        """The environment of one of the company's staff."""
        proxy = {"HTTPS_PROXY": PROXY_URL} if self.has_proxy else {}
        return {**proxy, **dict.fromkeys(CA_VARIABLES, str(self.ca))}

    @property
    def spans(self) -> Spans:
        return Spans(self.received)

    def journal(self, subject: str) -> list[dict[str, Any]]:
        """The subjects are `requests`, `bills`, `ledger`, `refusals`, `grants` and `secrets`."""
        path = _folder(self.sandbox) / f"{subject}.jsonl"
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@contextmanager
def run_network(sandbox: Sandbox, script: Script, *options: str) -> Iterator[Network]:
    """The block runs in the namespace. `options` are those of `peers.network`."""
    with (
        namespace.loopback_only(),
        run_collector(sandbox, COLLECTOR_PORT) as collector,
        run_stand_in(sandbox, script, *options),
    ):
        yield Network(sandbox, collector.received)


@contextmanager
def run_stand_in(sandbox: Sandbox, script: Script, *options: str) -> Iterator[None]:
    """The stand-in alone, for a caller that has a namespace and a collector of its own."""
    folder = _folder(sandbox)
    folder.mkdir()
    arguments = [f"--folder={folder}", f"--script={script.prompt()}", *options]
    command = [sys.executable, "-m", "peers.network", *arguments]
    toolspan = Path(os.environ["TOOLSPAN"])
    with sandbox.serve("network", command, PROXY_PORT, HTTPS_PORT):
        yield
        # A wrapper may still be exporting after its host has gone.
        assert eventually(lambda: toolspan not in namespace.programs().values())


def with_variables(variables: dict[str, str], command: Sequence[str]) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *command]


def _folder(sandbox: Sandbox) -> Path:
    return sandbox.home / "network"
