"""The dashboard of what model taps see: billed tokens, cost, runs and model calls."""

from functools import partial

from boards.panels import SERVICE_LEGEND, TOOL_LEGEND, Json, chart, choice, stat, table
from boards.queries import (
    BY_MODEL,
    BY_TOOL,
    FAILED,
    MODEL,
    RANGE,
    SERVICE,
    WINDOW,
    per_minute,
    quantile,
    selector,
    total,
)

MODEL_LEGEND = "{{service_name}} {{gen_ai_request_model}}"
DOLLARS = "currencyUSD"
PRICE = (
    "List price, not an invoice. A model with no known price has no cost: give one with --price."
)
BILLED = "As the provider reported them. Input includes the cache's reads and writes."
CACHE = "The share of input tokens that were read from the cache."
CAUSE = "toolspan_cache_miss_cause"
LOST = (
    "Lost tokens were in the cache, but were not read from it. Their cost is what was paid above "
    "the price of a cache read, and is part of the models' cost."
)
TURNS = "The mean over runs that have ended. Retries and side calls count."
WAIT = "Interpolated within buckets, of which the last ends at 82 s."
LATENCY = f"Of calls that succeeded. {WAIT}"
FIRST_CHUNK = f"Of streamed calls. {WAIT}"
CARRIED = (
    "Context tokens are what a tool's results added to the input. Each later call pays for them "
    "again; carried tokens and cost are that sum, and are part of the models' figures."
)


def series(metric: str, *matchers: str) -> str:
    return selector(metric, *matchers, f'{SERVICE}=~"$agent"')


def calls(suffix: str, *matchers: str) -> str:
    return series(f"gen_ai_client_inference_duration_seconds_{suffix}", *matchers)


INPUT = series("gen_ai_client_inference_usage_input_tokens_total")
OUTPUT = series("gen_ai_client_inference_usage_output_tokens_total")
CACHE_READ = series("gen_ai_client_inference_usage_cache_read_input_tokens_total")
COST = series("toolspan_model_cost_total")
CARRIED_TOKENS = series("toolspan_tool_carried_tokens_total")
RUNS = series("gen_ai_invoke_agent_duration_seconds_count")
TURNS_TAKEN = series("gen_ai_invoke_agent_inference_calls_sum")
ERRORS = calls("count", FAILED)
DURATIONS = calls("bucket", 'error_type=""')
FIRST_CHUNKS = series("gen_ai_client_inference_time_to_first_chunk_seconds_bucket")

agent_table = partial(table, service="Agent")


def some(counter: str, by: str = "", window: str = RANGE) -> str:
    """Leaves out a live process that did nothing in `window`."""
    return f"({total(counter, window, by)} > 0)"


def part(counter: str, whole: str, by: str = "", window: str = RANGE) -> str:
    """Zero wherever there is a `whole`, since a counter has no series until it first counts."""
    return f"({some(counter, by, window)} or 0 * {some(whole, by, window)})"


def ratio(counter: str, whole: str, by: str = "", window: str = RANGE) -> str:
    return f"{part(counter, whole, by, window)} / {some(whole, by, window)}"


def headline() -> list[Json]:
    # One process may have been given a price that another lacks.
    priced_by = f"service_instance_id, {MODEL}, gen_ai_response_model"
    unpriced = f"sum({some(INPUT, priced_by)} unless {total(COST, RANGE, priced_by)}) or vector(0)"
    return [
        stat("Cost at list price, of known models only", total(COST, RANGE), DOLLARS, PRICE),
        stat("Input tokens with no price", unpriced, note=f"The cost leaves these out. {PRICE}"),
        stat("Input tokens", total(INPUT, RANGE), note=BILLED),
        stat("Output tokens", total(OUTPUT, RANGE), note="As reported, with reasoning."),
        stat("Cache hit rate", ratio(CACHE_READ, INPUT), "percentunit", CACHE),
        stat("Runs", total(RUNS, RANGE), note="A run counts when it ends."),
        stat("Model calls a run", ratio(TURNS_TAKEN, RUNS), "short", TURNS),
        stat("Model errors", f"{total(ERRORS, RANGE)} or vector(0)", bad=True),
    ]


