"""Every query of the dashboards and alerts, asked of a Prometheus that holds real runs."""

import json
import math
import re
from dataclasses import dataclass, replace

import pytest

from support.commands import toolspan
from support.grafana import BOARDS, PANELS, STEP_MS, WINDOW_MS, View, queries
from support.processes import Sandbox
from support.prometheus import Series, run_prometheus, run_receiver
from support.stack_runs import LOST, Runs, after_a_weekend, now

pytest_plugins = ["support.stack"]

DEMO, SIDECAR = "toolspan-demo", "mcp-server"
DEMO_AGENT = "toolspan-demo-agent"
TAPS = ["assistant", "gateway", DEMO_AGENT]
SERVERS = ["broken", "long", SIDECAR, "short", "slept", DEMO]
# Only this agent misses its cache.
FORGETFUL = "forgetful"
# Only a misbehaving server fills it.
FINDINGS = "Findings"
# Only a wrapper fills it.
TIME_SPLIT = "Time in the server and in its APIs"


@dataclass(frozen=True)
class Fed:
    view: View
    # A moment in the life of the long-lived process.
    between: int
    # And one between the long-lived tap's two runs.
    between_runs: int
    pushed: list[Series]
    # By service.
    scraped: dict[str, str]
    report: dict
    # What the demo printed.
    demo: str


@pytest.fixture(scope="module")
def fed(stack, tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("stack"))
    start = now()
    with run_receiver(stack, sandbox) as receiver:
        runs = Runs(sandbox, receiver)
        demo = runs.demo()
        runs.short_lived()
        between = runs.long_lived()
        runs.broken()
        scraped = {SIDECAR: runs.sidecar(stack)}
        runs.short_lived_agent()
        runs.forgetful_agent()
        between_runs, scraped["gateway"] = runs.long_lived_tap()
        pushed = receiver.series()
    report = json.loads(sandbox.run("report", toolspan(sandbox, "report", "--json")))
    with run_prometheus(stack, sandbox, pushed + after_a_weekend(pushed, between)) as prometheus:
        # A chart spreads a sample over the window that follows it.
        view = View(prometheus, start, now() + WINDOW_MS + STEP_MS)
        yield Fed(view, between, between_runs, pushed, scraped, report, demo)


@pytest.fixture
def view(fed):
    return fed.view


def test_no_panel_hides_behind_anothers_title():
    assert len(PANELS) == sum(len(board["panels"]) for board in BOARDS.values()) > 0


@pytest.mark.parametrize(("title", "column"), queries("calls", "tokens", "health"))
def test_every_query_has_data_for_the_demo_alone_and_for_a_sidecar_alone(view, title, column):
    filling = {FINDINGS: ["broken"], TIME_SPLIT: [DEMO]}.get(title, [DEMO, SIDECAR])
    for server in [".*", *filling]:
        shown = view.show(title, column, server=server)
        assert shown, server
        assert all(math.isfinite(point) for points in shown.values() for point in points), server


def test_variables_offer_what_ran(view):
    offered = {
        (name, each["name"]): view.options(board, each["name"], server=f"{DEMO}|assistant")
        for name, board in BOARDS.items()
        for each in board["templating"]["list"]
        if each["type"] == "query"
    }
    # A tool that is only listed still has a weight. An agent's own tools are no server's.
    tools = ["close_issue", "create_issue", "get_error_events", "search_errors", "search_issues"]
    assert offered == {
        ("calls", "server"): SERVERS,
        ("calls", "tool"): tools,
        ("tokens", "server"): SERVERS,
        ("tokens", "tool"): tools,
        ("health", "server"): sorted([*SERVERS, *TAPS, FORGETFUL]),
        ("agents", "agent"): sorted([*TAPS, FORGETFUL]),
    }


@pytest.mark.parametrize(("title", "column"), queries("calls", "tokens"))
def test_taps_add_nothing_to_the_servers_figures(view, title, column):
    assert view.show(title, column) == view.show(title, column, server="|".join(SERVERS))


