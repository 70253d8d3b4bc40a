"""A long session takes no more CPU time and memory, for each byte of its traffic, than a short one.

Run it with `-s` to see the figures.
"""

import json
import os
import sys
from dataclasses import astuple, dataclass
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from support.commands import toolspan
from support.processes import LOOPBACK, Sandbox, eventually, free_ports

TURNS = (125, 250, 500)
# CPU time is noisy on a busy machine. What grew with the square of the turns would be 4 times over.
SLACK = 2
# A process inherits its parent's peak memory, so a small one starts the report.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Use:
    tap_seconds: float
    tap_kib: int
    report_seconds: float
    report_kib: int


def call_of(turn):
    arguments = json.dumps({"page": turn})
    return {"type": "function_call", "call_id": f"c{turn}", "name": "read", "arguments": arguments}


class Model(BaseHTTPRequestHandler):
    """OpenAI's Responses API. It calls a tool in every turn."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        turn = int(self.headers["X-Turn"])
        cached = {"cached_tokens": 100 * turn}
        usage = {"input_tokens": 100 * turn + 100, "input_tokens_details": cached}
        usage["output_tokens"] = 10
        reply = {"id": f"r{turn}", "status": "completed", "output": [call_of(turn)], "usage": usage}
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_request(self, *_):
        pass


@pytest.fixture(scope="module")
def upstream():
    with ThreadingHTTPServer((LOOPBACK, 0), Model) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def converse(port, turns, is_chained):
    """Gives the bytes of the traffic."""
    history, traffic = [{"role": "user", "content": "Read it all."}], 0
    for turn in range(turns):
        request = {"model": "gpt-5", "tools": [{"type": "function", "name": "read"}]}
        if is_chained and turn > 0:
            request |= {"previous_response_id": f"r{turn - 1}", "input": history[-1:]}
        body = json.dumps({"input": history, **request})
        connection = HTTPConnection(LOOPBACK, port)
        connection.request("POST", "/v1/responses", body, {"X-Turn": str(turn), "Session-Id": "s"})
        traffic += len(body) + len(connection.getresponse().read())
        result = {"call_id": f"c{turn}", "output": f"This is page {turn}. " * 5}
        history += [call_of(turn), {"type": "function_call_output", **result}]
    return traffic


def measure(sandbox, upstream, turns, is_chained):
    def recorded():
        files = sandbox.home.rglob("runs/*/*.jsonl")
        return sum(file.read_text().count('"type":"model_response"') for file in files)

    [port] = free_ports(1)
    options = [f"--upstream={upstream}", f"--listen={LOOPBACK}:{port}", "--no-otlp"]
    with sandbox.serve("tap", toolspan(sandbox, "model", *options), port) as tap:
        traffic = converse(port, turns, is_chained)
        assert eventually(lambda: recorded() == turns)
        ticks = Path(f"/proc/{tap.pid}/stat").read_text().split()[13:15]
        peak = Path(f"/proc/{tap.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    command = [sys.executable, "-ISc", MEASURE, *toolspan(sandbox, "report", "--json")]
    [run] = json.loads(sandbox.run("report", command))["agent_runs"]
    assert run["tools"][0]["carried_tokens"] == sum(90 * turn for turn in range(turns))
    seconds, kib = sandbox.stderr("report").split()
    tap_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return traffic, Use(tap_seconds, int(peak), float(seconds), int(kib))


@pytest.mark.parametrize("is_chained", [False, True], ids=["whole-history", "previous-response"])
def test_time_and_memory_grow_no_faster_than_the_traffic(tmp_path_factory, upstream, is_chained):
    figures = []
    for turns in TURNS:
        sandbox = Sandbox(tmp_path_factory.mktemp("long"))
        figures.append(measure(sandbox, upstream, turns, is_chained))
        print(turns, *figures[-1])
    (short_traffic, short), (long_traffic, long) = figures[0], figures[-1]
    for before, after in zip(astuple(short), astuple(long), strict=True):
        assert after / before <= SLACK * long_traffic / short_traffic
