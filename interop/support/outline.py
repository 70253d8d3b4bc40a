"""Reduces a conversation's spans to what must not depend on the transport or on timing."""

from collections import Counter
from collections.abc import Callable

from support.conversation import Conversation
from support.spans import Span

# Only a wrapped server is started by toolspan, so only it has a start-up time.
TRANSPORT = ("network.", "http.", "server.", "mcp.session.id", "toolspan.time.start_up")
# A task is polled until it ends, so the number of polls varies, and with it every later id.
POLL = "tasks/get"
PER_RUN = ("jsonrpc.request.id", "toolspan.request.bytes", "toolspan.response.bytes")
TOKENS = ("toolspan.tokens.", "gen_ai.usage.")

# The peers themselves send these on one transport and not on another.
UNEVEN = {
    # On HTTP, 2026-07-28 cancels by closing the stream.
    ("notifications/cancelled", "2026-07-28"),
    # server-everything drops those that come before the client has opened its GET stream.
    ("notifications/tools/list_changed", "2025-11-25"),
}


def tree(conversation: Conversation) -> Counter[str]:
    """Each span's name, ancestors, kind and ending."""
    by_context = {span.context: span for span in conversation.spans}

    def path(span: Span) -> str:
        return f"{path(by_context[span.parent])} > {span.name}" if span.parent else span.name

    return _lines(
        conversation, lambda span: f"{path(span)}: {span.kind} {span.outcome} {span.is_error=}"
    )


def attributes(conversation: Conversation) -> Counter[str]:
    ignored = (*TRANSPORT, *PER_RUN, *TOKENS)
    return _lines(conversation, lambda span: _show(span, lambda key: not key.startswith(ignored)))


def tokens(conversation: Conversation) -> Counter[str]:
    return _lines(conversation, lambda span: _show(span, lambda key: key.startswith(TOKENS)))


def _show(span: Span, is_wanted: Callable[[str], bool]) -> str:
    return f"{span.name}: { {key: span[key] for key in sorted(span.attributes) if is_wanted(key)} }"


def _lines(conversation: Conversation, describe: Callable[[Span], str]) -> Counter[str]:
    revision = conversation.request_spans[0]["mcp.protocol.version"]
    spans = [span for span in conversation.spans if (span.name, revision) not in UNEVEN]
    lines = Counter(describe(span) for span in spans if span.name != POLL)
    lines.update({describe(span) for span in spans if span.name == POLL})
    return lines
