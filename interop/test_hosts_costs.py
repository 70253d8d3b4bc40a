"""Sessions of the real hosts with planted causes of cost and delay, against the model's ledger.

Both hosts sort their tools, so a server's new order never reaches the model. An added tool does.
Codex's default model gets neither tools nor new instructions in its prefix, so those two causes
are planted with a model that Codex does not know.
"""

import os
from dataclasses import replace

import pytest

from peers.network import QUOTA_PERCENT, REFUSED_ONCE
from peers.network.prompt_cache import OPENAI_STEP
from support.hosts import HOSTS
from support.processes import PATIENCE, Sandbox
from support.sessions import FRESH, READ, TOOLS, WRITTEN, cost, cost_of_result, run_session

CLAUDE, CODEX = HOSTS["claude"], HOSTS["codex"]
# By default it sends an MCP tool's definition only once the model has searched for it.
EAGER_CLAUDE = replace(CLAUDE, variables={**CLAUDE.variables, "ENABLE_TOOL_SEARCH": "false"})
START_SECONDS = 6
# Lines of text. A host passes a huge result on whole, but cuts a vast one.
SMALL, HUGE, VAST = 30, 500, 4000


def close_to(expected):
    return pytest.approx(expected, rel=0.02)


def read(host, page, lines=SMALL, tool="read_log"):
    return host.mcp_call("shelf", tool, {"page": page, "lines": lines})


def delegate(host):
    if host.program == "claude":
        kind = {"subagent_type": "general-purpose", "run_in_background": False}
        return [("Agent", {"description": "Look", "prompt": "ERRAND", **kind})]
    return [
        ("collaboration.spawn_agent", {"task_name": "look", "message": "ERRAND"}),
        ("collaboration.wait_agent", {"timeout_ms": PATIENCE * 1000}),
    ]


def only(rows, **wanted):
    [row] = [row for row in rows if wanted.items() <= row.items()]
    return row


def kinds_of_findings(session):
    return sorted(it["toolspan.finding.kind"] for it in session.network.spans.findings())


@pytest.fixture(scope="module", params=[CLAUDE, CODEX], ids=lambda host: host.program)
def host(request):
    return request.param


@pytest.fixture(scope="module")
def healthy(tmp_path_factory, host):
    """It has a sub-agent, is resumed, and is compacted. After that, a read is no repeat."""
    search = {"query": "select:mcp__shelf__read_log", "max_results": 1}
    load = [("ToolSearch", search)] if host is CLAUDE else []
    scripts = {
        "FIRST": [*load, read(host, 1), *delegate(host)],
        "ERRAND": [*load, read(host, 2)],
        "SECOND": [],
        "THIRD": [read(host, 1)],
    }
    sandbox = Sandbox(tmp_path_factory.mktemp("healthy"))
    with run_session(sandbox, host, ["shelf"], scripts) as session:
        session.ask("FIRST")
        if host is CLAUDE:
            session.ask("/compact")
        else:
            session.ask("SECOND", "-c", "model_auto_compact_token_limit=1000")
        session.ask("THIRD")
    return session


@pytest.fixture(scope="module")
def wasteful(tmp_path_factory, host):
    host = EAGER_CLAUDE if host is CLAUDE else host
    first = [read(host, 1, HUGE, "read_map"), read(host, 2), read(host, 2), *delegate(host)]
    scripts = {"FIRST": first, "ERRAND": [read(host, 3)], "SECOND": [read(host, 4, 1)]}
    scripts["THIRD"] = [read(host, 5, VAST)]
    sandbox = Sandbox(tmp_path_factory.mktemp("wasteful"))
    with run_session(sandbox, host, ["shelf", "idle"], scripts) as session:
        session.set_habits("idle", start_seconds=START_SECONDS)
        session.ask(f"FIRST {REFUSED_ONCE}")
        session.set_habits("idle")
        session.ask("SECOND")
        session.ask("THIRD")
    return session


