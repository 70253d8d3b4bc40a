"""Runs the Collector, Jaeger and Prometheus on loopback, without containers, until Ctrl-C."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

DASHBOARDS = Path(__file__).resolve().parent
BUILT = DASHBOARDS.parent / "target/stack"
LOOPBACK = "127.0.0.1"
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
START_SECONDS = 120
# A program that takes longer to stop is killed.
STOP_SECONDS = 20
POLL_SECONDS = 0.2
# How much of its log is shown when a program fails.
LOG_LINES = 10


class StackError(Exception):
    """The stack cannot start, or cannot go on."""


@dataclass(frozen=True)
class Program:
    name: str
    arguments: list[str]
    # What each port is for. The first speaks HTTP.
    ports: Mapping[int, str]
    # A path on the first port, and the status that it has once the program is ready.
    probe: tuple[str, HTTPStatus]

    def is_ready(self) -> bool:
        path, status = self.probe
        connection = HTTPConnection(LOOPBACK, next(iter(self.ports)), timeout=START_SECONDS)
        try:
            connection.request("GET", path)
            return connection.getresponse().status == status
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


@dataclass(frozen=True)
class Running:
    program: Program
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        if (status := self.process.poll()) is None:
            return
        if status < 0:
            raise self.failure(f"was ended by signal {-status}")
        raise self.failure(f"exited with status {status}")

    def failure(self, fate: str) -> StackError:
        lines = self.log.read_text(errors="replace").splitlines()[-LOG_LINES:]
        return StackError("\n  ".join([f"{self.program.name} {fate}. {self.log} ends:", *lines]))


def programs(data: Path) -> list[Program]:
    """The Collector starts last and stops first, so that it can always pass on what it holds."""
    prometheus = Program(
        "prometheus",
        [
            f"--config.file={DASHBOARDS / 'prometheus/prometheus.yml'}",
            f"--storage.tsdb.path={data / 'metrics'}",
            f"--web.listen-address={LOOPBACK}:9090",
            "--web.enable-otlp-receiver",
        ],
        {9090: "query API"},
        ("/-/ready", HTTPStatus.OK),
    )
    jaeger = Program(
        "jaeger",
        [f"--config={DASHBOARDS / 'jaeger.yaml'}"],
        {16686: "query API", 14318: "spans from the Collector"},
        ("/api/services", HTTPStatus.OK),
    )
    collector = Program(
        "collector",
        [f"--config={DASHBOARDS / 'collector.yaml'}"],
        {4318: "OTLP over HTTP", 4317: "OTLP over gRPC"},
        ("/v1/traces", HTTPStatus.METHOD_NOT_ALLOWED),
    )
    return [prometheus, jaeger, collector]


def check_ports(stack: list[Program]) -> None:
    taken = []
    for program in stack:
        for port in program.ports:
            try:
                socket.create_server((LOOPBACK, port)).close()
            except OSError as error:
                reason = os.strerror(error.errno or 0)
                taken.append(f"{program.name} cannot listen on {LOOPBACK}:{port}: {reason}.")
    if taken:
        remedy = "Stop the program that listens there. If it is this stack, it is already running."
        raise StackError("\n".join([*taken, remedy]))


@contextmanager
def start(program: Program, data: Path) -> Iterator[Running]:
    log = data / f"{program.name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [BUILT / program.name, *program.arguments],
            # No variable of the user's may move a listener, name a proxy or turn on telemetry.
            env={},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Ctrl-C then reaches only this script, which stops the programs in order.
            start_new_session=True,
        )
    try:
        yield Running(program, process, log)
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def supervise(stack: list[Program], data: Path) -> None:
    """Returns after a signal. However it ends, every program has stopped by then."""
    # A handler that raised could interrupt the stopping, and leave a program behind.
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: signals.append(received))

    with ExitStack() as stopping:
        started = []
        for program in stack:
            started.append(running := stopping.enter_context(start(program, data)))
            deadline = time.monotonic() + START_SECONDS
            while not program.is_ready():
                if signals:
                    return
                running.check()
                if time.monotonic() > deadline:
                    raise running.failure(f"was not ready after {START_SECONDS} s")
                time.sleep(POLL_SECONDS)
        announce(stack, data)
        while not signals:
            for running in started:
                running.check()
            time.sleep(POLL_SECONDS)


def announce(stack: list[Program], data: Path) -> None:
    for program in reversed(stack):
        for port, purpose in program.ports.items():
            print(f"{program.name:12}{f'http://{LOOPBACK}:{port}':24}{purpose}")
    print("These builds of Jaeger and Prometheus have no web pages. See docs/guides/stack.md.")
    print(f"Logs and metrics are in {data}.")
    print("Ready. Ctrl-C stops all three.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=BUILT / "data",
        metavar="FOLDER",
        help="where the logs and Prometheus's metrics go (default: target/stack/data)",
    )
    data = parser.parse_args().data.absolute()
    stack = programs(data)
    try:
        data.mkdir(parents=True, exist_ok=True)
        if subprocess.run([DASHBOARDS / "programs/build"], check=False).returncode != 0:
            raise StackError("The build failed.")
        check_ports(stack)
        supervise(stack, data)
    except (StackError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("The build was interrupted.")


if __name__ == "__main__":
    main()
