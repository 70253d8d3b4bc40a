"""The dashboards of MCP traffic, and of toolspan's own health."""

from boards.panels import SERVICE_LEGEND, TOOL_LEGEND, Json, chart, choice, stat, table
from boards.queries import (
    BY_TOOL,
    FAILED,
    RANGE,
    SERVICE,
    TOOL,
    WINDOW,
    per_minute,
    quantile,
    selector,
    total,
)

CHOSEN_TOOLS = f'{TOOL}=~"$tool"'
ESTIMATE = "Estimated with o200k_base, or a heuristic for very large texts. Not a bill."


def series(metric: str, *matchers: str) -> str:
    return selector(metric, *matchers, f'{SERVICE}=~"$server"')


def calls(suffix: str, *matchers: str) -> str:
    """Tool calls in either role: a process records each under just one of the two names."""
    name = f'__name__=~"mcp_(client|server)_operation_duration_seconds_{suffix}"'
    return series("", name, 'mcp_method_name="tools/call"', CHOSEN_TOOLS, *matchers)


def tokens(kind: str = ".+") -> str:
    return series("toolspan_tool_tokens_total", CHOSEN_TOOLS, f'toolspan_tokens_kind=~"{kind}"')


def latency(share: float, window: str, by: str = "") -> str:
    return quantile(share, calls("bucket"), window, by)


def current(gauge: str) -> str:
    """Two minutes outlast the wait between pushes, and soon forget a dead process."""
    return f"last_over_time({series(gauge)}[2m])"


def time_split() -> Json:
    by = f"{BY_TOOL}, toolspan_time_part, server_address"
    seconds = total(series("toolspan_tool_time_seconds_total", CHOSEN_TOOLS), RANGE, by)
    note = (
        "Only for servers wrapped with --api-calls. "
        "In unclear time, the server may have waited for an API, for this call or for another."
    )
    return table("Time in the server and in its APIs", by, {"Total": (f"{seconds} > 0", "s")}, note)


def call_panels() -> list[Json]:
    every, failed = calls("count"), calls("count", FAILED)
    buckets = "Interpolated within histogram buckets, of which the first ends at 10 ms."

    def summary(title: str, by: str) -> Json:
        count = f"({total(every, RANGE, by)} > 0)"
        columns = {
            "Calls": (count, "locale"),
            "Errors": (f"{total(failed, RANGE, by)} > 0 or 0 * {count}", "locale"),
            "Mean": (f"{total(calls('sum'), RANGE, by)} / {count}", "s"),
            "p50": (latency(0.5, RANGE, by), "s"),
            "p95": (latency(0.95, RANGE, by), "s"),
        }
        return table(title, by, columns, f"Click a name for its traces. p50 and p95: {buckets}")

    errors = f"{total(failed, RANGE)} or vector(0)"
    by_error = f"{BY_TOOL}, error_type"
    return [
        stat("Tool calls", total(every, RANGE)),
        stat("Errors", errors, bad=True),
        stat("Error share", f"({errors}) / ({total(every, RANGE)} > 0)", "percentunit"),
        stat("Latency, p95", latency(0.95, RANGE), "s", buckets),
        summary("Tools", BY_TOOL),
        chart("Calls a minute, by server", per_minute(every, SERVICE), SERVICE_LEGEND),
        chart("Calls a minute, by tool", per_minute(every, BY_TOOL), TOOL_LEGEND),
        chart("Errors a minute, by server", per_minute(failed, SERVICE), SERVICE_LEGEND),
        chart("Errors a minute, by tool", per_minute(failed, BY_TOOL), TOOL_LEGEND),
        chart(
            "Latency by server, p95", latency(0.95, WINDOW, SERVICE), SERVICE_LEGEND, "s", buckets
        ),
        chart("Latency by tool, p95", latency(0.95, WINDOW, BY_TOOL), TOOL_LEGEND, "s", buckets),
        time_split(),
        summary("Servers", SERVICE),
        table(
            "Errors by type",
            by_error,
            {"Errors": (f"{total(failed, RANGE, by_error)} > 0", "locale")},
        ),
    ]


