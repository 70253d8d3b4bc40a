"""The page does not fight its user: live updates, the URL, the keyboard, and narrow windows."""

import re

import pytest
from playwright.sync_api import expect

from support.agreement import report_of
from support.browser import PUPPET, clipboard, go, open_row, open_tab, pane, rows, run_host, run_ui
from support.commands import toolspan
from support.firefox import run_firefox
from support.processes import INSTALLED

AXE = INSTALLED / "node_modules/axe-core/axe.min.js"
FIND_VIOLATIONS = """async () => (await axe.run()).violations
    .flatMap(rule => rule.nodes.map(node => `${rule.id}: ${node.html}`))"""


@pytest.fixture(scope="module")
def views(after_demo):
    """The demo's main views, each with a text that shows that it has been drawn."""
    report = report_of(after_demo)
    [run], [session], [finding] = report["agent_runs"], report["sessions"], report["findings"]
    trace, turn = f"#/trace?of={run['span_id']}", run["turns"][0]["span_id"]
    return {
        f"#/calls?call={finding['span_id']}": "Attributes",
        "#/tools": "Never called",
        "#/server?name=toolspan-demo": "Input schema",
        "#/agents": "Cache misses",
        f"#/session?id={session['id']}": "Where the time went",
        f"{trace}&call={turn}&tab=request": "Readable",
        f"{trace}&show=conversation": "Assistant",
        f"{trace}&show=figures": "By turn",
        "#/findings": "Show the call",
        "#/callers": "No user is known",
    }


def test_live_updates_keep_clicks_focus_and_selection_and_show_the_newest_step(live, sandbox):
    with run_host(sandbox, PUPPET, "--capture-content") as host:
        host.send("tools/call", name="slow", arguments={"steps": 300})
        open_row(live, "slow")
        newest = open_tab(live, "progress").locator("tr").first
        expect(newest).to_contain_text(re.compile(r"step ([3-9]\d\d|\d{4,})"))
        expect(newest).to_be_in_viewport()
        expect(pane(live)).to_contain_text(re.compile(r"Running for \d"))

        def await_an_update():
            count = live.get_by_role("tab", name="progress")
            expect(count).not_to_have_text(count.text_content())

        live.get_by_role("tab", name="request").hover()
        live.mouse.down()
        await_an_update()
        live.mouse.up()
        pane(live).get_by_text('"slow"').select_text()
        live.get_by_role("button", name="Copy link").focus()
        selected = live.evaluate("String(getSelection())")
        await_an_update()
        assert live.evaluate("String(getSelection())") == selected == '"slow"'
        expect(live.get_by_role("button", name="Copy link")).to_be_focused()


def test_the_list_offers_new_calls_and_sorts_to_its_top(live, sandbox):
    with run_host(sandbox, PUPPET) as host:
        for _ in range(100):
            host.call("search")
        host.ask("ping")
        open_row(live, "ping")
        live.keyboard.press("Escape")
        expect(pane(live)).to_be_hidden()
        for _ in range(30):
            host.call("search")
        host.ask("prompts/list")
        live.get_by_role("button", name="31 new calls").click()
        expect(rows(live, "prompts/list")).to_be_in_viewport()
        host.ask("resources/list")
        expect(rows(live, "resources/list")).to_be_in_viewport()

    open_row(live, "resources/list")
    live.get_by_role("button", name="Tokens out").click()
    expect(rows(live).first).to_contain_text("tools/list")
    expect(live.locator(".scroller")).to_have_js_property("scrollTop", 0)