def test_three_runs_of_five_calls_show_15(view):
    assert view.show("Tool calls", server="short") == {(): [15]}
    assert view.show("Tools", "Calls", server="short") == {("quote", "short"): [15]}
    assert view.show("Errors", server="short") == {(): [0]}


@pytest.mark.parametrize(("server", "calls"), [("short", 15), ("long", 7), ("slept", 3), (DEMO, 6)])
def test_a_rate_chart_adds_up_to_the_calls(view, server, calls):
    [rates] = view.show("Calls a minute, by server", server=server).values()
    assert sum(rates) * STEP_MS / 60_000 == pytest.approx(calls)


def test_only_the_part_inside_the_range_counts(fed, view):
    before, after = replace(view, end=fed.between), replace(view, start=fed.between)
    assert view.show("Tool calls", server="long") == {(): [7]}
    assert before.show("Tool calls", server="long") == {(): [4]}
    assert after.show("Tool calls", server="long") == {(): [3]}
    assert after.show("Tool calls", server="short") == {}


def test_calls_from_before_a_long_sleep_are_not_counted_again(view):
    assert view.show("Tool calls", server="slept") == {(): [3]}


def test_both_roles_are_counted(fed, view):
    names = {each.name for each in fed.pushed if each.labels["service_name"] == SIDECAR}
    assert "mcp_server_operation_duration_seconds_count" in names
    both = f"{DEMO}|{SIDECAR}"
    assert view.show("Servers", "Calls", server=both) == {(DEMO,): [6], (SIDECAR,): [3]}
    assert view.show("Servers", "Errors", server=both) == {(DEMO,): [1], (SIDECAR,): [1]}
    assert view.show("Error share", server=both) == {(): [pytest.approx(2 / 9)]}


def test_the_tool_variable_narrows_the_figures(view):
    assert view.show("Tool calls", tool="create_issue") == {(): [2]}
    assert view.show("Error share", tool="create_issue") == {(): [0.5]}


def test_latency_finds_the_demos_slow_call(view):
    # It sleeps for over a second, so no load on this machine can put it lower.
    for column in ["Mean", "p50", "p95"]:
        assert view.show("Tools", column)["search_issues", DEMO][0] > 1
    assert max(view.show("Latency by tool, p95")["search_issues", DEMO]) > 1


def test_the_time_split_agrees_with_the_report(fed, view):
    [time] = [each["time"] for each in fed.report["tools"] if each["tool"] == "search_issues"]
    assert view.show(TIME_SPLIT, "Total", tool="search_issues") == approx(
        {
            ("search_issues", DEMO, "own"): time["own_seconds"],
            ("search_issues", "127.0.0.1", DEMO, "api"): time["api_seconds"],
        }
    )


@pytest.mark.parametrize("server", [DEMO, "short"])
def test_tokens_agree_with_the_report(fed, view, server):
    tools = [each for each in fed.report["tools"] if each["server"] == server]
    costs = "Costliest tools, in estimated tokens"
    for title, column, field in [
        (costs, "Arguments", "argument_tokens"),
        (costs, "Results", "result_tokens"),
        ("Definitions by tool, in estimated tokens", "Tokens", "definition_tokens"),
    ]:
        reported = {(each["tool"], server): [each[field]] for each in tools if each[field]}
        assert view.show(title, column, server=server) == reported
    # Once, however many processes listed them.
    weight = view.show("Definitions by server, in estimated tokens", "Tokens", server=server)
    assert weight == {(server,): [sum(each["definition_tokens"] for each in tools)]}


def test_health_shows_only_what_went_wrong(view):
    assert view.show("Server failures") == {(): [1]}
    assert view.show("Gaps") == view.show("Spans dropped") == {(): [0]}


def test_a_taps_health_is_shown_but_it_has_no_mcp_traffic(view):
    taps = "|".join(TAPS)
    assert view.show("Spans exported a minute", server=taps).keys() == {(tap,) for tap in TAPS}
    assert view.show("Traffic a minute", server=taps) == {}
    assert view.show(FINDINGS, "Times", server=taps) == {}


