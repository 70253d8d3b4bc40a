"""The spans of what only the Python client and server do."""


def test_later_rounds_are_children_of_the_first(python):
    first, second, third = rounds = python.spans.named("execute_tool lend")
    assert [span.outcome for span in rounds] == ["input_required", "input_required", "ok"]
    assert [span.parent for span in rounds] == [None, first.context, first.context]
    assert (second["toolspan.round"], third["toolspan.round"]) == (2, 3)


def test_embedded_requests_are_children_of_the_round_that_asked(python):
    first, second, third = python.spans.named("execute_tool lend")
    for method, asked, answered in [
        ("elicitation/create", first, second),
        ("sampling/createMessage", second, third),
    ]:
        span = python.spans.only(method)
        assert (span.parent, span.outcome) == (asked.context, "ok")
        assert asked.end <= span.start <= span.end <= answered.end
        assert span.get("jsonrpc.request.id") is None


def test_legacy_server_requests_are_children_of_the_only_open_call(python_legacy):
    call = python_legacy.spans.only("execute_tool lend")
    children = python_legacy.request_spans.under(call)
    assert [child.name for child in children] == ["elicitation/create", "sampling/createMessage"]


def test_listening_lasts_until_the_client_ends_it(python):
    listen = python.spans.only("subscriptions/listen")
    update = python.spans.only("notifications/resources/updated")
    assert (listen.outcome, listen.is_error) == ("ok", False)
    assert listen.start <= update.start == update.end <= listen.end
    assert update["mcp.resource.uri"] == "library://shelf"


def test_result_is_counted_once_though_it_is_also_structured(python):
    span = python.spans.only("execute_tool quote")
    # "The quick brown fox jumps over the lazy dog.": a token a word, and the full stop.
    assert (span["toolspan.tokens.result"], span["toolspan.tokens.method"]) == (10, "o200k_base")


def test_tool_error_is_classed_by_its_words(python):
    assert python.spans.only("execute_tool renew").get("toolspan.error.class") == "rate_limit"