@pytest.fixture(scope="module")
def changing(tmp_path_factory, host):
    """Before each later prompt, something changes: the order, the tools, the instructions."""
    sandbox = Sandbox(tmp_path_factory.mktemp("changing"))
    if host is CLAUDE:
        host, tool = EAGER_CLAUDE, "mcp__shelf__read_log"
        # Without this, a resumed conversation keeps its first instructions.
        usual, instructed = ["--system-prompt-snapshot=off"], ["--append-system-prompt=Be brief."]
    else:
        tool = "mcp__shelf.read_log"
        (file := sandbox.home / "instructions.md").write_text("Be very thorough. " * 1200)
        usual, instructed = ["-c", 'model="other"'], ["-c", f'model_instructions_file="{file}"']
    reads = [(tool, {"page": page, "lines": HUGE}) for page in (1, 2)]
    scripts = {"FIRST": reads, "REORDERED": [], "ADDED": [], "INSTRUCTED": []}
    with run_session(sandbox, host, ["shelf", "idle"], scripts) as session:
        session.ask("FIRST", *usual)
        session.set_habits("shelf", TOOLS[::-1])
        session.ask("REORDERED", *usual)
        session.set_habits("shelf", [*TOOLS, "read_more"])
        session.ask("ADDED", *usual)
        session.ask("INSTRUCTED", *usual, *instructed)
    return session


def test_a_healthy_session_has_no_finding_and_no_miss(healthy):
    assert kinds_of_findings(healthy) == []
    row = healthy.row()
    assert (row["cache_misses"], row["sub_agents"], row["compactions"]) == ([], 1, 1)
    assert {saving["kind"] for saving in row["savings"]} <= {"slow_start"}


def test_a_session_has_the_ledgers_totals_and_its_quota(healthy):
    row, ledger = healthy.row(), healthy.ledger()
    for side in ("input", "output"):
        assert row[f"{side}_tokens"] == sum(entry[side] for entry in ledger)
    assert row["cost_usd"] == pytest.approx(cost(ledger))
    assert list(row["quota"].values()) == [QUOTA_PERCENT / 100]
    assert {healthy.span_of(entry)["session.id"] for entry in ledger} == {row["id"]}


def test_each_reading_command_takes_a_session_and_an_end(healthy):
    def run(*arguments):
        return healthy.network.sandbox.run("reader", [os.environ["TOOLSPAN"], *arguments])

    ledger, session = healthy.ledger(), f"--session={healthy.row()['id'][:8]}"
    exported = run("export", "--out=-", session)
    assert all(f'"{entry["id"]}"' in exported for entry in ledger)
    assert run("tail", session, "--until=0s").count(" chat ") == len(ledger)
    earlier = healthy.report("--until=1d")
    assert (earlier["sessions"], earlier["servers"]) == ([], [])


def test_the_parts_of_each_input_are_near_the_ledgers(wasteful):
    names = {"instructions": "instructions", "definitions": "definition", "results": "result"}
    for entry in wasteful.ledger():
        for name, kind in names.items():
            billed = sum(size for part, size in entry["parts"].items() if part.startswith(kind))
            estimate = wasteful.span_of(entry)[f"toolspan.context.{name}"]
            assert abs(estimate - billed) <= entry["input"] * 0.03, (entry["id"], name)


def test_each_planted_waste_is_a_finding(wasteful):
    assert kinds_of_findings(wasteful) == ["large_result", "repeated_read"]
    only(wasteful.report()["findings"], kind="slow_start", server="idle")


@pytest.mark.parametrize(("kind", "turn"), [("large_result", 1), ("repeated_read", 3)])
def test_a_result_is_charged_for_every_turn_that_sent_it(wasteful, kind, turn):
    tokens, dollars = cost_of_result(wasteful.ledger(), f"call_FIRST_{turn}_0")
    tool = "read_map" if kind == "large_result" else "read_log"
    [saving] = [
        it for it in wasteful.row()["savings"] if it["kind"] == kind and tool in it["subject"]
    ]
    assert saving["tokens"] == close_to(tokens)
    # OpenAI bills the tail of a cached prefix as fresh, which shows in a small result's cost.
    tail = OPENAI_STEP * FRESH / 1e6 if wasteful.host is CODEX else 0
    assert saving["cost_usd"] == pytest.approx(dollars, rel=0.02, abs=tail)


