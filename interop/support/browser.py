"""Opens `toolspan ui` in headless Chromium, and makes live traffic for it to show."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from support.commands import toolspan
from support.processes import INTEROP, PATIENCE, Sandbox, eventually, free_ports

# Or Chromium calls its makers.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PUPPET = (sys.executable, str(INTEROP / "peers/puppet_server.py"))
MARKUP = (
    '<img src=x onerror="document.title=1"></pre></script><script>document.title=1</script><!--'
)

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def launch() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "these checks need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def run_ui(sandbox: Sandbox, *arguments: str) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Gives the URL that it printed, and its process."""
    [port] = free_ports(1)
    output = sandbox.home / "ui.out"
    command = toolspan(sandbox, "ui", f"--port={port}", *arguments)
    with sandbox.serve("ui", command, port) as process:
        assert eventually(lambda: output.read_text().endswith("\n"))
        yield output.read_text().strip(), process


@contextmanager
def open_page(browser: Browser, url: str) -> Iterator[Page]:
    """Fails if the page throws, breaks its security policy or asks another origin for anything."""
    origin, is_file = url.partition("?")[0], url.startswith("file:")
    faults: list[str] = []
    with browser.new_context(viewport={"width": 1280, "height": 720}, offline=is_file) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda it: faults.append(it.text) if "Policy" in it.text else None)
        context.on("request", lambda it: None if origin in it.url else faults.append(it.url))
        page = context.new_page()
        page.goto(url)
        yield page
    assert not faults, faults


@contextmanager
def open_ui(browser: Browser, sandbox: Sandbox, *arguments: str) -> Iterator[Page]:
    with run_ui(sandbox, *arguments) as (url, _), open_page(browser, url) as page:
        yield page


def go(page: Page, route: str) -> None:
    page.evaluate("route => location.hash = route", route)


def rows(page: Page, text: str | re.Pattern[str] | None = None) -> Locator:
    return page.locator("[role=option]", has_text=text)


def open_row(page: Page, text: str | re.Pattern[str] | None = None) -> None:
    """Waits for exactly one such row, since a list keeps its old rows until new ones come."""
    expect(rows(page, text)).to_have_count(1)
    rows(page, text).click()


def pane(page: Page) -> Locator:
    return page.get_by_role("tabpanel")


def open_tab(page: Page, name: str) -> Locator:
    page.get_by_role("tab", name=name).click()
    expect(pane(page)).to_have_attribute("aria-label", name)
    return pane(page)


def clipboard(page: Page) -> str:
    expect(page.locator("#notice")).to_contain_text("Copied")
    return str(page.evaluate("navigator.clipboard.readText()"))


@dataclass
class Host:
    """Speaks to a wrapped server by hand, so that a check can stop in the middle of a call."""

    requests: IO[str]
    replies: IO[str]
    last_id: int = 0

    def send(self, method: str, **params: Any) -> None:
        self.last_id += 1
        params["_meta"] = {"progressToken": self.last_id}
        self.write({"id": self.last_id, "method": method, "params": params})

    def write(self, *messages: dict[str, Any]) -> None:
        self.requests.write("".join(json.dumps({"jsonrpc": "2.0", **it}) + "\n" for it in messages))
        self.requests.flush()

    def ask(self, method: str, **params: Any) -> None:
        self.send(method, **params)
        self.await_reply()

    def await_reply(self) -> None:
        while json.loads(self.replies.readline()).get("id") != self.last_id:
            pass

    def call(self, tool: str, **arguments: Any) -> None:
        self.ask("tools/call", name=tool, arguments=arguments)

    def echo(self, message: str) -> None:
        self.call("echo", message=message)


@contextmanager
def run_host(sandbox: Sandbox, server: Sequence[str], *options: str) -> Iterator[Host]:
    """Ends as hosts do, by terminating the server."""
    command = [*toolspan(sandbox, "--no-otlp", *options), "--", *server]
    environment = {"HOME": str(sandbox.home), "PATH": os.environ["PATH"]}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin
        assert process.stdout
        host = Host(process.stdin, process.stdout)
        info = {"name": "by-hand", "version": "1"}
        try:
            host.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=info)
            host.ask("tools/list")
            yield host
        finally:
            process.terminate()
