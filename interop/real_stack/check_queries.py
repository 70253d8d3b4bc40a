"""Every query of the dashboards and alerts finds its series, as Prometheus itself names them."""

import math
from collections.abc import Iterator

import pytest

from real_stack.running import PROMETHEUS, Pushed, run_stack
from support import namespace
from support.grafana import BOARDS, STEP_MS, WINDOW_MS, View, queries
from support.processes import Sandbox
from support.stack_runs import Runs, now


@pytest.fixture(scope="module")
def view(tmp_path_factory: pytest.TempPathFactory) -> Iterator[View]:
    sandbox, start = Sandbox(tmp_path_factory.mktemp("stack")), now()
    with namespace.loopback_only(), run_stack(sandbox):
        runs = Runs(sandbox, Pushed())
        runs.demo()
        runs.short_lived()
        runs.broken()
        runs.short_lived_agent()
        runs.forgetful_agent()
        # A chart spreads a sample over the window that follows it.
        yield View(PROMETHEUS, start, now() + WINDOW_MS + STEP_MS)


@pytest.mark.parametrize(("title", "column"), queries(*BOARDS))
def test_every_query_has_data(view: View, title: str, column: str) -> None:
    shown = view.show(title, column)
    assert shown
    assert all(math.isfinite(point) for points in shown.values() for point in points)


@pytest.mark.parametrize("board", BOARDS)
def test_every_menu_has_options(view: View, board: str) -> None:
    menus = [each for each in BOARDS[board]["templating"]["list"] if each["type"] == "query"]
    assert menus
    for menu in menus:
        assert view.options(BOARDS[board], menu["name"]), menu["name"]


def test_short_lived_processes_add_up(view: View) -> None:
    assert view.show("Tool calls", server="short") == {(): [15]}
    assert view.show("Runs", agent="assistant") == {(): [3]}


def test_every_alert_runs_on_series_that_exist(view: View) -> None:
    assert view.alerts() == {"McpServerFailed": [{"service_name": "broken"}]}
