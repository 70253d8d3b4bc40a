"""A model behind `toolspan model` whose every reply is chosen by the check, and an agent for it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from support.commands import toolspan
from support.processes import LOOPBACK, Sandbox, free_ports

Json = dict[str, Any]

AGENT = "scribe"
MODEL = "claude-puppet"
PRICE = f"--price={MODEL}=3,15,0.3,3.75"
SYSTEM = "You keep a library.\nBe brief."
REFUSALS = {
    401: ("authentication_error", "invalid x-api-key letmein"),
    529: ("overloaded_error", "Busy"),
}


class Model(ThreadingHTTPServer):
    # A check clears this to keep a call waiting.
    may_answer: Event


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.may_answer.wait()
        body = self.headers["X-Reply"].encode()
        self.send_response(int(self.headers["X-Status"]))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@dataclass
class Agent:
    """One conversation in Anthropic's format, with Claude Code's headers."""

    url: str
    session: str
    headers: dict[str, str] = field(default_factory=dict)
    messages: list[Json] = field(default_factory=list)
    system: str = SYSTEM
    model: str = MODEL

    def prompt(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def turn(
        self, tokens: int | None, tool: str = "", result: str = "", cached: int = 0, calls: int = 1
    ) -> None:
        """The model is billed `tokens` of input. It calls `tool`, or else ends the run."""
        ids = [f"{self.session}_{len(self.messages)}_{index}" for index in range(calls) if tool]
        call = {"type": "tool_use", "name": tool, "input": {"path": "shelf.txt"}}
        answer = {"type": "text", "text": "It is on the shelf.\nAll done."}
        content: list[Json] = [{**call, "id": it} for it in ids] or [answer]
        self._send(self.messages, 200, _reply(content, bool(tool), tokens, cached))
        self.messages.append({"role": "assistant", "content": content})
        if tool:
            results = [{"type": "tool_result", "tool_use_id": it, "content": result} for it in ids]
            self.messages.append({"role": "user", "content": results})

    def fail(self, status: int) -> None:
        kind, message = REFUSALS[status]
        error = {"type": "error", "error": {"type": kind, "message": message}}
        self._send(self.messages, status, error)

    def ask_for_title(self) -> None:
        reply = _reply([{"type": "text", "text": "Shelves"}], False, 30, 0)
        question = [{"role": "user", "content": f"Name this chat of {len(self.messages)}."}]
        self._send(question, 200, reply, {"x-claude-code-request-class": "auxiliary"})

    def _send(
        self, messages: list[Json], status: int, reply: Json, more: dict[str, str] | None = None
    ) -> None:
        tools = [{"name": "Read", "description": "Reads a file.", "input_schema": {}}]
        system = [{"type": "text", "text": self.system, "cache_control": {"type": "ephemeral"}}]
        body = {"model": self.model, "system": system, "tools": tools, "messages": messages}
        headers = {
            "Content-Type": "application/json",
            "x-claude-code-session-id": self.session,
            "X-Status": str(status),
            "X-Reply": json.dumps(reply),
            **self.headers,
            **(more or {}),
        }
        request = Request(f"{self.url}/v1/messages", json.dumps(body).encode(), headers)
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        # If the agent hung up first, toolspan might not see an error's body.
        with response:
            response.read()


def _reply(content: list[Json], calls_tool: bool, tokens: int | None, cached: int) -> Json:
    stop = "tool_use" if calls_tool else "end_turn"
    reply: Json = {"type": "message", "role": "assistant", "stop_reason": stop}
    if tokens is not None:
        reply["usage"] = {
            "input_tokens": 1,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": tokens - cached - 1,
            "output_tokens": 20,
        }
    return {**reply, "content": content}


@contextmanager
def run_tap(sandbox: Sandbox) -> Iterator[tuple[str, Event]]:
    """Gives the tap's URL, and the event that lets the model answer."""
    with Model((LOOPBACK, 0), Handler) as model:
        model.may_answer = Event()
        model.may_answer.set()
        Thread(target=model.serve_forever, daemon=True).start()
        [port] = free_ports(1)
        upstream = f"--upstream=http://{LOOPBACK}:{model.server_port}"
        options = [f"--listen={LOOPBACK}:{port}", f"--name={AGENT}", "--capture-content", PRICE]
        with sandbox.serve(
            "tap", toolspan(sandbox, "model", upstream, "--no-otlp", *options), port
        ):
            yield f"http://{LOOPBACK}:{port}", model.may_answer
        model.shutdown()
