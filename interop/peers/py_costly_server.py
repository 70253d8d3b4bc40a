"""A stdio server whose habits cost an agent money and time. It uses no SDK, so it starts at once.

Usage: py_costly_server.py HABITS, a JSON file that it reads when it starts.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

SENTENCE = "The keeper wrote down the wind and the weather at hour {} of page {}."
NUMBERS = {"page": {"type": "integer"}, "lines": {"type": "integer"}}


def answer(method: str, params: dict[str, Any], habits: dict[str, Any]) -> dict[str, Any] | None:
    match method:
        case "initialize":
            return {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "costly", "version": "1"},
            }
        case "tools/list":
            schema = {"type": "object", "properties": NUMBERS}
            shared = {"description": page(0, 20), "inputSchema": schema}
            return {"tools": [{"name": name, **shared} for name in habits["tools"]]}
        case "tools/call":
            text = page(params["arguments"]["page"], params["arguments"]["lines"])
            return {"content": [{"type": "text", "text": text}]}
    return None


def page(number: int, lines: int) -> str:
    return " ".join(SENTENCE.format(line, number) for line in range(lines))


def main() -> None:
    habits = json.loads(Path(sys.argv[1]).read_text())
    delay = habits["start_seconds"]
    for line in sys.stdin:
        time.sleep(delay)
        delay = 0
        request = json.loads(line)
        if "id" in request:
            result = answer(request["method"], request.get("params", {}), habits)
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            outcome = unknown if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


if __name__ == "__main__":
    main()
