"""Drives Debian's Firefox by WebDriver BiDi. Playwright needs a build of its own."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from websockets.sync.client import ClientConnection, connect

from support import namespace
from support.processes import LOOPBACK, PATIENCE, Sandbox, eventually, free_ports


class Firefox:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._last_id = 0
        # What pages threw, or logged as errors.
        self.errors: list[str] = []
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]
        self._ask("session.subscribe", events=["log.entryAdded"], contexts=[self._context])

    def open(self, url: str) -> None:
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression: str) -> Any:
        target = {"context": self._context}
        done = self._ask("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert done["type"] == "success", done
        return done["result"].get("value")

    def await_text(self, selector: str, text: str) -> None:
        shown = f"document.querySelector({selector!r}).innerText"
        eventually(lambda: bool(self.errors) or text in self.evaluate(shown))
        assert text in self.evaluate(shown), self.errors

    def _ask(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        self._connection.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        while True:
            message = json.loads(self._connection.recv(PATIENCE))
            if message.get("id") == self._last_id:
                assert message["type"] == "success", message
                return message["result"]
            if message.get("params", {}).get("level") == "error":
                self.errors.append(message["params"]["text"])


@contextmanager
def run_firefox(sandbox: Sandbox) -> Iterator[Firefox]:
    """The block runs in a namespace with nothing but loopback, since Firefox calls its makers."""
    path = shutil.which("firefox-esr")
    assert path, "this check needs `firefox-esr` on PATH"
    profile = sandbox.home / "firefox"
    profile.mkdir()
    with namespace.loopback_only():
        [port] = free_ports(1)
        command = [path, "--headless", "--profile", str(profile), f"--remote-debugging-port={port}"]
        with sandbox.serve("firefox", command, port):
            assert eventually(lambda: "BiDi listening" in sandbox.stderr("firefox"))
            url = f"ws://{LOOPBACK}:{port}/session"
            with connect(url, proxy=None, open_timeout=PATIENCE, ping_interval=None) as connection:
                yield Firefox(connection)
