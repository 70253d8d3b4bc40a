"""Spans of a real server and of the demo, read back from a real Jaeger's query API."""

from collections import Counter

import pytest

from support.commands import EVERYTHING_SERVER, TS_CLIENT, over_stdio, toolspan
from support.grafana import BOARDS, follow, searches
from support.jaeger import run_jaeger, under, warnings
from support.processes import Sandbox, eventually
from support.stack_runs import run_agent
from support.wire import Wire

pytest_plugins = ["support.stack"]

DEMO, AGENT = "toolspan-demo", "toolspan-demo-agent"
TOOLS = ["search_errors"] * 2 + ["get_error_events", "search_issues"] + ["create_issue"] * 2
# How many requests each of those calls makes to the server's API.
REQUESTS = [1, 1, 1, 4, 1, 1]


@pytest.fixture(scope="module")
def jaeger(stack, tmp_path_factory):
    with run_jaeger(stack, Sandbox(tmp_path_factory.mktemp("jaeger"))) as jaeger:
        yield jaeger


@pytest.fixture(scope="module")
def demo(jaeger, tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("demo"))
    sandbox.run("demo", toolspan(sandbox, "demo", f"--otlp-endpoint={jaeger.otlp_url}"))
    # A run, 7 model calls, each tool call from both sides, and the API's requests.
    return await_spans(jaeger, AGENT, 1 + 7 + 2 * len(TOOLS) + sum(REQUESTS))


def await_spans(jaeger, agent, count):
    # By its root, which comes last: a trace that is read without it keeps a warning for good.
    run = {"service": agent, "operation": f"invoke_agent {agent}"}
    assert eventually(lambda: len(jaeger.search(run)) >= count)
    return jaeger.search(run)


def names(spans):
    return [span["operationName"] for span in spans]


def tool_calls(spans):
    return [span for span in spans if span["operationName"].startswith("execute_tool ")]


def test_each_request_to_a_real_server_is_there_once(jaeger, sandbox):
    log = sandbox.home / "wire.jsonl"
    wrapper = toolspan(sandbox, "--name=everything", f"--otlp-endpoint={jaeger.otlp_url}")
    target = over_stdio([*wrapper, "--", *EVERYTHING_SERVER])
    sandbox.run("client", [*TS_CLIENT, f"--wire={log}", *target])
    sent = Counter((request.key.method, request.key.id) for request in Wire.read(log).requests)

    def found():
        tags = [span["tags"] for span in jaeger.search({"service": "everything"})]
        requests = [each for each in tags if "jsonrpc.request.id" in each]
        return Counter((each["mcp.method.name"], each["jsonrpc.request.id"]) for each in requests)

    eventually(lambda: found() == sent)
    assert found() == sent
    echoes = tool_calls(jaeger.search({"service": "everything", "operation": "execute_tool echo"}))
    assert echoes
    assert all(span["tags"]["toolspan.tokens.result"] > 0 for span in echoes)
    # Jaeger takes no metrics, which is no cause for complaint.
    assert "toolspan:" not in sandbox.stderr("client")


def test_the_demo_is_one_trace(demo):
    [root] = [span for span in demo if not span["references"]]
    assert root["operationName"] == f"invoke_agent {AGENT}"
    assert {span["traceID"] for span in demo} == {root["traceID"]}
    steps, chat = under(root, demo), "chat scripted-model"
    assert names(steps[::2]) == [chat] * 7
    assert names(steps[1::2]) == [f"execute_tool {tool}" for tool in TOOLS]
    for step, tool, requests in zip(steps[1::2], TOOLS, REQUESTS, strict=True):
        [call] = under(step, demo)
        assert (step["service"], call["service"]) == (AGENT, DEMO)
        assert call["operationName"] == f"tools/call {tool}"
        assert len(under(call, demo)) == requests
        assert step["tags"]["toolspan.tokens.context_method"] == "measured"
    assert len(demo) == 1 + len(steps) + len(TOOLS) + sum(REQUESTS)
    billed = sum(step["tags"]["gen_ai.usage.input_tokens"] for step in steps[::2])
    assert root["tags"]["gen_ai.usage.input_tokens"] == billed
    # Where Jaeger says that a parent is missing, or that a clock is off.
    assert not warnings(demo)
    failed = names(span for span in demo if span["tags"].get("error"))
    assert sorted(failed) == [
        "POST 127.0.0.1",
        "execute_tool create_issue",
        "tools/call create_issue",
    ]


def test_a_session_is_one_timeline(jaeger, sandbox):
    # With no recording, the wrapper's calls are not joined to the agent's.
    options = ["--trace-per=session", "--no-record", "--name=unjoined"]
    sandbox.run("demo", toolspan(sandbox, "demo", f"--otlp-endpoint={jaeger.otlp_url}", *options))

    def session():
        return jaeger.search({"service": "unjoined", "operation": "session unjoined"})

    assert eventually(lambda: len(tool_calls(session())) == len(TOOLS))
    spans = session()
    [root] = [span for span in spans if not span["references"]]
    assert names(tool_calls(under(root, spans))) == [f"execute_tool {tool}" for tool in TOOLS]
    assert not warnings(spans)
    assert sorted(names(span for span in spans if span["tags"].get("error"))) == [
        "POST 127.0.0.1",
        "execute_tool create_issue",
    ]


@pytest.mark.usefixtures("demo")
@pytest.mark.parametrize("board", BOARDS)
def test_the_dashboards_links_find_traces(jaeger, board):
    service = AGENT if board == "agents" else DEMO
    for url in searches(board):
        if "gen_ai_request_model" not in url:
            assert follow(jaeger, url, service, "create_issue"), url
        if "gen_ai_tool_name" in url:
            assert bool(follow(jaeger, url, service, "search_errors")) == ("error" not in url), url


@pytest.mark.usefixtures("demo")
def test_a_models_links_find_its_calls_and_its_errors(jaeger, sandbox):
    run_agent(sandbox, jaeger.otlp_url)
    await_spans(jaeger, "assistant", 1 + 4 + 2)
    urls = [url for url in searches("agents") if "gen_ai_request_model" in url]
    assert urls
    for url in urls:
        assert follow(jaeger, url, "assistant", model="priced"), url
        assert not follow(jaeger, url, "assistant", model="scripted-model"), url
        # Only a tool fails in the demo.
        assert bool(follow(jaeger, url, AGENT, model="scripted-model")) == ("error" not in url), url
