"""Grafana's panels and menus, with their links to Jaeger."""

import json
from typing import Any
from urllib.parse import quote

from boards.queries import MODEL, SERVICE, TOOL

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${source}"}
COLUMNS = 24
SERVICE_LEGEND, TOOL_LEGEND = "{{service_name}}", "{{service_name}} {{gen_ai_tool_name}}"
HEADINGS = {
    TOOL: "Tool",
    MODEL: "Model",
    "error_type": "Error",
    "toolspan_finding_kind": "Kind",
    "toolspan_cache_miss_cause": "Cause",
    "toolspan_time_part": "Part",
    "server_address": "API",
}
# The span attribute that narrows a search to a label's value.
TAGS = {TOOL: "gen_ai.tool.name", MODEL: "gen_ai.request.model"}


def trace_link(title: str, service: str, tags: dict[str, str]) -> Json:
    """A search in Jaeger. `service` and the tags' values may be Grafana's variables."""
    url = (
        f"${{jaeger:raw}}/search?service={service}&tags={quote(json.dumps(tags), safe='')}"
        "&lookback=custom&start=${__from}000&end=${__to}000&limit=100"
    )
    for value in tags.values():
        url = url.replace(quote(value, safe=""), value)
    return {"title": title, "url": url, "targetBlank": True}


def trace_links(source: str, by: str) -> list[Json]:
    def label(name: str) -> str:
        return f"${{{source}.{name}:percentencode}}"

    tags = {tag: label(name) for name, tag in TAGS.items() if name in by}
    return [
        trace_link("Traces", label(SERVICE), tags),
        trace_link("Traces with errors", label(SERVICE), tags | {"error": "true"}),
    ]


def panel(kind: str, title: str, size: tuple[int, int], note: str, **rest: Any) -> Json:
    grid = {"w": size[0], "h": size[1]}
    common = {"type": kind, "title": title, "description": note, "datasource": SOURCE}
    return {**common, "gridPos": grid, **rest}


def stat(title: str, query: str, unit: str = "locale", note: str = "", bad: bool = False) -> Json:
    steps = [{"color": "green", "value": None}, {"color": "red", "value": 1}]
    look: Json = {"color": {"mode": "fixed", "fixedColor": "text"}}
    if bad:
        look = {"thresholds": {"mode": "absolute", "steps": steps}}
    return panel(
        "stat",
        title,
        (6, 4),
        note,
        targets=[{"refId": "A", "expr": query, "instant": True, "range": False}],
        fieldConfig={"defaults": {"unit": unit, **look}, "overrides": []},
        options={"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}},
    )


def chart(title: str, query: str, legend: str, unit: str = "short", note: str = "") -> Json:
    # A lone burst makes no line, so rates are bars and the rest have points.
    look: Json = {"drawStyle": "line", "showPoints": "always", "pointSize": 6}
    if "$__rate_interval_ms" in query:
        look = {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal"}}
    links = trace_links("__field.labels", legend) if SERVICE in legend else []
    defaults = {"unit": unit, "min": 0, "custom": look, "links": links, "noValue": "None"}
    return panel(
        "timeseries",
        title,
        (12, 8),
        note,
        interval="15s",
        maxDataPoints=200,
        targets=[{"refId": "A", "expr": query, "legendFormat": legend, "range": True}],
        fieldConfig={"defaults": defaults, "overrides": []},
        options={"tooltip": {"mode": "multi", "sort": "desc"}},
    )


def table(
    title: str,
    by: str,
    columns: dict[str, tuple[str, str]],
    note: str = "",
    width: int = COLUMNS,
    service: str = "Server",
) -> Json:
    """`columns` maps a heading to its query and unit. The first sorts the rows."""
    headings = {SERVICE: service} | HEADINGS
    instant = {"instant": True, "range": False, "format": "table"}
    targets = [{"refId": name, "expr": query, **instant} for name, (query, _) in columns.items()]
    # Grafana names a value after its query only where there are several.
    names = {f"Value #{name}" if len(columns) > 1 else "Value": name for name in columns}
    organize = {"excludeByName": {"Time": True}, "renameByName": headings | names}
    settings: list[tuple[str, str, Any]] = [
        (name, "unit", unit) for name, (_, unit) in columns.items()
    ]
    linked = next((name for name in TAGS if name in by), SERVICE)
    settings.append((headings[linked], "links", trace_links("__data.fields", by)))
    overrides = [
        {"matcher": {"id": "byName", "options": name}, "properties": [{"id": key, "value": value}]}
        for name, key, value in settings
    ]
    return panel(
        "table",
        title,
        (width, 9),
        note,
        targets=targets,
        transformations=[{"id": "merge", "options": {}}, {"id": "organize", "options": organize}],
        fieldConfig={"defaults": {}, "overrides": overrides},
        options={"sortBy": [{"displayName": next(iter(columns)), "desc": True}]},
    )


def choice(name: str, selector: str, label: str) -> Json:
    return {
        "type": "query",
        "name": name,
        "label": name.title(),
        "datasource": SOURCE,
        "query": f"label_values({selector}, {label})",
        "refresh": 2,  # Whenever the time range changes
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
