"""npm's launcher is invisible.

Each check also runs on the binary alone, which shows what to expect. Node 20 runs the binary as a
child, and Node 24 replaces itself with it.
"""

import os
import pty
import random
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from packages.files import NPM_BINARY, NPM_LAUNCHER
from packages.machine import Machine
from support.processes import INSTALLED, PATIENCE, eventually

LAUNCHER = "node_modules/.bin/toolspan"
NEW_NODE = str(INSTALLED / "conda/bin/node")
WAIT = "echo ready; while :; do sleep 0.05; done"
# Prints who sent the first SIGINT, which is 0 for a terminal, and any that follows within a second.
COUNT_INTERRUPTS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
print(signal.sigwaitinfo([signal.SIGINT]).si_pid, signal.sigtimedwait([signal.SIGINT], 1))
"""


@dataclass(frozen=True)
class Toolspan:
    machine: Machine
    command: list[str]

    def wrapping(self, *server: str) -> list[str]:
        return [*self.command, "--no-otlp", "--no-record", "--", *server]

    def run(self, *server: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            self.wrapping(*server),
            input=given,
            capture_output=True,
            env=self.machine.environment,
            timeout=PATIENCE,
        )

    @contextmanager
    def start(self, script: str) -> Iterator[subprocess.Popen[bytes]]:
        """The block begins once the script has printed `ready`."""
        process = subprocess.Popen(
            self.wrapping("sh", "-c", script),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.machine.environment,
            start_new_session=True,
        )
        with process:
            try:
                assert process.stdout
                assert process.stdout.readline() == b"ready\n"
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module", autouse=True)
def _stop_ignoring_signals() -> None:
    """A background job ignores these, and its children would too. A handler is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.default_int_handler)


@pytest.fixture(scope="module")
def machine(tmp_path_factory: pytest.TempPathFactory) -> Machine:
    machine = Machine(tmp_path_factory.mktemp("launcher"))
    machine.run("npm", ["npm", "install", "--prefix=.", NPM_LAUNCHER, NPM_BINARY])
    return machine


@pytest.fixture(params=["binary", "child", "execve"])
def toolspan(request: pytest.FixtureRequest, machine: Machine) -> Toolspan:
    [binary] = machine.home.glob("node_modules/@toolspan/*/bin/toolspan")
    launcher = str(machine.home / LAUNCHER)
    # This keeps the child's case covered on a machine whose own Node is new.
    without_execve = "--import=data:text/javascript,delete process.execve"
    commands = {
        "binary": [str(binary)],
        "child": ["node", without_execve, launcher],
        "execve": [NEW_NODE, launcher],
    }
    return Toolspan(machine, commands[request.param])


def test_bytes_and_the_end_of_input_pass(toolspan: Toolspan) -> None:
    given = random.Random(1).randbytes(1 << 20)
    finished = toolspan.run("sh", "-c", "cat; echo ended >&2", given=given)
    assert (finished.stdout, finished.stderr) == (given, b"ended\n")


def test_arguments_and_variables_pass(toolspan: Toolspan) -> None:
    arguments = ["", "a b", "--inspect", "--", "$HOME", "é"]
    printed = toolspan.run("sh", "-c", 'printf "%s|" "$@"', "sh", *arguments).stdout.decode()
    assert printed.split("|")[:-1] == arguments
    variables = toolspan.run("cat", "/proc/self/environ").stdout.decode().split("\0")[:-1]
    assert set(variables) == {"=".join(it) for it in toolspan.machine.environment.items()}


def test_the_server_ignores_no_signal_for_nodes_sake(toolspan: Toolspan) -> None:
    def masks(status: bytes) -> list[bytes]:
        return [line for line in status.splitlines() if line.startswith((b"SigIgn", b"SigBlk"))]

    command = ["cat", "/proc/self/status"]
    assert masks(toolspan.run(*command).stdout) == masks(subprocess.check_output(command)) != []


@pytest.mark.parametrize("status", [0, 3, 255])
def test_the_exit_status_passes(toolspan: Toolspan, status: int) -> None:
    assert toolspan.run("sh", "-c", f"exit {status}").returncode == status


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM"])
def test_the_server_decides_what_a_signal_means(toolspan: Toolspan, name: str) -> None:
    with toolspan.start(f"trap 'echo caught; exit 7' {name}; {WAIT}") as process:
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.communicate(timeout=PATIENCE)[0] == b"caught\n"
        assert process.returncode == 7


@pytest.mark.parametrize("name", ["HUP", "INT", "TERM", "USR1", "PIPE", "KILL"])
def test_death_by_a_signal_passes(toolspan: Toolspan, name: str) -> None:
    finished = toolspan.run("sh", "-c", f"kill -{name} $$")
    assert (finished.returncode, finished.stderr) == (-signal.Signals[f"SIG{name}"], b"")


def test_the_host_sees_the_server_close_its_output(toolspan: Toolspan) -> None:
    with toolspan.start("echo ready; exec >&-; read line") as process:
        assert process.stdout
        os.set_blocking(process.stdout.fileno(), False)
        assert eventually(lambda: process.stdout is not None and process.stdout.read() == b"")
        assert process.poll() is None


def test_a_terminals_interrupt_arrives_once(toolspan: Toolspan) -> None:
    command = toolspan.wrapping("python3", "-c", COUNT_INTERRUPTS)
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        env=toolspan.machine.environment,
        preexec_fn=lambda: take_terminal(terminal),
    ) as process:
        assert process.stdout
        assert process.stdout.readline() == b"ready\n"
        os.write(keyboard, b"\x03")
        assert process.communicate(timeout=PATIENCE)[0] == b"0 None\n"
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 0


def take_terminal(terminal: int) -> None:
    """Makes `terminal` this process's controlling terminal and its stdin."""
    os.setsid()
    os.dup2(os.open(os.ttyname(terminal), os.O_RDWR), 0)


def test_a_missing_or_broken_binary_is_named(tmp_path: Path) -> None:
    machine = Machine(tmp_path)
    toolspan = Toolspan(machine, [str(tmp_path / LAUNCHER)])
    machine.run("npm", ["npm", "install", "--prefix=.", NPM_LAUNCHER])
    missing = toolspan.run("cat")
    assert (missing.returncode, missing.stdout, missing.stderr.count(b"\n")) == (127, b"", 1)
    assert missing.stderr.startswith(b"toolspan: the package @toolspan/linux-")

    machine.run("npm", ["npm", "install", "--prefix=.", NPM_BINARY])
    [binary] = tmp_path.glob("node_modules/@toolspan/*/bin/toolspan")
    binary.chmod(0o644)
    broken = toolspan.run("cat")
    assert broken.returncode == 126
    assert broken.stderr.decode() == f"toolspan: cannot run {binary}: EACCES\n"
