"""A real Python server and a real Node server call a stand-in API, with toolspan and without."""

import json

import pytest

from support.api import HOST, SLOW_SECONDS, run_api
from support.api_servers import SERVERS, TOKEN, direct, traced
from support.commands import toolspan
from support.processes import Sandbox, eventually

TUNNEL, OPEN = "--api-calls", f"--intercept={HOST}"
STATUS = "http.response.status_code"
FAULTS = ["hang", "reset", "close", "cut"]
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with run_api(tmp_path_factory.mktemp("api")) as api:
        yield api


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    return SERVERS[request.param]


def converse(session, api):
    urls = {
        "first": f"{api.https}/private-path?key=private-query",
        "slow": f"{api.https}/slow",
        "third": f"{api.https}/third",
        "plain": f"{api.http}/plain",
        "401": f"{api.https}/status/401/99",
        "403": f"{api.https}/status/403/99",
        "403, none left": f"{api.https}/status/403/0",
        "429": f"{api.https}/status/429/99",
    }
    for name, url in urls.items():
        session.call(name, "fetch", url=url)
    for name in ["left", "right"]:
        session.begin(name, "fetch", url=f"{api.https}/meet")
    for name in ["left", "right"]:
        session.wait(name)
    for scheme, origin in [("https", api.https), ("http", api.http)]:
        for fault in FAULTS:
            limit = {"seconds": 0.5} if fault == "hang" else {}
            session.call(f"{scheme} {fault}", "fetch", url=f"{origin}/{fault}", **limit)
    session.call("untrusted", "fetch", url=api.untrusted)
    session.call("https refused", "fetch", url=api.closed_https)
    session.call("http refused", "fetch", url=api.closed_http)
    session.call("last", "fetch", url=f"{api.https}/last")


@pytest.fixture(scope="module")
def untraced(tmp_path_factory, api, server):
    with direct(Sandbox(tmp_path_factory.mktemp("direct")), api, server) as session:
        converse(session, api)
    return session


@pytest.fixture(scope="module")
def sandboxes(tmp_path_factory, server):
    return {option: Sandbox(tmp_path_factory.mktemp("inside")) for option in [TUNNEL, OPEN]}


@pytest.fixture(scope="module")
def sessions(sandboxes, api, server):
    sessions = {}
    for option, sandbox in sandboxes.items():
        with traced(sandbox, api, server, option) as sessions[option]:
            converse(sessions[option], api)
    return sessions


def findings(span):
    events = [event.attributes for event in span.events if event.name == "finding"]
    return [(it["toolspan.finding.kind"], it.get("toolspan.finding.inferred")) for it in events]


@pytest.mark.parametrize("option", [TUNNEL, OPEN])
def test_the_replies_are_the_same_even_if_the_api_misbehaves(untraced, sessions, option):
    session = sessions[option]
    assert untraced.text("last") == "Here is /last"
    assert session.replies.keys() == untraced.replies.keys()
    changed = {
        name: (untraced.text(name), session.text(name))
        for name, reply in untraced.replies.items()
        if reply != session.replies[name]
    }
    # A proxy has accepted the server's connection before it learns that the API refuses its own.
    assert changed.keys() <= {"https refused", "http refused"}, changed
    for name in ["https refused", "http refused"]:
        assert session.replies[name]["result"]["isError"]
        assert "It did not work." not in session.text(name), "it must not look like a response"


def test_each_request_is_under_its_tool_call(sessions):
    session = sessions[OPEN]
    for name, status in {"first": 200, "slow": 200, "plain": 200, "401": 401, "last": 200}.items():
        [request] = session.inside(name)
        assert (request.name, request.kind) == (f"GET {HOST}", "CLIENT")
        assert (request["server.address"], request["http.request.method"]) == (HOST, "GET")
        assert (request[STATUS], request.is_error) == (status, status >= 400)


def test_a_tunnel_shows_under_each_call_that_used_it(sessions):
    session = sessions[TUNNEL]
    used = [span for name in ["first", "slow", "third"] for span in session.inside(name)]
    assert [span.name for span in used] == [f"connection {HOST}"] * 3
    assert all(span["toolspan.request.bytes"] and span["toolspan.response.bytes"] for span in used)
    assert not any(span.get(STATUS) for span in used)
    # Node may open a second connection before it has put the first one back in its pool.
    assert not used[0].get("toolspan.connection.reused")
    assert used[2]["toolspan.connection.reused"]
    assert [span[STATUS] for span in session.inside("plain")] == [200]


@pytest.mark.parametrize("option", [TUNNEL, OPEN])
def test_the_wait_for_a_slow_api_is_not_the_servers_own_time(sessions, option):
    call = sessions[option].span("slow")
    assert call["toolspan.time.api"] >= SLOW_SECONDS
    parts = sum(call.get(f"toolspan.time.{part}") or 0 for part in ["own", "api", "unclear"])
    assert parts == pytest.approx((call.end - call.start) / 1e9, abs=1e-4)


@pytest.mark.parametrize("option", [TUNNEL, OPEN])
def test_parallel_calls_are_linked_and_no_parent_is_guessed(sessions, option):
    session = sessions[option]
    both = {session.span(name).context for name in ["left", "right"]}
    shared = session.spans.having("toolspan.parent_unknown")
    assert shared
    assert all(span.parent is None and set(span.links) == both for span in shared)
    assert session.inside("right") == []


