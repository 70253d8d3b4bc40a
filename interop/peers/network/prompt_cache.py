"""A provider's prompt cache. It sees a prompt as a row of blocks, and keeps prefixes of that row.

It knows nothing of conversations or of causes. A token is four bytes.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

from peers.model_formats import Json

Kind = Literal["definition", "instructions", "prompt", "output", "result"]

# The model does not see these members.
UNSEEN = {
    *("cache_control", "id", "call_id", "tool_use_id", "signature", "status", "annotations"),
    *("type", "role", "internal_chat_message_metadata_passthrough"),
}
FRAMING_TOKENS = 4
# OpenAI reads its cache in steps of this size.
OPENAI_STEP = 128


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str
    # A definition's tool, or the id of a result's call.
    name: str = ""
    # Whether the prefix that ends here is to be cached.
    is_marked: bool = True

    @property
    def tokens(self) -> int:
        return FRAMING_TOKENS + len(self.text.encode()) // 4


class PromptCache:
    def __init__(self) -> None:
        self._prefixes: set[bytes] = set()

    def use(self, model: str, blocks: Sequence[Block]) -> tuple[int, int]:
        """Gives the tokens that were in the cache already, and those that are in it now."""
        prefix, tokens, read, kept = sha256(model.encode()), 0, 0, 0
        for block in blocks:
            prefix.update(json.dumps([block.kind, block.text]).encode())
            tokens += block.tokens
            if prefix.digest() in self._prefixes:
                read = kept = tokens
            elif block.is_marked:
                self._prefixes.add(prefix.digest())
                kept = tokens
        return read, kept


def of_messages(request: Json) -> Iterator[Block]:
    """A deferred definition joins the prompt where a result refers to it."""
    tools = {tool["name"]: tool for tool in request.get("tools", [])}
    for name, tool in tools.items():
        if not tool.get("defer_loading"):
            yield Block("definition", _definition(tool), name, "cache_control" in tool)
    for part in _parts(request.get("system", [])):
        if not part["text"].startswith("x-anthropic-billing-header"):
            yield Block("instructions", part["text"], "", "cache_control" in part)
    kinds: dict[str, Kind] = {"system": "instructions", "user": "prompt", "assistant": "output"}
    for message in request["messages"]:
        for part in _parts(message["content"]):
            call = part.get("tool_use_id", "")
            for inner in _parts(part.get("content", [])):
                if name := inner.get("tool_name"):
                    yield Block("definition", _definition(tools[name]), name, is_marked=False)
            kind = "result" if call else kinds[message["role"]]
            yield Block(kind, _text(part), call, "cache_control" in part)


def of_responses(request: Json) -> Iterator[Block]:
    if instructions := request.get("instructions"):
        yield Block("instructions", instructions)
    items: list[Json] = [{"tools": request.get("tools") or []}, *request["input"]]
    for item in items:
        if "tools" in item:
            for tool in item["tools"]:
                yield Block("definition", _definition(tool), tool.get("name", ""))
        elif "output" in item:
            yield Block("result", _text(item), item["call_id"])
        elif item.get("role") == "developer":
            yield Block("instructions", _text(item))
        elif item.get("role") == "user" or item["type"] == "agent_message":
            yield Block("prompt", _text(item))
        else:
            yield Block("output", _text(item))


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"text": content}] if isinstance(content, str) else content


def _definition(tool: Json) -> str:
    shown = {key: value for key, value in tool.items() if key != "cache_control"}
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def _text(value: Any) -> str:
    match value:
        case dict():
            return "".join(_text(value[key]) for key in sorted(value.keys() - UNSEEN))
        case list():
            return "".join(map(_text, value))
        case _:
            return "" if value is None else str(value)
