"""The page of `toolspan ui`, in real Chromium, over real runs."""

import os
import re
import shlex

from playwright.sync_api import expect

from support.api import run_api
from support.api_servers import SERVERS, direct
from support.browser import MARKUP, clipboard, open_row, open_tab, pane, rows, run_host
from support.commands import EVERYTHING_SERVER, toolspan


def test_the_secret_leaves_the_address_and_is_needed(demo, browser):
    assert "token" not in demo.url
    assert demo.evaluate("document.cookie") == ""
    with browser.new_context() as stranger:
        assert stranger.new_page().goto(demo.url).status == 401


def test_calls_appear_live_and_a_pending_one_is_followed_to_its_end(live, sandbox):
    with run_host(sandbox, EVERYTHING_SERVER) as host:
        host.echo("hello")
        expect(rows(live, "echo")).to_contain_text("ok")
        slow = {"duration": 600, "steps": 2000}
        host.send("tools/call", name="trigger-long-running-operation", arguments=slow)
        hung = rows(live, "trigger-long")
        expect(hung).to_contain_text("pending")
        hung.click()
        live.get_by_role("tab", name="progress").click()
        expect(pane(live)).to_contain_text("3 of 2000")
        expect(live.get_by_role("tab", name="progress")).to_be_focused()
    expect(hung).to_contain_text("unanswered")
    live.get_by_role("tab", name="overview").click()
    expect(pane(live)).to_contain_text("had no answer")
    expect(live.locator("#finding-count")).to_have_text("1")


def test_a_call_without_content_says_how_to_keep_it(live, sandbox):
    with run_host(sandbox, EVERYTHING_SERVER) as host:
        host.echo("private")
    open_row(live, "echo")
    live.get_by_role("tab", name="request").click()
    expect(pane(live)).to_contain_text("--capture-content")


def test_markup_from_traffic_stays_text_in_every_view(live, sandbox):
    with run_host(sandbox, EVERYTHING_SERVER, "--capture-content", f"--name={MARKUP}") as host:
        host.echo(MARKUP)
        host.ask("tools/call", name=MARKUP, arguments={})

    def assert_is_text(place):
        expect(place).to_contain_text(MARKUP)
        assert live.locator("#panes img, #panes script").count() == 0
        assert live.title() == "toolspan"

    open_row(live, "echo")
    live.get_by_role("tab", name="response").click()
    assert_is_text(pane(live))
    live.keyboard.press("s")
    assert_is_text(live.locator(".waterfall"))
    live.keyboard.press("2")
    assert_is_text(live.locator("main table").first)
    live.keyboard.press("4")
    assert_is_text(live.locator("main .finding"))


def test_search_filters_and_sorting_narrow_the_list(demo):
    demo.keyboard.press("/")
    demo.keyboard.type("create_issue -tools/list -chat")
    expect(rows(demo)).to_have_count(2)
    demo.get_by_role("button", name="Failed").click()
    expect(rows(demo)).to_have_count(1)
    demo.get_by_role("searchbox").fill("nothing-like-it")
    demo.get_by_role("link", name="Show all calls").click()
    demo.get_by_role("combobox").select_option("toolspan-demo")
    demo.get_by_role("button", name="Tokens out").click()
    expect(rows(demo).first).to_contain_text(re.compile("get_error_events.*large_result.*10,789"))


def test_the_keyboard_reaches_a_calls_bodies_and_its_link_comes_back_to_it(demo):
    demo.keyboard.press("/")
    demo.keyboard.type("tools/call search_errors")
    expect(rows(demo)).to_have_count(2)
    for key in ["ArrowDown", "j", "ArrowRight"]:
        demo.keyboard.press(key)
    expect(rows(demo).last).to_have_attribute("aria-selected", "true")
    expect(pane(demo)).to_contain_text('"hours": 1')
    demo.keyboard.press("ArrowRight")
    expect(pane(demo)).to_contain_text("ERR-1042")

    other = demo.context.new_page()
    other.goto(demo.url)
    expect(pane(other)).to_contain_text("ERR-1042")
    other.keyboard.press("Escape")
    expect(pane(other)).to_be_hidden()


def test_an_agents_run_has_a_waterfall_and_a_chart_by_tool(demo):
    demo.get_by_role("link", name="Agents").click()
    demo.get_by_role("link", name="toolspan-demo-agent").click()
    demo.get_by_role("button", name="By tool").click()
    expect(demo.locator(".waterfall [role=option]")).to_have_count(29)
    expect(rows(demo).nth(3)).to_have_class("row tool")
    expect(demo.locator(".legend li").first).to_contain_text("get_error_events+10,799 (measured)")

    bars = demo.locator(".plot .bar")
    assert [bar.locator(".series-0").count() for bar in bars.all()] == [0, 0, 0, 1, 1, 1, 1]
    bars.nth(3).click()
    expect(pane(demo)).to_contain_text('toolspan.after_tools["get_error_events"]')
    expect(rows(demo, "turn 4")).to_have_attribute("aria-selected", "true")
    expect(rows(demo, "create_issue").first).to_contain_text("tool_error")
    demo.locator(".legend").get_by_role("link", name="get_error_events").click()
    expect(rows(demo)).to_have_text([re.compile("execute_tool get_error_events")])