def test_a_resumed_conversation_blames_the_results_that_it_began_with(wasteful):
    [line] = [line for line in wasteful.summaries[1] if "earlier results of" in line]
    tool, first_calls = ("read_map", 1) if wasteful.host is EAGER_CLAUDE else ("exec", 3)
    calls = [f"call_FIRST_{turn + 1}_0" for turn in range(first_calls)]
    dollars = sum(cost_of_result(wasteful.ledger("SECOND"), call)[1] for call in calls)
    assert f"{tool} added" in line
    assert float(line.removeprefix("could save $").split()[0]) == close_to(dollars)


def test_a_cut_result_shows_both_sizes(wasteful):
    row = only(wasteful.report()["tools"], server="shelf", tool="read_log")["cut_results"]
    billed = wasteful.ledger()[-1]["parts"]["result call_THIRD_1_0"]
    assert row["returned_tokens"] > 5 * billed
    # These two are counted with different tokenizers.
    assert row["sent_tokens"] == pytest.approx(billed, rel=0.2)


def test_a_sub_agents_cost_goes_to_the_call_that_started_it(wasteful):
    tools = [tool for run in wasteful.report()["agent_runs"] for tool in run["tools"]]
    [tool] = [tool for tool in tools if tool["sub_agent_cost_usd"]]
    assert tool["tool"] in ("Agent", "spawn_agent")
    assert tool["sub_agent_cost_usd"] == pytest.approx(cost(wasteful.ledger("ERRAND")))


def test_a_slow_server_is_named_with_its_wait(wasteful):
    """Starting a process takes a while more, and on a busy machine that has no bound."""
    starts = wasteful.network.spans.having("toolspan.time.start_up")
    seconds = max(span["toolspan.time.start_up"] for span in starts if span.service == "idle")
    assert START_SECONDS <= seconds <= wasteful.ledger()[0]["time"] - wasteful.began
    # The two servers share the time in which both were starting.
    saving = only(wasteful.row()["savings"], kind="slow_start", subject="idle")
    assert saving["seconds"] >= START_SECONDS / 2


def test_the_wait_after_a_429_is_counted(wasteful):
    """The stand-in refuses only Claude Code."""
    refusals = wasteful.network.journal("refusals")
    assert len(refusals) == (wasteful.host is EAGER_CLAUDE)
    waited = sum(wasteful.ledger()[0]["time"] - refusal["time"] for refusal in refusals)
    assert wasteful.row()["time"]["retry_seconds"] == pytest.approx(waited, rel=0.5)


def test_the_host_hides_a_servers_new_order_from_the_model(changing):
    [entry] = changing.ledger("REORDERED")
    assert entry["cache_read"] == changing.ledger("FIRST")[-1]["kept"]
    assert kinds_of_findings(changing) == ["cache_miss", "cache_miss"]


@pytest.mark.parametrize(
    ("script", "expected", "words"),
    [
        ("ADDED", ("tools", "shelf", "added"), "tools of the shelf server were added"),
        ("INSTRUCTED", ("instructions", None, None), "the instructions changed"),
    ],
)
def test_a_cache_miss_has_its_cause_and_the_ledgers_amount(changing, script, expected, words):
    ledger, [entry] = changing.ledger(), changing.ledger(script)
    lost = ledger[ledger.index(entry) - 1]["kept"] - entry["cache_read"]
    dollars = lost * ((WRITTEN if entry["cache_write"] else FRESH) - READ) / 1e6
    keys = ("miss_cause", "server", "tools_change", "lost_tokens", "lost_cost_usd")
    found = [changing.span_of(entry).get(f"toolspan.cache.{key}") for key in keys]
    assert found == [*expected, close_to(lost), close_to(dollars)]
    summary = changing.summaries[2 if script == "ADDED" else 3]
    assert [line for line in summary if line.startswith("could save $") and words in line]


def test_an_unused_server_is_named(changing):
    saving = only(changing.row()["savings"], kind="unused_server")
    parts = [part for entry in changing.ledger() for part in entry["parts"].items()]
    billed = sum(size for part, size in parts if part.startswith("definition mcp__idle"))
    # A definition's size is an estimate.
    assert (saving["subject"], saving["tokens"]) == ("idle", pytest.approx(billed, rel=0.15))
