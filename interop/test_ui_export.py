"""The file of `toolspan export --html` and of the page's button, opened with no network."""

import pytest
from playwright.sync_api import expect

from support.agreement import assert_agrees, report_of
from support.browser import (
    MARKUP,
    PUPPET,
    go,
    open_page,
    open_row,
    open_tab,
    open_ui,
    pane,
    rows,
    run_host,
)
from support.commands import toolspan
from support.processes import Sandbox


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("markup"))
    with run_host(sandbox, PUPPET, "--capture-content", f"--name={MARKUP}") as host:
        host.call("search", text=MARKUP[::-1], log=MARKUP[::-1], fail=True)
        host.call(MARKUP, text="plain-words, école (-7)")
    return sandbox


def export(sandbox, *options):
    path = sandbox.home / "page.html"
    sandbox.run("export", toolspan(sandbox, "export", f"--html={path}", *options))
    return path.as_uri()


def save(page, route, folder):
    go(page, f"#/{route}")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    download.value.save_as(folder / "saved.html")
    return (folder / "saved.html").as_uri()


def test_markup_stays_text(browser, recorded):
    with open_page(browser, export(recorded, "--with-content")) as page:
        expect(rows(page).last).to_contain_text(MARKUP)
        for text, count in [("ÉCOLE (-7", 1), ("u00e9", 0), ("-7", 1), ("", 4)]:
            page.get_by_role("searchbox").fill(text)
            expect(rows(page)).to_have_count(count)
        open_row(page, "tool_error")
        for tab in ("response", "logs"):
            expect(open_tab(page, tab)).to_contain_text(MARKUP)
        page.keyboard.press("2")
        expect(page.locator("#tokens")).to_contain_text(MARKUP)
        assert page.locator("body img:not(.brand img), body script").count() == 0
        assert page.title() == "toolspan"


def test_the_file_agrees_with_the_report_and_lists_what_the_page_lists(demo, browser, after_demo):
    [run] = (report := report_of(after_demo))["agent_runs"]
    routes = [
        "#/calls?at=0",
        "#/calls?only=failed",
        "#/calls?sort=tokens_out&q=tools/call+-create",
        "#/calls?only=tools&server=toolspan-demo-agent&tool=create_issue",
        "#/calls?finding=large_result",
        f"#/trace?of={run['span_id']}",
    ]
    with open_page(browser, export(after_demo)) as page:
        assert_agrees(page, report)
        for route in routes:
            for each in (demo, page):
                go(each, route)
                each.reload()
                expect(rows(each).first).to_be_visible()
            expect(rows(page)).to_have_text(rows(demo).all_text_contents())
        rows(page, "get_error_events").last.click()
        expect(open_tab(page, "response")).to_contain_text("This file has no bodies")


@pytest.mark.parametrize("with_content", [False, True])
def test_the_button_saves_the_calls_that_are_listed(browser, recorded, tmp_path, with_content):
    path = tmp_path / "saved.html"
    with open_ui(browser, recorded) as page:
        page.get_by_role("searchbox").fill("plain-words")
        expect(rows(page)).to_have_count(1)
        page.get_by_role("button", name="Export").click()
        page.get_by_label("Include bodies and logs").set_checked(with_content)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        download.value.save_as(path)
    assert ("plain-words" in path.read_text()) == with_content
    with open_page(browser, path.as_uri()) as page:
        expect(rows(page)).to_have_count(1)
        open_row(page)
        expect(pane(page)).to_contain_text("mcp.method.name")


def test_the_button_saves_a_run_or_a_session(demo, browser, after_demo, tmp_path):
    [run] = report_of(after_demo)["agent_runs"]
    # A session also has its server's handshake.
    for route, calls in [(f"trace?of={run['span_id']}", 23), (f"session?id={run['session']}", 26)]:
        with open_page(browser, save(demo, route, tmp_path)) as page:
            expect(page.locator(".total")).to_have_text(f"{calls} calls")


def test_a_saved_server_has_its_definitions(demo, browser, tmp_path):
    route = "server?name=toolspan-demo"
    with open_page(browser, save(demo, route, tmp_path)) as page:
        go(page, f"#/{route}")
        expect(page.locator(".definition")).to_have_count(5)


def test_a_run_whose_end_is_not_saved_is_not_said_to_be_running(demo, browser, tmp_path):
    with open_page(browser, save(demo, "calls?q=chat&in=names", tmp_path)) as page:
        expect(rows(page)).to_have_count(7)
        go(page, "#/agents")
        expect(page.get_by_text("No agent runs")).to_be_visible()
