"""The commands that a real host runs in its shell keep working under `toolspan agent`."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from peers.network import MCP_HOST, MCP_URL, OTHER_HOST
from support.billing import assert_billed, model_calls
from support.host_runs import REMOTE, agent, ask, configure, script_of
from support.hosts import HOSTS, PROGRAMS
from support.network import run_network
from support.processes import INTEROP, Sandbox

DOWNLOAD = shlex.join([str(INTEROP / "peers/shell_commands.sh"), MCP_HOST, OTHER_HOST])
DOWNLOADS = {
    f"{program} {server} ok"
    for program in ("curl", "git", "pip", "npm", "node", "python", "requests")
    for server in (MCP_HOST, OTHER_HOST)
}
# As the user's own tests might make it.
OTHER_MODEL = "model-of-the-tests"
REQUEST = {"model": OTHER_MODEL, "messages": [{"role": "user", "content": "Hello."}]}
CALL_A_MODEL = shlex.join(
    ["curl", "--silent", "--json", json.dumps(REQUEST), "https://api.anthropic.com/v1/messages"]
)
# A host's sandbox lets a command write only in the project and in temporary folders.
WRITE_OUTSIDE = "touch ~/outside"


def run_commands(sandbox, host, prefix, commands, sandboxed=False):
    configure(sandbox, host, {REMOTE: MCP_URL}, sandboxed)
    with run_network(sandbox, script_of(*map(host.shell_call, commands))) as network:
        return ask(network, host, prefix)


def results(run):
    return run.network.journal("bills")[-1]["results"]


def downloads(run):
    return set(re.findall(r"\w+ \S+ (?:ok$|failed: .*)", results(run)[0], re.MULTILINE))


@pytest.fixture(scope="module", params=PROGRAMS)
def host(request):
    return HOSTS[request.param]


@pytest.fixture(scope="module")
def run(tmp_path_factory, host):
    sandbox = Sandbox(tmp_path_factory.mktemp("commands"))
    return run_commands(sandbox, host, agent(), [DOWNLOAD, CALL_A_MODEL, "env"])


def test_downloads_work_from_an_opened_and_an_unopened_host(run):
    assert downloads(run) == DOWNLOADS
    [opened] = [line for line in run.summary if line.startswith("opened ")]
    assert MCP_HOST in opened
    assert OTHER_HOST not in opened
    # A notice, such as that a client refused the certificate, would come before this line.
    assert ": 1 run, " in run.summary[0]


def test_a_commands_model_call_stays_out_of_the_totals(run):
    bills = run.network.journal("bills")
    own = [bill for bill in bills if bill["model"] != OTHER_MODEL]
    assert len(own) == len(bills) - 1
    assert_billed(model_calls(run.network), own)
    assert run.summary[1].startswith(f"{sum(it['usage']['input'] for it in own):,} tokens in")
    assert "not counted: 1 model call by programs that the host ran" in run.summary


def test_printing_the_environment_is_no_finding(run):
    assert "TOOLSPAN_AGENT_PROXY=" in results(run)[2]
    assert run.network.spans.findings() == []


def test_each_results_context_tokens_are_known(run):
    tools = run.network.spans.having("gen_ai.tool.call.id")
    assert [bool(tool.get("toolspan.tokens.context")) for tool in tools] == [True] * 3


@pytest.fixture
def outside_tmp():
    """The hosts' sandboxes hide /tmp or leave it writable, and a user's home is not in there."""
    with TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


def test_downloads_work_in_the_hosts_sandbox(outside_tmp, host):
    prefixes = [[], agent()]
    sandboxes = [Sandbox(outside_tmp / name) for name in ("untraced", "traced")]

    def run_sandboxed(sandbox, prefix):
        return run_commands(sandbox, host, prefix, [DOWNLOAD, WRITE_OUTSIDE], sandboxed=True)

    with ThreadPoolExecutor() as pool:
        untraced, traced = pool.map(run_sandboxed, sandboxes, prefixes)

    # Or the sandbox was off, and the comparison proves nothing.
    assert [it.home for it in sandboxes if (it.home / "outside").exists()] == []
    assert downloads(untraced) == DOWNLOADS, results(untraced)[0]
    assert downloads(traced) == DOWNLOADS, results(traced)[0]
    assert_billed(model_calls(traced.network), traced.network.journal("bills"))
