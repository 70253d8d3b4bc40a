"""Checks each figure and mark of the page against `report --json`, with formatting of its own."""

import json
import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from playwright.sync_api import Page, expect

from support.browser import go
from support.commands import toolspan
from support.processes import Sandbox

Json = dict[str, Any]

UNKNOWN = "\N{EN DASH}"
READ_TABLE = """table => [...table.tBodies[0].rows].map(row => Object.fromEntries(
    [...row.cells].map((cell, at) => [table.tHead.rows[0].cells[at].textContent, cell.textContent])
))"""


def report_of(sandbox: Sandbox, *arguments: str) -> Json:
    return dict(
        json.loads(sandbox.run("report", toolspan(sandbox, "report", "--json", *arguments)))
    )


def assert_agrees(page: Page, report: Json) -> None:
    expect(page.locator("#status")).to_contain_text(re.compile("live|Exported"))
    _tools(page, report)
    go(page, "#/agents")
    _table(page, "sessions", [_session_row(it) for it in reversed(report["sessions"])])
    _table(page, "runs", [_run_row(it) for it in reversed(report["agent_runs"])])
    for session in report["sessions"]:
        _session(page, session)
    for run in report["agent_runs"]:
        _run(page, run)
    go(page, "#/callers")
    for callers in ("users", "clients"):
        _table(page, callers, [_counts(it) | _sizes(it) for it in report[callers]])
    go(page, "#/findings")
    cards = page.locator("main .finding")
    expect(cards).to_have_count(len(report["findings"]))
    for card, finding in zip(cards.all(), report["findings"], strict=True):
        text = card.text_content() or ""
        assert finding["message"][1:] in text
        assert (f"{finding['count']} times" in text) == (finding["count"] > 1)
        assert ("inferred" in text) == finding["inferred"]


def _tools(page: Page, report: Json) -> None:
    go(page, "#/tools")
    called = [tool for tool in report["tools"] if tool["calls"] or tool["result_tokens"]]
    tokens = [
        {
            "Tool": tool["tool"],
            "Server": tool["server"],
            "Share": _fixed(tool["result_share"] * 100, 1) + "%",
            "Mean": _count(tool["mean_result_tokens"], _tilde(tool["token_method"])),
            "Definition": _count(tool["definition_tokens"], _tilde(tool["token_method"])),
            **_sizes(tool),
            **_carried(tool),
        }
        for tool in called
    ]
    _table(page, "tokens", tokens)
    times = {"p50": "p50_ms", "p95": "p95_ms", "Max": "max_ms"}
    latencies = [{title: _millis(tool[key]) for title, key in times.items()} for tool in called]
    _table(page, "calls", [_counts(it) | more for it, more in zip(called, latencies, strict=True)])
    _table(page, "host_tools", [_agents_tool(tool) for tool in report["host_tools"]])
    timed = sorted((it["time"] for it in called if it["time"]), key=lambda it: -it["api_seconds"])
    if any(time["hosts"] for time in timed):
        parts = {"Own": "own_seconds", "APIs": "api_seconds", "Unclear": "unclear_seconds"}
        _table(
            page, "time", [{name: _time(it[key]) for name, key in parts.items()} for it in timed]
        )
    for server in report["servers"]:
        card = page.locator(
            ".card", has=page.get_by_role("link", name=server["server"], exact=True)
        )
        tilde = _tilde(server["definition_method"])
        for shown, text in [
            ("listed_tools", f"at most {_count(server['definition_tokens'], tilde)} token"),
            ("uncalled_tools", f"({_count(server['uncalled_tokens'], tilde)} token"),
            ("uncounted_results", f"Not counted{server['uncounted_results']} result"),
            ("unobserved_bytes", f"Not read{_count(server['unobserved_bytes'])} byte"),
        ]:
            if server[shown]:
                expect(card).to_contain_text(text)


def _session(page: Page, session: Json) -> None:
    go(page, f"#/session?id={session['id']}")
    expect(page.locator(".title code")).to_have_text(session["id"])
    row = _session_row(session)
    cached = _count(session["cache_read_tokens"])
    tiles = [row["Cost"], row["Time"], row["Input"], cached, row["Output"]]
    assert page.locator(".tiles dd").all_inner_texts()[:5] == tiles
    time = session["time"]
    parts = [time["model_seconds"], time["retry_seconds"], time["other_seconds"]]
    parts += [*time["tool_seconds"].values(), *time["start_up_seconds"].values()]
    longest_first = [_time(part) for part in sorted(parts, reverse=True) if part > 0]
    assert page.locator(".time .legend .dim").all_inner_texts() == longest_first
    for card, saving in zip(page.locator(".saving").all(), session["savings"], strict=True):
        amount = _time(saving["seconds"]) if saving["tokens"] is None else _count(saving["tokens"])
        amount = amount if saving["cost_usd"] is None else _dollars(saving["cost_usd"])
        for text in (amount, _fixed(saving["share"] * 100, 0) + "%", saving["message"][1:]):
            assert text in card.inner_text()