def token_panels() -> list[Json]:
    def listed(*matchers: str) -> str:
        return f"last_over_time({series('toolspan_tool_definition_tokens', *matchers)}[{RANGE}])"

    def by_server(aggregate: str, definitions: str) -> str:
        # Each process of a server lists the same tools, so processes must not add up.
        return (
            f"max by ({SERVICE}) ({aggregate} by ({SERVICE}, service_instance_id) ({definitions}))"
        )

    def cost(kind: str) -> str:
        return f"({total(tokens(kind), RANGE, BY_TOOL)} > 0)"

    weight = f"What a model reads before it calls anything; the largest in the range. {ESTIMATE}"
    count = f"({total(calls('count'), RANGE, BY_TOOL)} > 0)"
    costs = {
        "Total": (cost(".+"), "locale"),
        "Arguments": (cost("arguments"), "locale"),
        "Results": (cost("result"), "locale"),
        "Per call": (f"round({cost('.+')} / {count})", "locale"),
    }
    servers = {
        "Tokens": (by_server("sum", listed()), "locale"),
        "Tools": (by_server("count", listed()), "locale"),
    }
    tools = {"Tokens": (f"max by ({BY_TOOL}) ({listed(CHOSEN_TOOLS)})", "locale")}
    return [
        stat("Estimated tokens", total(tokens(), RANGE), note=ESTIMATE),
        stat("In arguments, estimated", total(tokens("arguments"), RANGE), note=ESTIMATE),
        stat("In results, estimated", total(tokens("result"), RANGE), note=ESTIMATE),
        stat("All definitions, estimated", f"sum({by_server('sum', listed())})", note=weight),
        table("Costliest tools, in estimated tokens", BY_TOOL, costs, ESTIMATE),
        table("Definitions by server, in estimated tokens", SERVICE, servers, weight, 12),
        table("Definitions by tool, in estimated tokens", BY_TOOL, tools, weight, 12),
        chart(
            "Estimated tokens a minute", per_minute(tokens(), BY_TOOL), TOOL_LEGEND, note=ESTIMATE
        ),
        chart(
            "Definitions over time, in estimated tokens",
            by_server("sum", current("toolspan_tool_definition_tokens")),
            SERVICE_LEGEND,
            note=ESTIMATE,
        ),
    ]


def health_panels() -> list[Json]:
    def trouble(title: str, counter: str, note: str, unit: str = "locale") -> Json:
        return stat(title, total(series(counter), RANGE), unit, note, bad=True)

    def level(title: str, gauge: str, aggregate: str = "sum") -> Json:
        return chart(title, f"{aggregate} by ({SERVICE}) ({current(gauge)})", SERVICE_LEGEND)

    exported = series("toolspan_spans_exported_total")
    traffic = per_minute(series("toolspan_traffic_bytes_total"), f"{SERVICE}, toolspan_direction")
    by_kind = f"{SERVICE}, toolspan_finding_kind"
    findings = f"{total(series('toolspan_findings_total'), RANGE, by_kind)} > 0"
    return [
        trouble("Server failures", "toolspan_server_failures_total", "Could not start, or died."),
        trouble("Spans dropped", "toolspan_spans_dropped_total", "Rejected, or could not be kept."),
        trouble("Gaps", "toolspan_gaps_total", "Times that traffic passed without being read."),
        trouble("Unread traffic", "toolspan_unobserved_bytes_total", "The gaps' size.", "bytes"),
        chart("Spans exported a minute", per_minute(exported, SERVICE), SERVICE_LEGEND),
        level("Spans waiting for the collector", "toolspan_spans_unsent"),
        level("Calls in flight", "toolspan_calls_in_flight"),
        level("Processes seen in the last two minutes", "toolspan_gaps_total", "count"),
        chart("Traffic a minute", traffic, SERVICE_LEGEND + " {{toolspan_direction}}", "bytes"),
        table("Findings", by_kind, {"Times": (findings, "locale")}, width=12),
    ]


def tool_menus() -> list[Json]:
    """Only what MCP traffic gives: a model tap has health and tools too, but is no server."""
    tools = series("", '__name__=~"toolspan_tool_definition_tokens|mcp_.+_count"')
    return [choice("server", "toolspan_traffic_bytes_total", SERVICE), choice("tool", tools, TOOL)]


def health_menus() -> list[Json]:
    return [choice("server", "toolspan_gaps_total", SERVICE)]