def test_tools_and_findings_lead_to_their_calls(demo):
    demo.keyboard.press("2")
    expect(demo.locator("tbody tr").first).to_contain_text("get_error_events")
    expect(demo.locator(".card")).to_contain_text("Never calledclose_issue")
    demo.get_by_role("button", name="Errors").click()
    demo.locator("#calls tbody tr").first.get_by_role("link", name="1").click()
    expect(rows(demo)).to_have_text([re.compile("create_issue.*tool_error")])
    demo.keyboard.press("4")
    demo.get_by_role("link", name="Show the call").click()
    expect(demo.locator("aside h2")).to_have_text("get_error_events")


def test_a_tools_time_is_divided_and_its_api_request_has_a_status(demo):
    rows(demo, re.compile("create_issue.*tool_error")).click()
    expect(pane(demo)).to_contain_text("Called byexecute_tool create_issue, of toolspan-demo-agent")
    expect(pane(demo)).to_contain_text("Clienttoolspan-demo")
    pane(demo).get_by_role("link", name="POST 127.0.0.1").click()
    expect(pane(demo)).to_contain_text("http.response.status_code404")
    demo.keyboard.press("2")
    split = demo.locator("section", has_text="Time in the server and in its APIs").last
    expect(split.locator("tbody tr").first).to_contain_text(re.compile("search_issues.*127.0.0.1"))


def test_a_failed_call_shows_what_its_server_logged(live, sandbox):
    with run_api(sandbox.home) as api:
        wrapper = toolspan(sandbox, "--no-otlp", "--capture-content")
        with direct(sandbox, api, [*wrapper, "--", *SERVERS["fetch"]]) as session:
            session.call("crash", "crash")
    open_row(live, "crash")
    expect(pane(live)).to_contain_text("It loggedRangeError: no such shelf")
    live.get_by_role("tab", name="logs").click()
    expect(pane(live).locator("pre")).to_contain_text("at Immediate")


def test_the_theme_follows_the_system_until_it_is_chosen(demo):
    body, dark = demo.locator("body"), "rgb(21, 23, 28)"
    demo.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    demo.keyboard.press("d")
    demo.reload()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_long_list_holds_few_rows_and_follows_new_calls_only_from_its_end(live, sandbox):
    with run_host(sandbox, EVERYTHING_SERVER) as host:
        for _ in range(2000):
            host.echo("again")
        host.ask("ping")
        expect(rows(live, "ping")).to_be_in_viewport()
        assert rows(live).count() < 100

        live.keyboard.press("Home")
        expect(rows(live, "initialize")).to_have_attribute("aria-selected", "true")
        host.ask("prompts/list")
        expect(live.locator(".total")).to_have_text("2,004 calls")
        expect(rows(live, "initialize")).to_be_in_viewport()

        live.locator(".scroller").evaluate("list => list.scrollTop = 20000")
        expect(rows(live, "initialize")).to_have_count(0)
        live.wait_for_url(re.compile("at=769"))
        live.keyboard.press("2")
        expect(live.locator("main table").first).to_be_visible()
        live.go_back()
        expect(live.locator(".scroller")).to_have_js_property("scrollTop", 20000)

        live.keyboard.press("End")
        expect(rows(live, "prompts/list")).to_have_attribute("aria-selected", "true")
        host.ask("resources/list")
        expect(rows(live, "resources/list")).to_be_in_viewport()


def test_a_caller_leads_to_its_own_calls(live, sandbox):
    sandbox.run("demo", toolspan(sandbox, "demo", "--no-otlp"))
    with run_host(sandbox, EVERYTHING_SERVER) as host:
        host.echo("hello")
        live.get_by_role("link", name="Callers").click()
        client = live.get_by_role("row").filter(has_text="by-hand")
        expect(client.get_by_role("cell").nth(1)).to_have_text("1")
        client.get_by_role("link", name="by-hand").click()
        expect(rows(live, "echo")).to_have_count(1)
        expect(rows(live, "create_issue")).to_have_count(0)
        live.get_by_role("button", name="client: by-hand").click()
        expect(live.locator(".total")).to_have_text(re.compile(r"^\d+ calls$"))


def test_an_agents_mcp_call_is_listed_once(demo):
    demo.get_by_role("button", name="Failed").click()
    expect(rows(demo, "create_issue")).to_have_count(1)
    expect(rows(demo, "execute_tool")).to_have_count(0)


def test_a_call_is_copied_as_a_replay_command(live, sandbox):
    with run_host(sandbox, EVERYTHING_SERVER, "--capture-content") as host:
        host.echo("hello")
    open_row(live, "echo")
    span = rows(live, "echo").get_attribute("id").removeprefix("span-")
    live.get_by_role("button", name="Copy as toolspan replay").click()
    options = ["--span", span, "--state-dir", str(sandbox.home / "state")]
    assert shlex.split(clipboard(live)) == [
        "toolspan",
        "replay",
        *options,
        "--",
        *EVERYTHING_SERVER,
    ]


def test_the_empty_page_offers_commands_that_fill_it(live, sandbox):
    commands = live.locator(".empty .command")
    expect(commands).to_have_text(
        [re.compile(f"toolspan {it}") for it in ("demo", "install", "doctor")]
    )
    [_, *arguments] = shlex.split(commands.first.inner_text())
    sandbox.run("demo", [os.environ["TOOLSPAN"], *arguments, "--no-otlp"])
    rows(live, "search_errors").first.click()
    expect(open_tab(live, "response")).to_contain_text("ERR-1042")
