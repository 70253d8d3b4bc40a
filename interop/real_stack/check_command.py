"""How `dashboards/run.py` starts and stops, and that it stays on this machine."""

import os
import re
import signal
import socket
import subprocess
from collections.abc import Iterator

import pytest

from real_stack.running import COLLECTOR_URL, JAEGER, Pushed, command, run_stack
from support import namespace
from support.processes import LOOPBACK, PATIENCE, Sandbox, eventually
from support.stack import query_api
from support.stack_runs import Runs, run_agent

PROGRAMS = ["collector", "jaeger", "prometheus"]


@pytest.fixture(autouse=True)
def _in_a_namespace() -> Iterator[None]:
    with namespace.loopback_only():
        yield


def running() -> dict[str, int]:
    return {path.name: pid for pid, path in namespace.programs().items() if path.name in PROGRAMS}


def network_counters() -> dict[str, int]:
    """The kernel's counters for this namespace, such as `IpOutNoRoutes`."""
    lines = subprocess.check_output(["nstat", "-asz"], text=True).splitlines()
    return {name: int(count) for name, count, _rate in map(str.split, lines[1:])}


def fail_to_start(sandbox: Sandbox) -> str:
    ended = subprocess.run(
        command(sandbox), env=sandbox.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (ended.returncode, ended.stdout) == (1, "")
    assert running() == {}
    return ended.stderr


def test_it_listens_only_on_loopback_and_says_where(sandbox: Sandbox) -> None:
    # The config files read this variable, which the user may have set for something else.
    with run_stack(sandbox, "LISTEN_HOST=0.0.0.0"):
        sockets = subprocess.check_output(["ss", "-Hlntu"], text=True).splitlines()
    listening = {line.split()[4] for line in sockets}
    printed = set(re.findall(r"http://(\S+)", (sandbox.home / "stack.out").read_text()))
    assert {address.rpartition(":")[0] for address in listening} == {LOOPBACK}
    assert printed <= listening
    # Jaeger's gRPC API is on a port that the kernel chooses.
    assert len(listening - printed) == 1


def test_it_calls_nothing_else_and_does_not_trace_itself(sandbox: Sandbox) -> None:
    with run_stack(sandbox):
        Runs(sandbox, Pushed()).demo()
        assert eventually(lambda: bool(JAEGER.search({"service": "toolspan-demo"})))
        Runs(sandbox, Pushed()).short_lived()
        assert eventually(lambda: bool(JAEGER.search({"service": "short"})))
        services = query_api(f"{JAEGER.url}/api/services", {})
    assert sorted(services) == ["short", "toolspan-demo", "toolspan-demo-agent"]
    # Any other address has no route here, and looking a name up would send a datagram.
    counters = network_counters()
    for name in ["IpOutNoRoutes", "Ip6OutNoRoutes", "UdpOutDatagrams", "Udp6OutDatagrams"]:
        assert counters[name] == 0, name


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_all_three(sandbox: Sandbox, stop: signal.Signals) -> None:
    with run_stack(sandbox) as stack:
        assert sorted(running()) == PROGRAMS
        os.killpg(stack.pid, stop)
        assert stack.wait(PATIENCE) == 0
    assert running() == {}
    assert sandbox.stderr("stack") == ""


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_death_of_one_stops_the_others(sandbox: Sandbox, program: str) -> None:
    with run_stack(sandbox) as stack:
        os.kill(running()[program], signal.SIGKILL)
        assert stack.wait(PATIENCE) == 1
    assert running() == {}
    assert sandbox.stderr("stack").startswith(f"{program} was ended by signal 9.")


def test_each_taken_port_is_named(sandbox: Sandbox) -> None:
    with socket.create_server((LOOPBACK, 4317)), socket.create_server((LOOPBACK, 9090)):
        complaint = fail_to_start(sandbox)
    assert f"collector cannot listen on {LOOPBACK}:4317: Address already in use." in complaint
    assert f"prometheus cannot listen on {LOOPBACK}:9090: Address already in use." in complaint


def test_a_program_that_cannot_start_shows_why(sandbox: Sandbox) -> None:
    in_the_way = sandbox.home / "data/metrics"
    in_the_way.parent.mkdir()
    in_the_way.touch()
    complaint = fail_to_start(sandbox)
    assert complaint.startswith("prometheus exited with status")
    assert "not a directory" in complaint


def test_the_last_metrics_outlast_a_restart(sandbox: Sandbox) -> None:
    with run_stack(sandbox):
        run_agent(sandbox, COLLECTOR_URL)
    with run_stack(sandbox):
        [runs] = Pushed().series("gen_ai_invoke_agent_duration_seconds_count")
    assert max(runs.samples.values()) == 1
