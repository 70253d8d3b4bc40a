"""The page says what is so about each call, and lets it be found and read."""

import json
import re
import shutil
import signal
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from support.agreement import assert_agrees, report_of
from support.browser import (
    PUPPET,
    clipboard,
    go,
    open_page,
    open_row,
    open_tab,
    open_ui,
    pane,
    rows,
    run_host,
    run_ui,
)
from support.commands import toolspan
from support.processes import LOOPBACK, Sandbox, free_ports
from support.servers import run_everything_server

KEPT = ("--name=puppet", "--capture-content")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("calls"))
    with run_host(sandbox, PUPPET, *KEPT) as host:
        host.call("search", text="argument-word, école, 茶, code -32000")
        host.call("search_code", text="drow-rorre", fail=True, log="drow-gol")
        host.call("search_code", text="\nenil a", times=1200)
        host.call("search_code", text=json.dumps({"compact": [1, 2]}, separators=(",", ":"))[::-1])
        for times in (11_000, 12_000):
            host.call("search_code", text="egral ", times=times)

        host.send("tools/call", name="late", arguments={"hang": True})
        host.write({"method": "notifications/cancelled", "params": {"requestId": host.last_id}})
        host.await_reply()

        host.ask("tools/call", name="shelve", arguments={"text": "the atlas"}, task={})
        host.ask("tasks/get", taskId="1")
        host.ask("tasks/result", taskId="1")
    dying = ["sh", "-c", "echo no such shelf >&2; exit 3"]
    wrapper = toolspan(sandbox, "--no-otlp", "--name=broken", "--capture-content")
    subprocess.run([*wrapper, "--", *dying], env=sandbox.environment, capture_output=True, input="")
    return sandbox


@pytest.fixture(scope="module")
def shared(browser, recorded):
    with open_ui(browser, recorded) as page:
        yield page


@pytest.fixture
def page(shared):
    go(shared, "#/calls")
    expect(rows(shared, "initialize")).to_have_count(1)
    expect(pane(shared)).to_be_hidden()
    return shared


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.wait_for_url(re.compile(re.escape(urlencode({"q": text}))))


def test_the_page_agrees_with_the_report(page, recorded):
    assert_agrees(page, report_of(recorded))


def test_messages_of_one_write_keep_their_order(live, sandbox):
    methods = [
        "notifications/initialized",
        "prompts/list",
        "notifications/roots/list_changed",
        "ping",
    ]
    with run_host(sandbox, PUPPET) as host:
        host.last_id = 103
        ids = [{}, {"id": 101}, {}, {"id": 103}]
        host.write(*({"method": method, **more} for method, more in zip(methods, ids, strict=True)))
        host.await_reply()
    expect(rows(live).locator(".name .text")).to_have_text(["initialize", "tools/list", *methods])


def test_a_tool_leads_to_its_own_calls_alone(page):
    go(page, "#/tools")
    page.locator("#tokens").get_by_role("link", name="search", exact=True).click()
    expect(rows(page).locator(".name")).to_have_text(["search"])


def test_a_late_answer_is_shown(page):
    rows(page, re.compile("late.*cancelled")).click()
    expect(open_tab(page, "response")).to_contain_text(re.compile("was cancelled.*Better late"))


def test_a_task_has_its_arguments_its_result_and_its_status_messages(page):
    open_row(page, "task shelve")
    expect(open_tab(page, "request")).to_contain_text("the atlas")
    expect(open_tab(page, "response")).to_contain_text("Shelved at last")
    expect(open_tab(page, "progress").locator("tr")).to_contain_text(["top shelf", "the ladder"])


def test_a_failed_server_has_its_command_and_its_last_words(page):
    open_row(page, "server failed")
    expect(open_tab(page, "request")).to_contain_text("sh -c")
    expect(open_tab(page, "response")).to_contain_text("no such shelf")
    go(page, "#/tools")
    expect(page.locator(".card", has_text="broken")).to_contain_text("no such shelf")


def test_a_servers_page_has_each_definition_and_leads_on(page):
    go(page, "#/tools")
    page.locator(".card").get_by_role("link", name="puppet").click()
    expect(page.locator("section", has_text="Instructions")).to_contain_text("Search before you")
    card = page.locator(".definition", has_text="search_code")
    expect(card).to_contain_text(re.compile(r"\d+ tokens.*Does a search_code in the library"))
    card.get_by_role("button", name="Input schema").click()
    expect(card).to_contain_text('"type": "string"')
    expect(page.locator(".finding", has_text="large_result")).to_be_visible()
    page.locator("section", has_text="Latest sessions").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Session of puppet")


def test_a_repeated_finding_leads_to_each_occurrence(page):
    go(page, "#/findings")
    page.locator(".finding", has_text="large_result").get_by_role("link", name="List each").click()
    expect(rows(page)).to_contain_text(["large_result", "large_result"])
    expect(rows(page)).to_have_count(2)


def test_the_search_finds_arguments_results_errors_and_logs(page):
    for text, outcome in [
        ("ARGUMENT-word", "ok"),
        ("error-word", "tool_error"),
        ("drow-tnemugra", "ok"),
        ("log-word", "tool_error"),
        ("ÉCOLE", "ok"),
        ("exited", "error"),
        ("茶", "ok"),
        ("Better late", "cancelled"),
        ("-32000", "ok"),
        ("DROW-gol", "tool_error"),
    ]:
        search(page, text)
        expect(rows(page).locator(".outcome")).to_have_text([outcome])
    page.get_by_role("button", name="Search only names").click()
    expect(page.get_by_text("No call matches")).to_be_visible()


