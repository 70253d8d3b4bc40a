"""Changes a conversation's prefix, and compares toolspan's lost tokens with llama.cpp's figures."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.request import Request, urlopen

from support.spans import Spans

Json = dict[str, Any]

DIARY = " ".join(f"On day {day} the keeper wrote down the weather." for day in range(30))
# What each trial does to its third request, by the cause that toolspan must name.
CHANGES: dict[str | None, Callable[[Json], None]] = {
    None: lambda _: None,
    "tools": lambda request: request["tools"].reverse(),
    "instructions": lambda request: request["messages"][0].update(content="It is ten o'clock."),
    "messages": lambda request: request["messages"][2].update(content=f"Dear diary. {DIARY}"),
}


@dataclass(frozen=True)
class CacheTrial:
    cause: str | None
    reply_id: str
    # By the server's `timings`: the last prompt's tokens, less those that it took from its cache.
    lost: int


def run_cache_trials(url: str) -> list[CacheTrial]:
    return [_run(url, cause) for cause in CHANGES]


def find_cache_faults(trials: list[CacheTrial], spans: Spans) -> Iterator[str]:
    """Prints the figures as it goes."""
    calls = {span["gen_ai.response.id"]: span for span in spans.having("gen_ai.response.id")}
    print(f"{'changed':14}{'named':14}llama.cpp  toolspan")
    for trial in trials:
        cause = calls[trial.reply_id].get("toolspan.cache.miss_cause")
        lost = calls[trial.reply_id].get("toolspan.cache.lost_tokens") or 0
        print(f"{trial.cause or 'nothing':14}{cause or '-':14}{trial.lost:9}{lost:10}")
        if (cause, lost) != (trial.cause, trial.lost):
            yield f"{trial.cause} lost {trial.lost} tokens, but the span has {cause} and {lost}"
    if (misses := len(spans.having("toolspan.cache.miss_cause"))) != len(trials) - 1:
        yield f"{misses} spans have a cache miss"


def _run(url: str, cause: str | None) -> CacheTrial:
    names = ("read_page", "read_map")
    request: Json = {
        "model": "local",
        "max_tokens": 1,
        "tools": [{"type": "function", "function": {"name": it, "parameters": {}}} for it in names],
        "tool_choice": "auto",
        "messages": [
            {"role": "system", "content": "It is nine o'clock."},
            {"role": "user", "content": f"This is diary {cause}."},
            {"role": "user", "content": DIARY},
        ],
    }

    def ask() -> Json:
        body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
        with urlopen(Request(f"{url}/v1/chat/completions", body, headers)) as response:
            reply: Json = json.load(response)
        request["messages"].append({"role": "assistant", "content": "Yes."})
        request["messages"].append({"role": "user", "content": "Go on."})
        return reply

    ask()
    before = ask()["timings"]
    CHANGES[cause](request)
    reply = ask()
    lost = before["cache_n"] + before["prompt_n"] - reply["timings"]["cache_n"]
    return CacheTrial(cause, reply["id"], max(lost, 0))
