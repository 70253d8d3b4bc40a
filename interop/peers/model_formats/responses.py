"""OpenAI Responses. Reasoning is an item, which the host hands back."""

from collections.abc import Iterator

from peers.model_formats import Json, halves, text_of
from peers.model_script import ANSWER, THOUGHT, Call, Item, Reply


def read(request: Json) -> Iterator[Item]:
    for item in request["input"]:
        match item.get("type", "message"):
            case "message" if item["role"] == "user":
                yield Item("prompt", text_of(item["content"]))
            case "reasoning":
                yield Item("thought", item["encrypted_content"])
            case "function_call":
                yield Item("call", item["arguments"])
            case "custom_tool_call":
                yield Item("call", item["input"])
            case "function_call_output" | "custom_tool_call_output":
                yield Item("result", text_of(item["output"]), item["call_id"])


def whole(reply: Reply) -> Json:
    thought = {"type": "reasoning", "summary": [], "encrypted_content": THOUGHT}
    calls = [_call(call) for call in reply.calls]
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    said = calls or [{"type": "message", "role": "assistant", "content": [text]}]
    usage = reply.usage
    return {
        "id": reply.id,
        "object": "response",
        "created_at": 0,
        "model": reply.model,
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": [
            {"id": f"item_{reply.id}_{index}", "status": "completed", **item}
            for index, item in enumerate([thought, *said])
        ],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        },
    }


def events(reply: Reply, request: Json) -> Iterator[Json]:
    return events_of(whole(reply))


def events_of(response: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_steps(response)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _call(call: Call) -> Json:
    namespace, _, name = call.tool.rpartition(".")
    named = {"call_id": call.id, "name": name, **({"namespace": namespace} if namespace else {})}
    if isinstance(call.arguments, str):
        return {"type": "custom_tool_call", **named, "input": call.text}
    return {"type": "function_call", **named, "arguments": call.text}


def _steps(response: Json) -> Iterator[tuple[str, Json]]:
    unfinished = {"status": "in_progress"}
    yield "created", {"response": {**response, **unfinished, "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index}
        blank = {"arguments": ""} if "arguments" in item else {}
        yield "output_item.added", {**place, "item": {**item, **unfinished, **blank}}
        for piece in halves(item["arguments"]) if blank else ():
            yield "function_call_arguments.delta", {**place, "item_id": item["id"], "delta": piece}
        yield "output_item.done", {**place, "item": item}
    yield "completed", {"response": response}