def _run(page: Page, run: Json) -> None:
    go(page, f"#/trace?of={run['span_id']}")
    expect(page.locator("[role=option]").first).to_have_id(f"span-{run['span_id']}")
    row = _run_row(run)
    tiles = [row[name] for name in ("Cost", "Time", "Turns", "Input", "Output")]
    assert page.locator(".tiles dd").all_inner_texts() == tiles
    assert page.locator("[role=option] .number").all_inner_texts()[1:3] == tiles[3:]
    turns = {call["turn"]: call for call in run["turns"] if not call["side_call"]}
    if any(turn["input_tokens"] for turn in turns.values()):
        for bar, turn in zip(page.locator(".bar").all(), turns.values(), strict=True):
            _bar(bar.get_attribute("title") or "", turn)
    misses = [call["cache_miss"]["message"] for call in run["turns"] if call["cache_miss"]]
    assert page.locator(".miss").count() == len(misses)
    for shown, message in zip(page.locator(".miss").all_inner_texts(), misses, strict=True):
        assert message in shown

    go(page, f"#/trace?of={run['span_id']}&show=figures")
    counts = {"Input": "input_tokens", "Cached": "cache_read_tokens", "Output": "output_tokens"}
    calls = [
        {title: _count(call[key]) for title, key in counts.items()}
        | {"Cost": _dollars(call["cost_usd"]), "Outcome": call["outcome"]}
        for call in run["turns"]
    ]
    _table(page, "turns", calls)
    _table(page, "run_tools", [_agents_tool(tool) for tool in run["tools"]])


def _bar(title: str, turn: Json) -> None:
    total = "no usage" if turn["input_tokens"] is None else _count(turn["input_tokens"])
    assert title.startswith(f"Turn {turn['turn']}: {total}")
    if context := turn["context"]:
        parts = {f"Definitions: {name}": size for name, size in context["definitions"].items()}
        parts |= {"Instructions": context["instructions"], "Tool results": context["results"]}
        parts |= {"Conversation": context["conversation"]}
        assert {f"{name}: {size:,}" for name, size in parts.items() if size} <= {*title.split("\n")}
    assert ("Cache miss" in title) == bool(turn["cache_miss"])


def _table(page: Page, name: str, expected: Sequence[dict[str, str]]) -> None:
    expect(page.locator(f"#{name} tbody tr")).to_have_count(len(expected))
    if expected:
        shown = page.locator(f"#{name}").evaluate(READ_TABLE)
        for cells, wanted in zip(shown, expected, strict=True):
            assert {title: cells[title] for title in wanted} == wanted, (name, cells, wanted)


def _session_row(session: Json) -> dict[str, str]:
    lost = _dollars(session["cache_lost_cost_usd"])
    return _usage(session) | {"Runs": _count(session["runs"]), "Cache misses": lost}


def _run_row(run: Json) -> dict[str, str]:
    turns = _count(max(call["turn"] for call in run["turns"]))
    return _usage(run) | {"Outcome": run["outcome"] or "running", "Turns": turns}


def _usage(row: Json) -> dict[str, str]:
    mark = ">" if row["calls_without_usage"] else ""
    return {
        "Time": _time(row["seconds"]),
        "Input": _count(row["input_tokens"], mark),
        "Output": _count(row["output_tokens"], mark),
        "Cost": _dollars(row["cost_usd"]),
    }


def _agents_tool(tool: Json) -> dict[str, str]:
    method = "" if tool["context_tokens"] is None else f" ({tool['context_method']})"
    context = _count(tool["context_tokens"]) + method
    return {"Tool": tool["tool"], "Context": context, **_counts(tool), **_carried(tool)}


def _counts(row: Json) -> dict[str, str]:
    return {"Calls": _count(row["calls"]), "Errors": _count(row["errors"])}


def _sizes(row: Json) -> dict[str, str]:
    keys = {"Results": "result_tokens", "Arguments": "argument_tokens"}
    return {title: _count(row[key], _tilde(row["token_method"])) for title, key in keys.items()}


def _carried(tool: Json) -> dict[str, str]:
    carried = _count(tool["carried_tokens"], "~" if tool["carried_is_estimated"] else "")
    return {"Carried": carried, "Cost": _dollars(tool["carried_cost_usd"])}


def _tilde(method: str) -> str:
    return "" if method == "o200k_base" else "~"


def _count(count: int | None, mark: str = "") -> str:
    return UNKNOWN if count is None else f"{mark}{count:,}"


def _fixed(number: float, digits: int) -> str:
    """Rounds a tie up, as JavaScript does."""
    return str(Decimal(number).quantize(Decimal(10) ** -digits, ROUND_HALF_UP))


def _dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return "$" + _fixed(amount, 4 if 0 < amount < 1 else 2)


def _time(seconds: float | None) -> str:
    return _millis(None if seconds is None else seconds * 1000)


def _millis(millis: float | None) -> str:
    if millis is None:
        return UNKNOWN
    if millis < 999.5:
        return f"{_fixed(millis, 1 if millis < 9.95 else 0)} ms"
    if millis < 59_995:
        return f"{_fixed(millis / 1000, 2)} s"
    minutes, seconds = divmod(int(_fixed(millis / 1000, 0)), 60)
    return f"{minutes}m {seconds:02}s"