def test_a_long_search_shows_its_progress_and_can_be_stopped(page):
    # A real search of this little traffic would end too soon to be stopped.
    slow = re.compile("/api/search\\?text=atlas$")
    page.route(slow, lambda it: it.fulfill(json={"progress": 0.25, "done": False}))
    search(page, "atlas")
    expect(page.locator(".searching")).to_contain_text("25%")
    with page.expect_request(re.compile("/api/search.*stop=true")):
        page.get_by_role("button", name="Stop").click()
    expect(page.locator(".searching")).to_contain_text("stopped, so calls may be missing")
    page.unroute(slow)
    page.get_by_role("button", name="Search again").click()
    expect(rows(page, "task shelve")).to_have_count(1)


def test_a_long_result_has_one_scroller_in_a_pane_that_widens_and_json_is_indented(page):
    rows(page, "search_code").nth(1).click()
    body = open_tab(page, "response").locator("pre")
    assert body.inner_text().count("a line") == 1200
    scrollers = """pane => [pane, ...pane.querySelectorAll("*")]
        .filter(it => it.clientHeight > 0 && it.scrollHeight > it.clientHeight + 1).length"""
    assert pane(page).evaluate(scrollers) == 1
    page.get_by_role("button", name="Widen").click()
    expect(page.locator("aside")).to_have_css("width", "960px")
    rows(page, "search_code").nth(2).click()
    expect(body).to_contain_text("compact")
    assert body.inner_text() == json.dumps({"compact": [1, 2]}, indent=2)


def test_a_huge_result_says_what_was_cut_or_that_it_was_too_large(browser, sandbox):
    with run_host(sandbox, PUPPET, *KEPT) as host:
        host.call("five", text="x" * 999 + " ", times=5000)
        host.call("seventy", text="x" * 1000, times=70_000)
    with open_ui(browser, sandbox) as page:
        open_row(page, "five")
        body = open_tab(page, "response")
        expect(body.locator(".warning")).to_contain_text(
            re.compile(r"5,000,\d+ bytes.*first 4 MiB")
        )
        assert len(body.inner_text()) < 200_000
        body.get_by_role("button", name="Copy the first 4 MiB").click()
        assert len(clipboard(page).encode()) == 4 << 20
        open_row(page, "seventy")
        expect(body).to_contain_text("too large to keep")
        assert_agrees(page, report_of(sandbox))


def test_a_deleted_recording_is_said_to_be_gone(live, sandbox):
    with run_host(sandbox, PUPPET) as host:
        host.call("search")
    open_row(live, "search")
    expect(pane(live)).to_contain_text("mcp.method.name")
    shutil.rmtree(sandbox.home / "state/runs")
    expect(open_tab(live, "progress")).to_contain_text("has been deleted")


def test_a_suspended_ui_and_a_wrong_link_are_told_apart(browser, recorded):
    with run_ui(recorded) as (url, process), open_page(browser, url) as page:
        go(page, "#/calls?sort=time")
        expect(page.locator("#mistake")).to_contain_text("unknown variant `time`")
        expect(page.locator("#status")).to_have_text("live")
        page.get_by_role("link", name="Start afresh").click()
        expect(page.locator("#mistake")).to_be_hidden()

        process.send_signal(signal.SIGSTOP)
        # A request times out after a minute, and the page must speak up before that.
        expect(page.locator("#lost")).to_contain_text("not responding", timeout=50_000)
        expect(page.locator("#status")).to_have_text("")
        process.send_signal(signal.SIGCONT)
        expect(page.locator("#lost")).to_be_hidden()


def test_traffic_through_a_sidecar_has_its_users_sessions_and_bodies(browser, sandbox):
    [port] = free_ports(1)

    def post(headers, **message):
        headers |= {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        request = Request(f"http://{LOOPBACK}:{port}/mcp", body, headers)
        with build_opener(ProxyHandler({})).open(request) as response:
            response.read()
            return response.headers["Mcp-Session-Id"]

    with run_everything_server(sandbox, "streamable-http") as upstream:
        options = [
            f"--upstream={upstream}",
            f"--listen={LOOPBACK}:{port}",
            "--user-from=header:X-User",
        ]
        with sandbox.serve("http", toolspan(sandbox, "http", "--no-otlp", *KEPT, *options), port):
            for user in ("alice", "bob"):
                info = {"name": "by-hand", "version": "1"}
                hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
                headers = {"X-User": user}
                headers["Mcp-Session-Id"] = post(headers, id=1, method="initialize", params=hello)
                call = {"name": "echo", "arguments": {"message": f"from {user}"}}
                post(headers, id=2, method="tools/call", params=call)
    with open_ui(browser, sandbox) as page:
        assert_agrees(page, report_of(sandbox))
        go(page, "#/callers")
        page.get_by_role("link", name="bob").click()
        open_row(page, "echo")
        expect(pane(page)).to_contain_text("Userbob")
        expect(open_tab(page, "response")).to_contain_text("Echo: from bob")
        page.get_by_role("button", name="Copy as toolspan replay").click()
        assert clipboard(page).endswith("--url URL")
        page.get_by_role("link", name="Session", exact=True).click()
        expect(page.locator(".waterfall .name .text")).to_have_text(["initialize", "echo"])
