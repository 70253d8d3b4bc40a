"""The page shows each run's and each session's own figures, as `report --json` has them."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from support.agreement import assert_agrees, report_of
from support.browser import go, open_row, open_tab, open_ui, pane, rows
from support.commands import toolspan
from support.processes import Sandbox
from support.puppet_model import Agent, run_tap

TRACEPARENT = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("agents"))
    with run_tap(sandbox) as (url, _):
        twice = Agent(url, "twice", TRACEPARENT)
        for tokens in (111, 222):
            twice.prompt("Where is it?")
            twice.turn(tokens)

        unbilled = Agent(url, "unbilled")
        unbilled.prompt("Count the books.")
        unbilled.turn(68, "Glob", "many")
        unbilled.turn(None, "Glob", "more")
        unbilled.turn(None)

        bumpy = Agent(url, "bumpy", {"x-claude-code-prompt-id": "1"})
        bumpy.system = "You keep a library of maps."
        bumpy.prompt("Find the atlas.\nThen shelve it.")
        bumpy.turn(5000, "Read", "page " * 3000)
        bumpy.ask_for_title()
        bumpy.fail(529)
        bumpy.fail(529)
        bumpy.turn(8100, "Read", "the index", cached=4999)
        bumpy.ask_for_title()
        bumpy.system = "You keep a different library."
        bumpy.turn(8200, "Read", "the map")
        bumpy.turn(8300, cached=8199)

        locked_out = Agent(url, "locked-out")
        locked_out.prompt("Let me in.")
        locked_out.fail(401)
    return sandbox


@pytest.fixture(scope="module")
def report(recorded):
    return report_of(recorded)


@pytest.fixture(scope="module")
def page(browser, recorded):
    with open_ui(browser, recorded) as page:
        yield page


def open_run(page, report, session, index=0):
    span = [run for run in report["agent_runs"] if run["session"] == session][index]["span_id"]
    go(page, f"#/trace?of={span}")
    expect(rows(page).first).to_have_id(f"span-{span}")


def tile(page, name):
    return page.locator(".tiles div", has=page.get_by_text(name, exact=True)).locator("dd")


def test_the_page_agrees_with_the_report(page, report):
    assert_agrees(page, report)


def test_the_demos_page_agrees_with_its_report(demo, after_demo):
    assert_agrees(demo, report_of(after_demo))


def test_runs_that_share_a_trace_have_their_own_figures_and_their_session_has_the_sum(page, report):
    open_run(page, report, "twice", 1)
    expect(tile(page, "Input")).to_have_text("222")
    expect(page.locator(".bar")).to_have_attribute("title", re.compile("^Turn 1: 222 tokens"))
    page.get_by_role("link", name="Whole trace").click()
    rows(page, "invoke_agent").nth(1).click()
    page.get_by_role("link", name="Session", exact=True).click()
    expect(tile(page, "Input")).to_have_text("333")


def test_calls_without_usage_make_a_lower_bound_everywhere(page, report, recorded):
    # One is the run's, and one its session's.
    assert recorded.run("text", toolspan(recorded, "report")).count(">68") == 2
    open_run(page, report, "unbilled")
    expect(tile(page, "Input")).to_have_text(">68")
    rows(page).first.click()
    expect(pane(page)).to_contain_text("Tokens in>68 (as reported; some model calls had no usage)")
    go(page, "#/calls?q=invoke_agent")
    expect(page.locator(".calls [role=option]", has_text=">68")).to_have_count(1)


def test_built_in_tools_are_listed_with_their_weight(page):
    go(page, "#/tools")
    expect(page.locator("#host_tools tbody tr").first).to_contain_text(
        re.compile(r"Read.*3,\d\d\d.*\$")
    )
    expect(page.get_by_text("No tool has been called")).to_have_count(0)


def test_the_chart_has_a_bar_for_each_turn_and_explains_a_cache_miss(page, report):
    open_run(page, report, "bumpy")
    expect(page.locator(".bar small")).to_have_text(["1", "2", "3", "4"])
    apart = ["side call", "failed attempt at turn 2", "failed attempt at turn 2", "side call"]
    expect(page.locator(".apart a")).to_contain_text(apart)
    assert [bar.locator(".flag").count() for bar in page.locator(".bar").all()] == [0, 0, 1, 0]
    expect(page.locator(".miss")).to_contain_text(re.compile(r"turn 3: .*instructions.* cost \$"))
    expect(rows(page, "turn 2").first).to_contain_text("error")
    page.get_by_role("link", name="Its session").click()
    expect(page.locator(".saving").first).to_contain_text("had to be read afresh")


def test_a_request_and_a_run_read_as_a_conversation(page, report):
    open_run(page, report, "bumpy")
    open_row(page, "turn 1")
    request = open_tab(page, "request")
    assert request.locator(".prose").inner_text() == "Find the atlas.\nThen shelve it."
    request.get_by_role("button", name="Instructions").click()
    expect(request).to_contain_text("You keep a library of maps.")
    open_row(page, "turn 4")
    expect(request).to_contain_text(re.compile(r"\d+ earlier messages went with this request"))
    request.get_by_role("link", name="Read the run's conversation").click()
    said = ["Find the atlas", "shelf.txt", "page page", "shelf.txt", "the index", "shelf.txt"]
    expect(page.locator("main .message")).to_contain_text([*said, "the map", "All done."])
    expect(page.locator("main .message")).to_have_count(8)


def test_a_refused_model_call_shows_the_providers_message(page, report):
    open_run(page, report, "locked-out")
    open_row(page, "turn 1")
    expect(open_tab(page, "response")).to_contain_text("Messageinvalid x-api-key [masked]")


def test_a_run_is_listed_during_its_first_model_call(live, sandbox):
    with run_tap(sandbox) as (url, may_answer), ThreadPoolExecutor() as pool:
        may_answer.clear()
        agent = Agent(url, "slow")
        agent.prompt("Think hard.")
        pool.submit(agent.turn, 100)
        try:
            live.get_by_role("link", name="Agents").click()
            expect(live.locator("#runs tbody")).to_contain_text("running")
            live.get_by_role("link", name="scribe").click()
            expect(live.locator(".title")).to_contain_text("running")
        finally:
            may_answer.set()
        expect(tile(live, "Input")).to_have_text("100")


def test_a_late_bar_of_a_long_run_brings_its_turn_into_the_waterfall(browser, sandbox):
    with run_tap(sandbox) as (url, _):
        agent = Agent(url, "long")
        agent.prompt("Read everything.")
        for turn in range(11):
            agent.turn(1000 + turn, "Read", "a page", calls=100)
        agent.turn(2000)
    with open_ui(browser, sandbox) as page:
        open_run(page, report_of(sandbox), "long")
        expect(rows(page)).to_have_count(1000)
        page.locator(".bar").last.click()
        expect(rows(page, "turn 12")).to_be_in_viewport()
        page.keyboard.press("Escape")
        expect(pane(page)).to_be_hidden()
        expect(rows(page, "turn 12")).to_have_count(1)


def test_a_missing_cost_names_its_model_and_the_remedy(live, sandbox):
    with run_tap(sandbox) as (url, _):
        agent = Agent(url, "unpriced", model="nameless-model")
        agent.prompt("What do you cost?")
        agent.turn(100)
    live.get_by_role("link", name="Agents").click()
    note = live.get_by_text("no price is known for nameless-model")
    expect(note).to_contain_text("toolspan prices update")
