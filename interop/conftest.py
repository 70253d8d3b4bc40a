"""Conversations and pages that several checks read. Each is made when it is first needed."""

from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect

from support.browser import launch, open_ui
from support.commands import EVERYTHING_SERVER, PY_CLIENT, PY_SERVER, TS_CLIENT, toolspan
from support.conversation import Conversation, wrap
from support.processes import Sandbox


@pytest.fixture(scope="session", params=["http/protobuf", "grpc"])
def protocol(request: pytest.FixtureRequest) -> str:
    """The OTLP transport from toolspan to the collector."""
    return str(request.param)


@pytest.fixture
def sandbox(tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    return Sandbox(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def typescript(tmp_path_factory: pytest.TempPathFactory, protocol: str) -> Conversation:
    """The TypeScript client and server-everything, on 2025-11-25."""
    sandbox = Sandbox(tmp_path_factory.mktemp("typescript"))
    return wrap(sandbox, TS_CLIENT, EVERYTHING_SERVER, protocol=protocol)


@pytest.fixture(scope="session")
def python(tmp_path_factory: pytest.TempPathFactory, protocol: str) -> Conversation:
    """The Python client and server, on 2026-07-28."""
    sandbox = Sandbox(tmp_path_factory.mktemp("python"))
    return wrap(sandbox, PY_CLIENT, PY_SERVER, protocol=protocol)


@pytest.fixture(scope="session")
def python_legacy(tmp_path_factory: pytest.TempPathFactory, protocol: str) -> Conversation:
    """The same pair on 2025-11-25, where the server sends requests of its own."""
    sandbox = Sandbox(tmp_path_factory.mktemp("python-legacy"))
    return wrap(sandbox, [*PY_CLIENT, "--legacy"], PY_SERVER, protocol=protocol)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with launch() as browser:
        yield browser


@pytest.fixture
def live(browser: Browser, sandbox: Sandbox) -> Iterator[Page]:
    """The page of an empty state folder, which the check then fills."""
    with open_ui(browser, sandbox) as page:
        yield page


@pytest.fixture(scope="session")
def after_demo(tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    sandbox = Sandbox(tmp_path_factory.mktemp("demo"))
    sandbox.run("demo", toolspan(sandbox, "demo", "--no-otlp", "--capture-content"))
    return sandbox


@pytest.fixture
def demo(browser: Browser, after_demo: Sandbox) -> Iterator[Page]:
    with open_ui(browser, after_demo) as page:
        expect(page.locator(".total")).to_have_text("26 calls")
        yield page