def test_every_alert_runs_on_series_that_exist(view):
    assert view.alerts() == {"McpServerFailed": [{"service_name": "broken"}]}


@pytest.mark.parametrize("service", [SIDECAR, "gateway"])
def test_scraping_gives_the_same_names_and_labels_as_pushing(fed, service):
    scraped = {}
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", fed.scraped[service], re.MULTILINE):
        scraped.setdefault(name, set()).update(re.findall(r'(\w+)="', labels))
    asked = " ".join(each["expr"] for panel in PANELS.values() for each in panel["targets"])
    used = set(re.findall(r"\w+", asked))
    for series in fed.pushed:
        if series.labels["service_name"] == service and "session" not in series.name:
            assert series.labels.keys() & used <= scraped[series.name], series.name


# The agents dashboard

COST, UNPRICED = "Cost at list price, of known models only", "Input tokens with no price"
BY_MODEL, BY_TOOL = "Tokens and cost by model", "Tokens and cost by tool"
PRICED = ("priced", "assistant")
READ, GREP = ("Read", "assistant"), ("Grep", "assistant")
# Of one run of TURNS, in which Read's result adds 400 tokens to the input and Grep's 100.
INPUT, OUTPUT, HITS = 1000 + 1450 + 1600, 120, 1800
SECOND, THIRD = (550 * 2 + 900 * 0.2) / 1e6, (700 * 2 + 900 * 0.2) / 1e6
DOLLARS = (100 * 2 + 900 * 2.5 + OUTPUT * 10) / 1e6 + SECOND + THIRD


def approx(figures):
    return {key: [pytest.approx(value)] for key, value in figures.items()}


@pytest.mark.parametrize(("title", "column"), queries("agents"))
def test_every_query_has_data_for_either_kind_of_tap(view, title, column):
    # The demo's model neither streams nor fails.
    lacking = re.search("first chunk|errors (a minute|by type)", f"{title} {column}", re.IGNORECASE)
    for agent in [".*", *([FORGETFUL] if "cache misses" in title.lower() else TAPS)]:
        shown = view.show(title, column, agent=agent)
        assert bool(shown) == (agent != DEMO_AGENT or not lacking), agent
        assert all(math.isfinite(point) for points in shown.values() for point in points), agent


@pytest.mark.parametrize(
    ("title", "column", "expected"),
    [
        (COST, "A", {(): 3 * DOLLARS}),
        (UNPRICED, "A", {(): 0}),
        ("Input tokens", "A", {(): 3 * INPUT}),
        ("Output tokens", "A", {(): 3 * OUTPUT}),
        ("Cache hit rate", "A", {(): HITS / INPUT}),
        ("Runs", "A", {(): 3}),
        ("Model calls a run", "A", {(): 4}),
        ("Model errors", "A", {(): 3}),
        (BY_MODEL, "Input", {PRICED: 3 * INPUT}),
        (BY_MODEL, "Output", {PRICED: 3 * OUTPUT}),
        (BY_MODEL, "Cache hit rate", {PRICED: HITS / INPUT}),
        (BY_MODEL, "List price", {PRICED: 3 * DOLLARS}),
        (BY_TOOL, "Context tokens", {READ: 3 * 400, GREP: 3 * 100}),
        (BY_TOOL, "Carried tokens", {READ: 3 * 2 * 400, GREP: 3 * 100}),
        # A new result costs the full price of input. One that is sent again counts as cached,
        # because the input before it is within one block of what the cache held.
        (BY_TOOL, "Carried, at list price", {READ: 3 * 400 * 2.2e-6, GREP: 3 * 100 * 2e-6}),
        ("Runs by agent", "Runs", {("assistant",): 3}),
        ("Runs by agent", "Model calls a run", {("assistant",): 4}),
        ("Runs by agent", "Tool calls a run", {("assistant",): 2}),
        ("Model calls", "Calls", {PRICED: 12}),
        ("Model calls", "Errors", {PRICED: 3}),
        ("Model errors by type", "Errors", {("rate_limit_error", *PRICED): 3}),
    ],
)
def test_three_short_lived_agents_add_up(view, title, column, expected):
    assert view.show(title, column, agent="assistant") == approx(expected)


