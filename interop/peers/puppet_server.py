"""An MCP server on stdio that does what each call's arguments say, however odd that is."""

import fcntl
import json
import sys
import termios
import threading
import time
from typing import Any

Json = dict[str, Any]

INSTRUCTIONS = "Search before you write."
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [
    {"name": name, "description": f"Does a {name} in the library.", "inputSchema": SCHEMA}
    for name in ("search", "search_code", "shelve")
]
TASK = {"taskId": "1", "createdAt": "2027-01-01T00:00:00Z", "ttl": None}

_output = threading.Lock()


def send(**message: Any) -> None:
    with _output:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def report_progress(token: int, steps: int) -> None:
    """Goes on for as long as the process lives, slowly once it has made `steps` steps."""
    for step in range(1, 1_000_000):
        update = {"progressToken": token, "progress": step, "message": f"step {step}"}
        send(method="notifications/progress", params=update)
        time.sleep(0.1 if step >= steps else 0)


def call(request: Json) -> Json | None:
    arguments = request["params"].get("arguments", {})
    if "log" in arguments:
        print(arguments["log"][::-1], file=sys.stderr, flush=True)
        # The line must reach toolspan while its call is still open.
        while any(fcntl.ioctl(sys.stderr, termios.FIONREAD, bytes(4))):
            time.sleep(0.01)
        time.sleep(0.3)
    if "steps" in arguments:
        work = (request["id"], arguments["steps"])
        threading.Thread(target=report_progress, args=work, daemon=True).start()
    if "steps" in arguments or "hang" in arguments:
        return None
    if "task" in request["params"]:
        return {"task": {**TASK, "status": "working", "statusMessage": "Fetching the ladder"}}
    # Reversed, so that a check can tell the result's text from the arguments'.
    text = arguments.get("text", "")[::-1] * arguments.get("times", 1)
    return {"content": [{"type": "text", "text": text}], "isError": "fail" in arguments}


def answer(request: Json) -> Json | None:
    match request["method"]:
        case "initialize":
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}},
                "serverInfo": {"name": "puppet", "version": "1"},
                "instructions": INSTRUCTIONS,
            }
        case "tools/list":
            return {"tools": TOOLS}
        case "tools/call":
            return call(request)
        case "tasks/get":
            return {**TASK, "status": "completed", "statusMessage": "On the top shelf"}
        case "tasks/result":
            return {"content": [{"type": "text", "text": "Shelved at last"}]}
        case _:
            return {}


def main() -> None:
    for request in map(json.loads, sys.stdin):
        if request["method"] == "notifications/cancelled":
            late = {"content": [{"type": "text", "text": "Better late"}]}
            send(id=request["params"]["requestId"], result=late)
        elif "id" in request and (result := answer(request)) is not None:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    main()
