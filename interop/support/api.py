"""A stand-in for the API behind an MCP server. It runs in this process, and can misbehave."""

import json
import socket
import ssl
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Barrier, Thread
from typing import Any

from peers.network.certificates import write_certificates
from support.processes import LOOPBACK, PATIENCE

HOST = "localhost"
SLOW_SECONDS = 0.2
MODEL_REPLY = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "priced",
    "content": [{"type": "text", "text": "A whale."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "output_tokens": 100},
}


@dataclass(frozen=True)
class Api:
    ca: Path
    https: str
    http: str
    # Its certificate is from an authority that nobody trusts.
    untrusted: str
    # Nothing listens there.
    closed_https: str
    closed_http: str


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    meeting = Barrier(2, timeout=PATIENCE)

    def do_GET(self) -> None:
        match self.path.partition("?")[0].split("/")[1:]:
            case ["slow"]:
                time.sleep(SLOW_SECONDS)
                self.answer(HTTPStatus.OK, "At last.")
            case ["meet"]:
                self.meeting.wait()
                self.answer(HTTPStatus.OK, "Both are here.")
            case ["status", status, remaining]:
                self.answer(int(status), "No.", remaining)
            case ["hang"]:
                self.rfile.read()
                self.close_connection = True
            case ["close"]:
                self.close_connection = True
            case ["reset"]:
                self.reset()
            case ["cut"]:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nOnly this")
                self.close_connection = True
            case _:
                self.answer(HTTPStatus.OK, f"Here is {self.path}")

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(HTTPStatus.OK, json.dumps(MODEL_REPLY))

    def answer(self, status: int, text: str, remaining: str = "99") -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if text[0] == "{" else "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.send_header("X-RateLimit-Remaining", remaining)
        self.end_headers()
        self.wfile.write(text.encode())

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        # Or the server would first end its side in the ordinary way.
        socket.close(self.connection.detach())
        self.close_connection = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """Connections break on purpose here."""


@contextmanager
def run_api(folder: Path) -> Iterator[Api]:
    (folder / "untrusted").mkdir()
    with ExitStack() as stack:
        https = stack.enter_context(_serve(write_certificates(folder, [HOST])))
        untrusted = stack.enter_context(_serve(write_certificates(folder / "untrusted", [HOST])))
        http = stack.enter_context(_serve(None))
        # A port that is bound refuses connections, and no other program can take it.
        closed = stack.enter_context(socket.socket())
        closed.bind((LOOPBACK, 0))
        address = f"{HOST}:{closed.getsockname()[1]}"
        yield Api(
            folder / "ca.pem", https, http, untrusted, f"https://{address}", f"http://{address}"
        )


@contextmanager
def _serve(identity: Path | None) -> Iterator[str]:
    with Server((LOOPBACK, 0), Handler) as server:
        if identity:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(identity)
            server.socket = tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{'https' if identity else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
