"""What must hold for every healthy conversation through the HTTP proxy.

The clients check their own results, so one that the proxy alters or holds back fails in the
fixture.
"""

from collections import Counter
from functools import cache

import pytest

from support import outline
from support.commands import EVERYTHING_SERVER, PY_CLIENT, PY_SERVER, TS_CLIENT
from support.conversation import PROVOKED, SERVICE, wrap
from support.processes import LOOPBACK, Sandbox
from support.proxy import front
from support.servers import run_everything_server, run_py_server
from support.wire import RequestKey

# A client, its server on stdio, and the same server on HTTP.
PEERS = {
    "typescript": (TS_CLIENT, EVERYTHING_SERVER, run_everything_server),
    "python": (PY_CLIENT, PY_SERVER, run_py_server),
    "python_legacy": ((*PY_CLIENT, "--legacy"), PY_SERVER, run_py_server),
}

pytestmark = pytest.mark.parametrize(
    ("peers", "transport"),
    [
        ("typescript", "streamable-http"),
        ("typescript", "sse"),
        ("python", "streamable-http"),
        ("python_legacy", "streamable-http"),
        ("python_legacy", "sse"),
    ],
)


@pytest.fixture(scope="module")
def hold(tmp_path_factory):
    """Holds a conversation, once for all the checks that ask for it."""

    @cache
    def hold(peers, transport):
        client, stdio_server, http_server = PEERS[peers]
        sandbox = Sandbox(tmp_path_factory.mktemp(f"{peers}-{transport}"))
        if transport == "stdio":
            return wrap(sandbox, client, stdio_server)
        return front(sandbox, client, http_server, transport)

    return hold


@pytest.fixture
def conversation(hold, peers, transport):
    return hold(peers, transport)


def test_each_request_has_exactly_one_span(conversation):
    sent = Counter(request.key for request in conversation.wire.requests)
    assert sent.total() > 10
    assert Counter(map(RequestKey.of, conversation.request_spans)) == sent


def test_spans_are_distinct_and_none_is_an_orphan(conversation):
    contexts = {span.context for span in conversation.received}
    assert len(contexts) == len(conversation.received)
    assert [span for span in conversation.spans if span.parent not in {None, *contexts}] == []


def test_request_spans_describe_the_transport(conversation):
    for span in conversation.request_spans:
        assert (span.service, span["server.address"]) == (SERVICE, LOOPBACK)
        network = [span[f"network.{key}"] for key in ["transport", "protocol.name"]]
        assert (network, span["network.protocol.version"]) == (["tcp", "http"], "1.1")
        if span["toolspan.initiator"] == "client" and span.outcome != "cancelled":
            assert 200 <= span["http.response.status_code"] < 300, span


def test_requests_share_a_session_where_the_revision_has_one(conversation, peers):
    [session] = {span.get("mcp.session.id") for span in conversation.request_spans}
    assert (session is None) == (peers == "python")


def test_progress_is_events_on_its_call(conversation):
    reported = 0
    for span in conversation.request_spans:
        sent = conversation.wire.progress_of(conversation.wire.request_of(span))
        events = [event for event in span.events if event.name == "progress"]
        shown = [event.attributes["toolspan.progress.done"] for event in events]
        if span.outcome == "cancelled":
            # The server may go on reporting after the span has ended.
            assert shown[:1] == sent[:1] == [1]
        else:
            assert shown == sent, span
            reported += len(shown)
    assert reported == 3


def test_report_finds_only_what_the_client_provoked(conversation):
    assert conversation.findings() <= PROVOKED


def test_names_parents_and_outcomes_are_as_on_stdio(conversation, hold, peers):
    assert outline.tree(conversation) == outline.tree(hold(peers, "stdio"))


def test_attributes_are_as_on_stdio(conversation, hold, peers):
    assert outline.attributes(conversation) == outline.attributes(hold(peers, "stdio"))


def test_tokens_are_as_on_stdio(hold, peers, transport):
    proxied, wrapped = hold(peers, transport), hold(peers, "stdio")
    assert proxied.spans.having("toolspan.tokens.result") != []
    assert outline.tokens(proxied) == outline.tokens(wrapped)