def spending() -> list[Json]:
    models = {
        "Input": (some(INPUT, BY_MODEL), "locale"),
        "Output": (some(OUTPUT, BY_MODEL), "locale"),
        "Cache hit rate": (ratio(CACHE_READ, INPUT, BY_MODEL), "percentunit"),
        # A free model costs zero, which is not the same as unknown.
        "List price": (f"{total(COST, RANGE, BY_MODEL)} and {some(INPUT, BY_MODEL)}", DOLLARS),
    }
    carried = some(CARRIED_TOKENS, BY_TOOL)
    cost = series("toolspan_tool_carried_cost_total")
    tools = {
        "Carried tokens": (carried, "locale"),
        "Context tokens": (some(series("toolspan_tool_context_tokens_total"), BY_TOOL), "locale"),
        "Carried, at list price": (f"{total(cost, RANGE, BY_TOOL)} and {carried}", DOLLARS),
    }
    hits = ratio(CACHE_READ, INPUT, BY_MODEL, WINDOW)
    return [
        agent_table("Tokens and cost by model", BY_MODEL, models, f"{BILLED} {PRICE}"),
        agent_table("Tokens and cost by tool", BY_TOOL, tools, f"{CARRIED} {PRICE}"),
        chart(
            "Cost a minute, at list price", per_minute(COST, BY_MODEL), MODEL_LEGEND, DOLLARS, PRICE
        ),
        chart("Input tokens a minute", per_minute(INPUT, BY_MODEL), MODEL_LEGEND, note=BILLED),
        chart(
            "Carried tokens a minute",
            per_minute(CARRIED_TOKENS, BY_TOOL),
            TOOL_LEGEND,
            note=CARRIED,
        ),
        chart("Cache hit rate by model", hits, MODEL_LEGEND, "percentunit", CACHE),
    ]


def cache_misses() -> list[Json]:
    by_cause = f"{SERVICE}, {CAUSE}"
    lost, cost = (series(f"toolspan_cache_lost_{it}_total") for it in ("tokens", "cost"))
    columns = {
        "Lost tokens": (some(lost, by_cause), "locale"),
        "Misses": (some(series("toolspan_cache_misses_total"), by_cause), "locale"),
        "Lost, at list price": (some(cost, by_cause), DOLLARS),
    }
    legend = SERVICE_LEGEND + " {{" + CAUSE + "}}"
    return [
        agent_table("Cache misses by cause", by_cause, columns, f"{LOST} {PRICE}", 12),
        chart(
            "Tokens lost to cache misses a minute", per_minute(lost, by_cause), legend, note=LOST
        ),
    ]


def runs() -> list[Json]:
    tool_calls = series("gen_ai_invoke_agent_tool_calls_sum")
    seconds = series("gen_ai_invoke_agent_duration_seconds_sum")
    columns = {
        "Runs": (some(RUNS, SERVICE), "locale"),
        "Model calls a run": (ratio(TURNS_TAKEN, RUNS, SERVICE), "short"),
        "Tool calls a run": (ratio(tool_calls, RUNS, SERVICE), "short"),
        "Mean": (ratio(seconds, RUNS, SERVICE), "s"),
    }
    turns = ratio(TURNS_TAKEN, RUNS, SERVICE, WINDOW)
    return [
        agent_table("Runs by agent", SERVICE, columns, TURNS, 12),
        chart("Model calls a run, by agent", turns, SERVICE_LEGEND, note=TURNS),
    ]


def model_calls() -> list[Json]:
    columns = {
        "Calls": (some(calls("count"), BY_MODEL), "locale"),
        "Errors": (part(ERRORS, calls("count"), BY_MODEL), "locale"),
        "p50": (quantile(0.5, DURATIONS, RANGE, BY_MODEL), "s"),
        "p95": (quantile(0.95, DURATIONS, RANGE, BY_MODEL), "s"),
        "First chunk, p50": (quantile(0.5, FIRST_CHUNKS, RANGE, BY_MODEL), "s"),
        "First chunk, p95": (quantile(0.95, FIRST_CHUNKS, RANGE, BY_MODEL), "s"),
    }

    def p95(title: str, buckets: str, note: str) -> Json:
        return chart(title, quantile(0.95, buckets, WINDOW, BY_MODEL), MODEL_LEGEND, "s", note)

    by_error = f"{BY_MODEL}, error_type"
    errors = {"Errors": (some(ERRORS, by_error), "locale")}
    return [
        agent_table("Model calls", BY_MODEL, columns, f"p50 and p95: {LATENCY}"),
        p95("Model latency, p95", DURATIONS, LATENCY),
        p95("Time to first chunk, p95", FIRST_CHUNKS, FIRST_CHUNK),
        chart("Model errors a minute", per_minute(ERRORS, BY_MODEL), MODEL_LEGEND),
        agent_table("Model errors by type", by_error, errors, width=12),
    ]


def panels() -> list[Json]:
    return [*headline(), *spending(), *cache_misses(), *runs(), *model_calls()]


def menus() -> list[Json]:
    # Not named `server`, or a choice made on another dashboard would follow and empty this one.
    return [choice("agent", "gen_ai_client_inference_duration_seconds_count", SERVICE)]