def test_an_apis_refusal_is_a_fact(sessions):
    found = [
        findings(sessions[OPEN].span(name)) for name in ["401", "403", "403, none left", "429"]
    ]
    limited = [("rate_limited", None)]
    assert found == [[("auth_failed", None)], [], limited, limited]
    assert sessions[TUNNEL].spans.findings() == []


def test_an_apis_fault_shows_in_its_span(sessions):
    session = sessions[OPEN]
    for scheme in ["https", "http"]:
        # Node opens a spare connection after it has lost one.
        ends = {
            fault: [
                span["error.type"]
                for span in session.inside(f"{scheme} {fault}").having("error.type")
            ]
            for fault in [*FAULTS, "refused"]
        }
        broken = {fault: ["connection_broken"] for fault in ["reset", "close", "cut"]}
        assert ends == {"hang": ["unanswered"], "refused": ["unreachable"], **broken}


@pytest.mark.usefixtures("sessions")
def test_the_one_notice_is_about_the_certificate(sandboxes):
    assert sandboxes[TUNNEL].stderr("server") == ""
    [notice] = sandboxes[OPEN].stderr("server").splitlines()
    assert "invalid peer certificate" in notice


@pytest.mark.usefixtures("sessions")
def test_the_report_counts_the_requests_and_nothing_private_is_kept(sandboxes):
    sandbox = sandboxes[OPEN]
    report = json.loads(sandbox.run("report", toolspan(sandbox, "report", "--json")))
    [[host]] = [tool["time"]["hosts"] for tool in report["tools"]]
    assert (host["host"], host["requests"]) == (HOST, 19)
    files = [path for path in (sandbox.home / "state").rglob("*") if path.is_file()]
    assert not [path for path in files if b"private-" in path.read_bytes()]


def test_a_servers_model_call_and_its_logs_belong_to_their_tools(sandbox, api):
    options = [OPEN, "--capture-content", "--otlp-logs", "--price=priced=2,10"]
    with traced(sandbox, api, SERVERS["httpx"], *options) as session:
        session.call("model", "summarize", url=f"{api.https}/v1/messages")
        session.call("path", "fetch", url=f"{api.https}/keys/{SECRET}?key=private-query")
        # A line that toolspan reads after the next call has begun belongs to that call.
        session.call("crash", "crash")
        assert eventually(lambda: "KeyError: 'no such shelf'" in sandbox.stderr("server"))
        session.call("log", "log", text=f"signing in with {SECRET}")
        assert eventually(lambda: "signing in with" in sandbox.stderr("server"))
        session.call("sign in", "sign_in")

    [chat] = session.inside("model")
    assert (chat.name, chat["gen_ai.usage.input_tokens"]) == ("chat priced", 1000)
    assert session.span("model")["toolspan.cost.api.usd"] == pytest.approx(0.003)
    [request] = session.inside("path")
    assert request["url.path"].startswith("/keys/")
    assert not any(private in str(request.attributes) for private in [SECRET, "private-query"])

    [traceback] = (log for log in session.logs if "KeyError: 'no such shelf'" in log.text)
    assert traceback.context == session.span("crash").context
    assert "Traceback (most recent call last)" in traceback.text
    assert traceback.text in session.span("crash")["toolspan.logs"]
    [line] = (log for log in session.logs if "signing in with" in log.text)
    assert line.context == session.span("log").context
    assert SECRET not in line.text
    [wrapped] = (log.text for log in session.logs if "signing in as" in log.text)
    assert TOKEN not in sandbox.stderr("server"), "the logger no longer wraps it"
    assert not any(TOKEN[start : start + 8] in wrapped for start in range(len(TOKEN) - 7))


def test_a_node_servers_log_message_and_its_crash_reach_the_collector(sandbox, api):
    options = ["--capture-content", "--otlp-logs"]
    with traced(sandbox, api, SERVERS["fetch"], *options, protocol="grpc") as session:
        session.call("log", "log", text="the shelf is full")
        session.call("crash", "crash")

    message, *rest = session.logs
    assert (message.text, message.level) == ("the shelf is full", "warning")
    assert message.context == session.span("log").context
    [trace] = (log for log in rest if "RangeError: no such shelf\n    at " in log.text)
    assert trace.context == session.span("crash").context
    [failure] = session.spans.only("server failed").events
    assert failure.attributes["toolspan.finding.message"].endswith("RangeError: no such shelf")


def test_only_the_tee_log_has_paths_and_logs_without_capture_content(sandbox, api):
    tee = sandbox.home / "tee.jsonl"
    with traced(sandbox, api, SERVERS["fetch"], OPEN, f"--tee={tee}") as session:
        session.call("path", "fetch", url=f"{api.https}/private-path")
        session.call("crash", "crash")

    records = map(json.loads, tee.read_text().splitlines())
    assert "/private-path" in [it.get("text") for it in records if it["type"] == "api_start"]
    assert "the server logged: RangeError" in sandbox.run(
        "tee", toolspan(sandbox, "report", str(tee))
    )
    exported = str([(span.attributes, span.events) for span in session.spans])
    recorded = "".join(path.read_text() for path in (sandbox.home / "state").rglob("*.jsonl"))
    for kept in [exported, recorded]:
        assert HOST in kept
        assert "private-path" not in kept
        assert "no such shelf" not in kept
