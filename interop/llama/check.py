"""Checks the spans of `toolspan model` against llama.cpp's usage, tokenizer and cache."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from llama.cache import CacheTrial, find_cache_faults, run_cache_trials
from llama.clients import FORMATS, Loop, Usage
from support.collector import run_collector
from support.commands import toolspan
from support.processes import LOOPBACK, Sandbox, eventually, free_ports
from support.spans import Span, Spans

# Texts on which tokenizers disagree, so that no estimate could pass for a measurement.
RESULTS = {
    "word": "Empty",
    "prose": " ".join(["The lighthouse keeper wrote down the weather every hour."] * 12),
    "Japanese": "灯台守は毎時間、天気を書き留めた。" * 10,
    "JSON": json.dumps([{"id": 7919 * row, "ok": row % 3 == 0} for row in range(60)]),
}


@dataclass(frozen=True)
class Trial:
    name: str
    # The result's, by llama.cpp's tokenizer.
    tokens: int
    loop: Loop


@contextmanager
def run_llama(sandbox: Sandbox, server: Path, model: Path) -> Iterator[str]:
    [port] = free_ports(1)
    url = f"http://{LOOPBACK}:{port}"
    template = Path(__file__).with_name("template.jinja")
    command = [
        *(str(server), "--model", str(model), "--host", LOOPBACK, "--port", str(port)),
        *("--jinja", "--chat-template-file", str(template)),
        *("--temp", "0", "--parallel", "1", "--threads", "1"),
    ]

    def has_loaded() -> bool:
        try:
            return count_tokens(url, "ready") > 0
        except OSError:
            return False

    with sandbox.serve("llama", command, port):
        assert eventually(has_loaded), sandbox.stderr("llama")
        yield url


def count_tokens(llama: str, text: str) -> int:
    with urlopen(f"{llama}/tokenize", json.dumps({"content": text}).encode()) as reply:
        return len(json.load(reply)["tokens"])


def run_trials(sandbox: Sandbox, llama: str) -> tuple[list[Trial], list[CacheTrial], Spans]:
    trials = []
    with run_collector(sandbox) as collector:
        [port] = free_ports(1)
        options = [f"--listen={LOOPBACK}:{port}", f"--otlp-endpoint={collector.http_url}"]
        with sandbox.serve(
            "tap", toolspan(sandbox, "model", f"--upstream={llama}", *options), port
        ):
            for kind, api, stream in product(RESULTS, FORMATS, (True, False)):
                name = f"{kind:9}{api:10}{'streamed' if stream else 'whole':8}"
                print(name, file=sys.stderr)
                loop = FORMATS[api](f"http://{LOOPBACK}:{port}", stream, RESULTS[kind])
                trials.append(Trial(name, count_tokens(llama, RESULTS[kind]), loop))
            cache_trials = run_cache_trials(f"http://{LOOPBACK}:{port}")
        # A loop has a run, two model calls and a tool. A cache trial has three runs of one call.
        eventually(lambda: len(collector.received) >= 4 * len(trials) + 6 * len(cache_trials))
    return trials, cache_trials, Spans(collector.received)


def usage_of(span: Span) -> Usage:
    keys = ("input_tokens", "cache_read.input_tokens", "output_tokens")
    return Usage(*(span.get(f"gen_ai.usage.{key}") for key in keys))


def find_faults(trials: list[Trial], spans: Spans) -> Iterator[str]:
    """Prints the figures as it goes."""
    calls = {span["gen_ai.response.id"]: span for span in spans.having("gen_ai.response.id")}
    tools = {span["gen_ai.tool.call.id"]: span for span in spans.having("gen_ai.tool.call.id")}
    framings = set()
    print(f"{'':27} tokenizer  measured  framing  estimate  input/cached/output")
    for trial in trials:
        for reply, received in trial.loop.usage.items():
            if (traced := usage_of(calls[reply])) != received:
                yield f"{trial.name}: the client received {received}, but the span has {traced}"
        tool = tools[trial.loop.call_id]
        if tool.get("toolspan.tokens.context_method") != "measured":
            yield f"{trial.name}: the result was not measured"
            continue
        measured, estimate = tool["toolspan.tokens.context"], tool["toolspan.tokens.result"]
        framings.add(framing := measured - trial.tokens)
        usage = "  ".join(
            f"{it.input}/{it.cache_read}/{it.output}" for it in trial.loop.usage.values()
        )
        print(f"{trial.name}{trial.tokens:10}{measured:10}{framing:9}{estimate:10}  {usage}")
    if len(framings) > 1:
        yield f"the framing varies: {sorted(framings)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="interop/llama/run", description=__doc__)
    for name in ("toolspan", "llama_server", "gguf"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    options = parser.parse_args()
    os.environ["TOOLSPAN"] = str(options.toolspan)

    with TemporaryDirectory() as home:
        sandbox = Sandbox(Path(home))
        with run_llama(sandbox, options.llama_server, options.gguf) as llama:
            trials, cache_trials, spans = run_trials(sandbox, llama)
    if faults := [*find_faults(trials, spans), *find_cache_faults(cache_trials, spans)]:
        sys.exit("\n".join(faults))
    print("Every span has the usage that its client received, and the framing is constant.")
    print("Every change of prefix is named, with the tokens that the server lost.")


if __name__ == "__main__":
    main()