@pytest.mark.parametrize(
    ("title", "key", "expected"),
    [
        ("Cost a minute, at list price", PRICED, 3 * DOLLARS),
        ("Input tokens a minute", PRICED, 3 * INPUT),
        ("Carried tokens a minute", READ, 3 * 2 * 400),
        ("Model errors a minute", PRICED, 3),
    ],
)
def test_an_agents_rate_chart_adds_up(view, title, key, expected):
    assert sum(view.show(title)[key]) * STEP_MS / 60_000 == pytest.approx(expected)


def test_an_agents_ratio_charts_hold_steady(view):
    assert set(view.show("Cache hit rate by model")[PRICED]) == {HITS / INPUT}
    assert set(view.show("Model calls a run, by agent")["assistant",]) == {4}


def test_an_unknown_model_has_tokens_and_no_cost(fed, view):
    priced, unknown = ("priced", "gateway"), ("unknown", "gateway")
    assert view.show(BY_MODEL, "Input", agent="gateway") == {priced: [INPUT], unknown: [INPUT]}
    assert view.show(BY_MODEL, "List price", agent="gateway") == approx({priced: DOLLARS})
    assert view.show(UNPRICED) == {(): [INPUT]}

    before = replace(view, end=fed.between_runs)
    assert before.show(COST, agent="gateway") == {}
    assert before.show(BY_TOOL, "Carried tokens", agent="gateway")
    assert before.show(BY_TOOL, "Carried, at list price", agent="gateway") == {}


def test_only_a_taps_runs_inside_the_range_count(fed, view):
    after = replace(view, start=fed.between_runs)
    assert after.show("Runs") == {(): [1]}
    assert after.show(BY_MODEL, "Input") == {("priced", "gateway"): [INPUT]}
    assert after.show(BY_TOOL, "Carried tokens")["Read", "gateway"] == [800]
    assert after.show(UNPRICED) == {(): [0]}


def test_the_demos_figures_are_those_that_it_prints(fed, view):
    def shown(title):
        [[value]] = view.show(title, agent=DEMO_AGENT).values()
        return value

    bill = rf"{shown('Input tokens'):,.0f} +{shown('Output tokens'):.0f} +\${shown(COST):.4f}"
    assert re.search(rf"^{DEMO_AGENT} .* {bill}$", fed.demo, re.MULTILINE)
    for column in ["Context tokens", "Carried tokens"]:
        [tokens] = view.show(BY_TOOL, column)["get_error_events", DEMO_AGENT]
        assert re.search(rf"get_error_events .* {tokens:,.0f} ", fed.demo)
    assert (shown("Model calls a run"), shown("Cache hit rate"), shown("Model errors")) == (7, 0, 0)


def test_latency_finds_the_demos_thinking_time(view):
    # Its model sleeps for 120 ms, in the bucket from 80 ms, and a tool for over a second.
    model = ("scripted-model", DEMO_AGENT)
    for column in ["p50", "p95"]:
        assert view.show("Model calls", column)[model][0] > 0.08
    assert min(view.show("Model latency, p95")[model]) > 0.08
    assert view.show("Runs by agent", "Mean")[DEMO_AGENT,][0] > 1


def test_a_cache_miss_shows_with_its_cause_and_its_cost(view):
    columns = {"Misses": 1, "Lost tokens": LOST, "Lost, at list price": LOST * (2.5 - 0.2) / 1e6}
    for column, expected in columns.items():
        shown = view.show("Cache misses by cause", column)
        assert shown == {(FORGETFUL, "instructions"): [pytest.approx(expected)]}
