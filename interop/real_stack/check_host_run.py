"""A run of Claude Code goes through the Collector. Jaeger and Prometheus agree with the report."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest

from peers.network import API_HOST
from real_stack.running import JAEGER, PROMETHEUS, run_stack
from support import namespace
from support.grafana import STEP_MS, WINDOW_MS, View, follow, searches
from support.jaeger import outline, warnings
from support.network import Network, run_stand_in
from support.processes import Sandbox, eventually
from support.stack import query_api
from support.stack_runs import now
from support.tracker_run import RUN, SCRIPT, ask_tracker, whole_trace

SERVER, AGENT = "tracker", "claude"
# The first is toolspan's default, with its default endpoint.
EXPORTS = {"http": [], "grpc": ["--otlp-protocol=grpc"]}


@dataclass(frozen=True)
class Stored:
    model: str
    report: Any
    spans: list[Any]
    view: View

    def tags(self, name: str) -> Any:
        [span] = [span for span in self.spans if span["operationName"] == name]
        return span["tags"]


@pytest.fixture(scope="module", params=EXPORTS)
def stored(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Stored]:
    sandbox = Sandbox(tmp_path_factory.mktemp("hostrun"))
    network, start = Network(sandbox, received=[]), now()
    with namespace.loopback_only(), run_stack(sandbox):
        with run_stand_in(sandbox, SCRIPT):
            ask_tracker(network, *EXPORTS[request.param])
        report = json.loads(sandbox.run("report", [os.environ["TOOLSPAN"], "report", "--json"]))
        # A chart spreads a sample over the window that follows it.
        view = View(PROMETHEUS, start, now() + WINDOW_MS + STEP_MS)
        await_metrics(view, report)
        model = network.journal("bills")[-1]["model"]
        yield Stored(model, report, await_trace(whole_trace(model)), view)


def await_metrics(view: View, report: Any) -> None:
    """The Collector answers toolspan before it has passed anything on."""
    tokens = sum(session["input_tokens"] for session in report["sessions"])
    wanted = {"Runs": 1, "Input tokens": tokens, "Tool calls": 2}
    eventually(lambda: all(view.show(title) == {(): [wanted[title]]} for title in wanted))


def await_trace(expected: list[str]) -> list[Any]:
    def stored_names() -> set[str]:
        urls = (f"{JAEGER.url}/api/services/{service}/operations" for service in (AGENT, SERVER))
        return {name for url in urls for name in query_api(url, {}) or []}

    # A trace that is read while a parent is missing keeps a warning for good.
    eventually(lambda: stored_names() >= {line.strip() for line in expected})
    eventually(lambda: len(JAEGER.search(RUN)) >= len(expected))
    return JAEGER.search(RUN)


def test_one_trace_leads_from_the_prompt_to_the_apis_status(stored: Stored) -> None:
    assert outline(stored.spans) == whole_trace(stored.model)
    assert len(stored.spans) == len(outline(stored.spans))
    assert not warnings(stored.spans)
    assert stored.tags(f"GET {API_HOST}")["http.response.status_code"] == 200
    assert stored.tags(f"POST {API_HOST}")["http.response.status_code"] == 401
    assert "HTTPStatusError" in stored.tags("tools/call create_issue")["toolspan.logs"]
    assert {span["operationName"] for span in stored.spans if span["tags"].get("error")} == {
        "execute_tool mcp__tracker__create_issue",
        "tools/call create_issue",
        f"POST {API_HOST}",
    }


def test_the_trace_has_the_reports_model_calls(stored: Stored) -> None:
    [run] = stored.report["agent_runs"]
    by_id = {span["spanID"]: span["tags"] for span in stored.spans}
    assert len(run["turns"]) == 3
    for reported in [run, *run["turns"]]:
        tags = by_id[reported["span_id"]]
        assert tags["gen_ai.usage.input_tokens"] == reported["input_tokens"]
        assert tags["gen_ai.usage.output_tokens"] == reported["output_tokens"]
        assert tags["toolspan.cost.usd"] == pytest.approx(reported["cost_usd"])


def called_tools(stored: Stored) -> list[Any]:
    tools = [tool for tool in stored.report["tools"] if tool["calls"]]
    assert len(tools) == 2
    return tools


def test_the_trace_has_the_reports_tool_calls(stored: Stored) -> None:
    for tool in called_tools(stored):
        call = stored.tags(f"tools/call {tool['tool']}")
        assert call["toolspan.tokens.arguments"] == tool["argument_tokens"]
        assert call["toolspan.tokens.result"] == tool["result_tokens"]
        asked = stored.tags(f"execute_tool mcp__{SERVER}__{tool['tool']}")
        assert asked["toolspan.tokens.context"] == tool["context_tokens"]


def test_the_dashboards_links_find_the_trace(stored: Stored) -> None:
    for board, service, tool in [
        ("calls", SERVER, "create_issue"),
        ("tokens", SERVER, "create_issue"),
        ("agents", AGENT, "mcp__tracker__create_issue"),
    ]:
        # Before 2.17, Jaeger's memory store finds nothing for `error=true`.
        urls = [url for url in searches(board) if "error" not in url]
        assert urls
        for url in urls:
            found = follow(JAEGER, url, service, tool, stored.model)
            assert stored.spans[0]["traceID"] in {span["traceID"] for span in found}, url


@pytest.mark.parametrize(
    ("title", "column", "field"),
    [
        ("Tools", "Calls", "calls"),
        ("Tools", "Errors", "errors"),
        ("Costliest tools, in estimated tokens", "Arguments", "argument_tokens"),
        ("Costliest tools, in estimated tokens", "Results", "result_tokens"),
    ],
)
def test_the_tools_panels_agree_with_the_report(
    stored: Stored, title: str, column: str, field: str
) -> None:
    reported = {(tool["tool"], SERVER): [tool[field]] for tool in called_tools(stored)}
    assert stored.view.show(title, column) == reported


def test_the_definitions_agree_with_the_report(stored: Stored) -> None:
    [server] = [each for each in stored.report["servers"] if each["server"] == SERVER]
    for column, field in [("Tokens", "definition_tokens"), ("Tools", "listed_tools")]:
        shown = stored.view.show("Definitions by server, in estimated tokens", column)
        assert shown == {(SERVER,): [server[field]]}


@pytest.mark.parametrize(
    ("title", "field"),
    [
        ("Cost at list price, of known models only", "cost_usd"),
        ("Input tokens", "input_tokens"),
        ("Output tokens", "output_tokens"),
        ("Runs", "runs"),
        ("Model calls a run", "model_calls"),
    ],
)
def test_the_agents_totals_agree_with_the_report(stored: Stored, title: str, field: str) -> None:
    [session] = stored.report["sessions"]
    assert stored.view.show(title) == {(): [pytest.approx(session[field])]}


@pytest.mark.parametrize(
    ("column", "field"),
    [
        ("Context tokens", "context_tokens"),
        ("Carried tokens", "carried_tokens"),
        ("Carried, at list price", "carried_cost_usd"),
    ],
)
def test_what_the_results_cost_agrees_with_the_report(
    stored: Stored, column: str, field: str
) -> None:
    assert stored.view.show("Tokens and cost by tool", column) == {
        (f"mcp__{SERVER}__{tool['tool']}", AGENT): [pytest.approx(tool[field])]
        for tool in called_tools(stored)
    }
