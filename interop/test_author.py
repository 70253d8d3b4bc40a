"""`call`, `replay`, `snapshot` and `diff`, against the SDKs' servers."""

import json
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from support.author import finish
from support.commands import EVERYTHING_SERVER, PY_SERVER, toolspan
from support.servers import run_everything_server, run_py_server

OLDEST, OLD, NEW = "2024-11-05", "2025-11-25", "2026-07-28"
# A server on stdio and on HTTP, and a call whose result has a schema.
SERVERS = {
    "everything": (
        EVERYTHING_SERVER,
        run_everything_server,
        ["get-structured-content", "location=Chicago"],
    ),
    "python": (PY_SERVER, run_py_server, ["count_shelves", "shelves=2"]),
}


@pytest.fixture
def reach(sandbox):
    """Gives the arguments by which toolspan reaches a server."""
    with ExitStack() as stack:

        def reach(server, transport):
            command, serve, _ = SERVERS[server]
            if transport == "stdio":
                return ["--", *command]
            return ["--url", stack.enter_context(serve(sandbox, transport))]

        yield reach


# server-everything lacks the new revision, so the client has to fall back by itself.
@pytest.mark.parametrize(
    ("server", "transport", "asked", "spoken"),
    [
        ("everything", "stdio", None, OLD),
        ("everything", "streamable-http", None, OLD),
        ("everything", "sse", OLDEST, OLDEST),
        ("python", "stdio", None, NEW),
        ("python", "stdio", OLD, OLD),
        ("python", "streamable-http", None, NEW),
        ("python", "streamable-http", OLD, OLD),
        ("python", "sse", None, OLD),
    ],
)
def test_all_four_commands(sandbox, reach, server, transport, asked, spoken):
    target = ([f"--protocol={asked}"] if asked else []) + reach(server, transport)
    call = SERVERS[server][2]

    def run(*arguments, target=target):
        return finish(sandbox, [*toolspan(sandbox, *arguments), *target])[1]

    assert "ok in " in run("call", *call, "--tee=before.jsonl")
    replayed = run("replay", "before.jsonl", "--exact", f"--allow={call[0]}", "--tee=after.jsonl")
    assert "ok → ok" in replayed

    run("snapshot", "--out=surface.json")
    snapshot = json.loads((sandbox.home / "surface.json").read_text())
    assert snapshot["protocol"] == spoken
    assert snapshot["prompts"]
    assert snapshot["resources"]
    checked = run("snapshot", "--check=surface.json", "--format=junit")
    suite = ElementTree.fromstring(checked[checked.index("<testsuites") :])
    assert suite.get("failures") == "0"
    assert f"tool {call[0]}" in [case.get("name") for case in suite.iter("testcase")]

    diff = json.loads(run("diff", "before.jsonl", "after.jsonl", "--json", target=[]))
    [figures] = [item["figures"] for item in diff["items"] if item["name"] == call[0]]
    assert (figures["calls"]["before"], figures["calls"]["after"]) == (1, 1)

    # The client's traffic was traced, and is healthy. A busy machine may start a server slowly.
    report = json.loads(run("report", "--json", target=[]))
    assert sum(tool["calls"] for tool in report["tools"]) == 2
    assert {finding["kind"] for finding in report["findings"]} <= {"slow_start"}


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_a_tool_that_needs_input_says_so(sandbox, reach, revision):
    command = toolspan(sandbox, "call", "lend", "title=Emma", f"--protocol={revision}")
    _, output = finish(sandbox, [*command, *reach("python", "stdio")], status=1)
    assert "elicitation" in output


def test_a_tool_that_requires_a_task_gets_one(sandbox, reach):
    command = toolspan(sandbox, "call", "simulate-research-query", "topic=tea")
    _, output = finish(sandbox, [*command, *reach("everything", "stdio")])
    assert "Research Report: tea" in output
