"""Plays a session of several prompts through a real host, against the model that keeps a ledger."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from peers.model_script import Script
from support.host_runs import agent, configure, host_command, script_of, toolspan_lines
from support.hosts import Host, ToolCall
from support.network import Network, run_network, with_variables
from support.processes import INTEROP, Sandbox
from support.spans import Span

Json = dict[str, Any]

# Dollars for a million tokens. The checks price the ledger with these.
FRESH, OUTPUT, READ, WRITTEN = 4, 20, 0.4, 5
PRICE = f"--price=*={FRESH},{OUTPUT},{READ},{WRITTEN}"
TOOLS = ("read_log", "read_map")


@dataclass
class Session:
    host: Host
    network: Network
    # toolspan's summary after each prompt.
    summaries: list[list[str]] = field(default_factory=list)
    began: float = field(default_factory=time.time)

    def set_habits(self, server: str, tools: Sequence[str] = TOOLS, start_seconds: int = 0) -> None:
        habits = {"tools": tools, "start_seconds": start_seconds}
        (self.network.sandbox.home / f"{server}.json").write_text(json.dumps(habits))

    def ask(self, prompt: str, *options: str) -> None:
        """Each prompt has a process of its own, which resumes the conversation."""
        host, sandbox, name = self.host, self.network.sandbox, f"host-{len(self.summaries)}"
        arguments = host.resuming(prompt) if self.summaries else host.headless(prompt)
        sandbox.run(name, host_command(self.network, host, agent(PRICE), *options, *arguments))
        self.summaries.append(toolspan_lines(sandbox.stderr(name)))

    def report(self, *options: str) -> Json:
        command = [os.environ["TOOLSPAN"], "report", "--json", *options]
        return dict(json.loads(self.network.sandbox.run("report", command)))

    def row(self) -> Json:
        [row] = self.report("--session=last")["sessions"]
        return dict(row)

    def ledger(self, script: str | None = None) -> list[Json]:
        return [it for it in self.network.journal("ledger") if script in (None, it["script"])]

    def span_of(self, entry: Json) -> Span:
        [span] = [it for it in self.network.spans if it.get("gen_ai.response.id") == entry["id"]]
        return span


@contextmanager
def run_session(
    sandbox: Sandbox, host: Host, servers: Sequence[str], scripts: Mapping[str, Sequence[ToolCall]]
) -> Iterator[Session]:
    """`scripts` has the calls that the model makes, one in each turn, after a word in a prompt."""

    def wrapped(name: str) -> list[str]:
        server = [sys.executable, str(INTEROP / "peers/py_costly_server.py")]
        command = [os.environ["TOOLSPAN"], f"--name={name}", "--", *server]
        return with_variables(sandbox.environment, [*command, str(sandbox.home / f"{name}.json")])

    configure(sandbox, host, {name: wrapped(name) for name in servers})
    played = [Script(word, [[call] for call in calls], True) for word, calls in scripts.items()]
    metered = f"--metered={json.dumps(list(map(asdict, played)))}"
    with run_network(sandbox, script_of(), metered) as network:
        session = Session(host, network)
        for name in servers:
            session.set_habits(name)
        yield session


def cost(entries: Sequence[Json]) -> float:
    return float(
        sum(_cost_of_first(it, it["input"]) + it["output"] * OUTPUT / 1e6 for it in entries)
    )


def cost_of_result(entries: Sequence[Json], call_id: str) -> tuple[int, float]:
    """The tokens and the dollars of one result, in all the calls that sent it."""
    tokens, dollars = 0, 0.0
    for entry in entries:
        if size := entry["parts"].get(f"result {call_id}"):
            end = entry["result_ends"][call_id]
            tokens += size
            dollars += _cost_of_first(entry, end) - _cost_of_first(entry, end - size)
    return tokens, dollars


def _cost_of_first(entry: Json, tokens: int) -> float:
    read = min(tokens, entry["cache_read"])
    written = min(tokens - read, entry["cache_write"])
    return float(read * READ + written * WRITTEN + (tokens - read - written) * FRESH) / 1e6