def test_a_reload_back_a_tab_and_a_link_keep_the_view(demo):
    demo.set_viewport_size({"width": 1280, "height": 400})
    demo.get_by_role("searchbox").fill("toolspan-demo")
    demo.get_by_role("button", name="Tokens out").click()
    rows(demo, "get_error_events").first.click()
    open_tab(demo, "response").evaluate("pane => pane.scrollTop = 500")
    demo.wait_for_url(re.compile("pane_y=500"))
    demo.locator(".scroller").evaluate("list => list.scrollTop = 130")
    demo.wait_for_url(re.compile("at=5"))

    def assert_is_the_same(page):
        expect(page.get_by_role("searchbox")).to_have_value("toolspan-demo")
        expect(page.get_by_role("button", name="Tokens out", pressed=True)).to_be_visible()
        expect(page.get_by_role("tab", name="response", selected=True)).to_be_visible()
        expect(page.locator(".scroller")).to_have_js_property("scrollTop", 130)
        expect(pane(page)).to_have_js_property("scrollTop", 500)

    demo.get_by_role("button", name="Copy link").click()
    link = clipboard(demo)
    demo.reload()
    assert_is_the_same(demo)
    demo.get_by_role("link", name="Tools").click()
    demo.locator("#tokens").get_by_role("button", name="Arguments").click()
    expect(demo.locator("[aria-sort]")).to_have_text("Arguments")
    demo.get_by_role("link", name="Calls").click()
    assert_is_the_same(demo)
    demo.go_back()
    expect(demo.locator("[aria-sort]")).to_have_text("Arguments")

    other = demo.context.new_page()
    other.set_viewport_size({"width": 1280, "height": 400})
    other.goto(link)
    assert_is_the_same(other)


def test_back_closes_a_call_and_stays_on_the_page(demo):
    open_row(demo, "get_error_events")
    expect(pane(demo)).to_be_visible()
    demo.go_back()
    expect(pane(demo)).to_be_hidden()
    expect(rows(demo, "get_error_events")).to_be_visible()


def test_the_keys_scroll_what_has_the_focus(demo):
    demo.set_viewport_size({"width": 1280, "height": 400})
    demo.get_by_role("searchbox").fill("get_error_events -tools/list -chat")
    expect(rows(demo)).to_have_count(1)
    open_row(demo)
    open_tab(demo, "response")
    demo.keyboard.press("/")
    demo.keyboard.press("Escape")
    expect(demo.get_by_role("searchbox")).to_have_value("")
    for key in ("Escape", "Enter", "ArrowDown"):
        demo.keyboard.press(key)
    expect(pane(demo)).not_to_have_js_property("scrollTop", 0)
    expect(demo.locator("aside h2")).to_have_text("get_error_events")

    demo.keyboard.press("2")
    expect(demo.locator("#tokens")).to_be_visible()
    demo.keyboard.press("PageDown")
    expect(demo.locator(".page")).not_to_have_js_property("scrollTop", 0)


def test_every_view_fits_800_pixels_and_passes_axe(demo, views):
    demo.set_viewport_size({"width": 800, "height": 900})
    demo.evaluate(AXE.read_text())
    for index, (route, text) in enumerate(views.items()):
        demo.emulate_media(color_scheme="dark" if index % 2 else "light")
        go(demo, route)
        expect(demo.locator("#panes")).to_contain_text(text)
        assert demo.evaluate(FIND_VIOLATIONS) == [], route
        too_wide = """all => all.filter(it => it.scrollWidth > it.clientWidth + 1)
            .map(it => it.textContent.slice(0, 40))"""
        parts = demo.locator("html, nav, .page, .content, [role=option] .name .text")
        assert parts.evaluate_all(too_wide) == [], route


def test_the_main_views_and_an_exported_file_work_in_firefox(after_demo, views, tmp_path):
    exported = tmp_path / "demo.html"
    after_demo.run("export", toolspan(after_demo, "export", f"--html={exported}", "--with-content"))
    with run_firefox(after_demo) as firefox, run_ui(after_demo) as (url, _):
        for address in (url, exported.as_uri()):
            firefox.open(address)
            for route, text in views.items():
                firefox.evaluate(f"location.hash = {route!r}")
                firefox.await_text("#panes", text)
        assert firefox.errors == []
