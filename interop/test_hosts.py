"""Claude Code, Codex and Gemini CLI in a tool loop, under a plain `toolspan agent`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import unified_diff

import pytest
from playwright.sync_api import expect

from peers import network as stand_in
from peers.model_script import ANSWER
from peers.network import MCP_HOST, MCP_URL, PROMPT
from support import comparison
from support.agreement import assert_agrees, report_of
from support.billing import assert_billed, model_calls
from support.browser import go, open_ui
from support.host_runs import (
    LOCAL,
    PASSAGES,
    REMOTE,
    agent,
    ask,
    configure,
    quote,
    script_of,
    tool_loop,
)
from support.hosts import HOSTS
from support.network import run_network
from support.processes import LOOPBACK, Sandbox
from support.spans import Spans

# Runs a command with another /etc/hosts, which no other program sees.
WITH_HOSTS_FILE = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"')


@pytest.fixture(scope="module", params=HOSTS)
def host(request):
    return HOSTS[request.param]


@pytest.fixture(scope="module")
def traced(tmp_path_factory, host):
    return tool_loop(Sandbox(tmp_path_factory.mktemp("hostrun")), host, agent())


def scripted_bills(run):
    return [bill for bill in run.network.journal("bills") if bill["is_scripted"]]


def trace_of(run):
    """The root and the spans of the trace that has the first scripted reply."""
    spans, first = run.network.spans, scripted_bills(run)[0]["id"]
    [trace] = [span.context[0] for span in spans if span.get("gen_ai.response.id") == first]
    spans = Spans(span for span in spans if span.context[0] == trace)
    [root] = [span for span in spans if span.parent is None]
    return root, spans


def test_the_host_finishes_its_work(traced):
    assert traced.stdout.strip() == ANSWER
    results = scripted_bills(traced)[-1]["results"]
    for passage, result in zip(PASSAGES.values(), results, strict=True):
        assert passage in result


def test_the_page_agrees_with_the_report_and_the_bills(traced, browser):
    sandbox = traced.network.sandbox
    state = str(sandbox.home / ".local/state/toolspan")
    report = report_of(sandbox, state)
    turns = [turn for run in report["agent_runs"] for turn in run["turns"]]
    shown = [(turn["input_tokens"], turn["cache_read_tokens"] or 0) for turn in turns]
    billed = [(it["usage"]["input"], it["usage"]["cache_read"]) for it in scripted_bills(traced)]
    assert set(billed) <= set(shown)
    assert any(cached for _, cached in billed)
    with open_ui(browser, sandbox, state) as page:
        assert_agrees(page, report)


def test_the_page_shows_the_conversation(sandbox, host, browser):
    tool_loop(sandbox, host, agent("--capture-content"))
    state = str(sandbox.home / ".local/state/toolspan")
    [run] = [run for run in report_of(sandbox, state)["agent_runs"] if run["tools"]]
    with open_ui(browser, sandbox, state) as page:
        go(page, f"#/trace?of={run['span_id']}&show=conversation")
        # Each passage is in a tool's arguments, and then in its result.
        passages = [passage for passage in PASSAGES.values() for _ in range(2)]
        expect(page.locator("main .message")).to_contain_text([PROMPT, *passages, ANSWER])


def test_the_loop_is_one_trace(traced):
    root, spans = trace_of(traced)
    assert root.name == f"invoke_agent {traced.host.program}"
    assert (root["toolspan.agent.turns"], root["toolspan.agent.tool_calls"]) == (3, 2)
    calls = spans.under(root).having("gen_ai.request.model")
    turns = {call["gen_ai.response.id"]: call["toolspan.turn"] for call in calls}
    assert [turns.get(bill["id"]) for bill in scripted_bills(traced)] == [1, 2, 3]
    assert {span.outcome for span in spans} == {"ok"}


def test_no_other_trace_is_an_agent_run(traced):
    root, _ = trace_of(traced)
    others = [span for span in traced.network.spans.named(root.name) if span != root]
    # On Bedrock, Claude Code first checks each model. After a slow start, that is a run of its own.
    assert len(others) <= (traced.host is HOSTS["claude-bedrock"])


def test_usage_is_what_was_billed(traced):
    bills = traced.network.journal("bills")
    calls = model_calls(traced.network)
    assert_billed(calls, bills)
    assert {call["server.address"] for call in calls} == {traced.host.model_host}

    root, spans = trace_of(traced)
    ids = {span.get("gen_ai.response.id") for span in spans}
    for side in ("input", "output"):
        billed = sum(bill["usage"][side] for bill in bills if bill["id"] in ids)
        assert root[f"gen_ai.usage.{side}_tokens"] == billed


def test_each_mcp_call_is_under_its_tool_call(traced):
    root, spans = trace_of(traced)
    tools = spans.under(root).having("gen_ai.tool.call.id")
    asked = [call for bill in scripted_bills(traced) for call in bill["calls"]]
    assert [tool["gen_ai.tool.call.id"] for tool in tools] == asked
    below = [[(call.service, call.name) for call in spans.under(tool)] for tool in tools]
    assert below == [[(LOCAL, "tools/call quote")], [(REMOTE, "tools/call quote")]]


def test_no_mcp_call_is_traced_twice(traced):
    spans = traced.network.spans
    calls = [span.service for span in spans if span.get("mcp.method.name") == "tools/call"]
    assert calls == [LOCAL, REMOTE]

    bodies = [it["body"] for it in traced.network.journal("requests") if it["host"] == MCP_HOST]
    sent = Counter(body["method"] for body in bodies if body and "id" in body)
    answered = [span for span in spans.having("jsonrpc.request.id") if span.service == REMOTE]
    assert Counter(span["mcp.method.name"] for span in answered) == sent


def test_there_is_no_finding(traced):
    assert traced.network.spans.findings() == []


def test_the_summary_counts_every_model_call(traced):
    bills = traced.network.journal("bills")
    # A notice would come before this line.
    assert traced.summary[0].endswith(f", {len(bills)} model calls, 2 tool calls")
    assert traced.summary[1].startswith(f"{sum(it['usage']['input'] for it in bills):,} tokens in")
    assert [line for line in traced.summary if "not counted" in line or "not traced" in line] == []


def test_the_hosts_default_models_have_prices(traced):
    assert " at list price, in " in traced.summary[0], traced.summary


def test_the_summary_names_the_opened_hosts(traced):
    [opened] = [line for line in traced.summary if line.startswith("opened ")]
    assert traced.host.model_host in opened
    assert MCP_HOST in opened


def test_the_network_receives_the_same_requests(tmp_path_factory, host, traced):
    """Now and then a host orders things differently. A change by toolspan would show every time."""

    def run(prefix):
        return tool_loop(Sandbox(tmp_path_factory.mktemp("hostrun")), host, prefix).network

    def changes(ours):
        # Two runs without toolspan show which identifiers differ from run to run anyway.
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(run, [[], []])
        constants = comparison.identifiers(first) & comparison.identifiers(second)
        one, other, ours = (set(comparison.requests(it, constants)) for it in (first, second, ours))
        return differences(one, ours) and differences(other, ours)

    assert (changes(traced.network) and changes(run(agent())) and changes(run(agent()))) == ""


def differences(expected, actual):
    """How often a host polls, or repeats a request that got a 404, depends on timing."""
    missing, extra = (
        [line for request in sorted(requests) for line in request]
        for requests in (expected - actual, actual - expected)
    )
    return "\n".join(unified_diff(missing, extra, n=0, lineterm=""))


def test_it_works_with_no_earlier_proxy(sandbox):
    host = HOSTS["claude"]
    configure(sandbox, host, {REMOTE: MCP_URL})
    hosts_file = sandbox.home / "hosts"
    hosts_file.write_text(f"{LOOPBACK} localhost {' '.join(stand_in.HOSTS)}\n")
    prefix = [*WITH_HOSTS_FILE, str(hosts_file), *agent()]
    with run_network(sandbox, script_of(quote(host, REMOTE))) as network:
        run = ask(replace(network, has_proxy=False), host, prefix)

    assert run.stdout.strip() == ANSWER
    assert_billed(model_calls(network), network.journal("bills"))
    _, spans = trace_of(run)
    assert spans.only("tools/call quote").service == REMOTE


def ask_by_base_url(sandbox, host):
    configure(sandbox, host, {})
    with run_network(sandbox, script_of()) as network:
        run = ask(network, host, agent("--via=base-url"))
    assert run.stdout.strip() == ANSWER
    return run


def test_a_base_url_brings_a_warning_for_claude_code(sandbox):
    run = ask_by_base_url(sandbox, HOSTS["claude"])
    assert "Claude Code" in run.summary[0]
    assert "policies" in run.summary[0]
    assert_billed(model_calls(run.network), run.network.journal("bills"))


def test_a_base_url_traces_gemini_cli_with_a_saved_sign_in(sandbox):
    run = ask_by_base_url(sandbox, HOSTS["gemini"])
    assert_billed(model_calls(run.network), run.network.journal("bills"))


def test_a_base_url_does_not_break_gemini_cli_without_one(sandbox):
    run = ask_by_base_url(sandbox, replace(HOSTS["gemini"], has_saved_sign_in=False))
    assert "Gemini CLI" in run.summary[0]
