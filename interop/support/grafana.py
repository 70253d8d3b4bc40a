"""Reads the dashboards, and asks their queries and follows their links as Grafana would."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from support.jaeger import Jaeger
from support.prometheus import Prometheus
from support.stack import DASHBOARDS

FILES = sorted((DASHBOARDS / "grafana").glob("*.json"))
BOARDS = {path.stem: json.loads(path.read_text()) for path in FILES}
PANELS = {panel["title"]: panel for board in BOARDS.values() for panel in board["panels"]}
# What Grafana chooses for a short time range.
STEP_MS, WINDOW_MS = 15_000, 60_000

# The values of a series' labels, in the order of their names.
Key = tuple[str, ...]


def interpolate(text: str, values: Mapping[str, object]) -> str:
    """Fills in `$name` and `${name:format}`. An unknown name is an error."""
    variable = r"\$(\w+)|\$\{([\w.]+)(?::\w+)?\}"
    return re.sub(variable, lambda found: str(values[found[1] or found[2]]), text)


def defaults(board: Any) -> dict[str, object]:
    return {
        variable["name"]: variable.get("allValue") or variable["current"]["value"]
        for variable in board["templating"]["list"]
        if "current" in variable
    }


def queries(*boards: str) -> list[tuple[str, str]]:
    """The panel's title and the column of each query on those dashboards."""
    panels = [panel for name in boards for panel in BOARDS[name]["panels"]]
    return [(panel["title"], each["refId"]) for panel in panels for each in panel["targets"]]


def searches(board: str) -> list[str]:
    """The dashboard's links to a search in Jaeger."""
    urls = set()
    json.loads(json.dumps(BOARDS[board]), object_hook=lambda each: urls.add(each.get("url")))
    found = [url for url in urls if url and "?" in url]
    assert found
    return found


def follow(jaeger: Jaeger, url: str, service: str, tool: str = "", model: str = "") -> list[Any]:
    now = time.time_ns() // 1_000_000
    values = {"jaeger": jaeger.url, "__from": now - 3_600_000, "__to": now}
    labels = {"service_name": service, "gen_ai_tool_name": tool, "gen_ai_request_model": model}
    for source in ["__field.labels", "__data.fields"]:
        values |= {f"{source}.{name}": value for name, value in labels.items()}
    # The UI hands its parameters on to the API.
    return jaeger.search(dict(parse_qsl(urlsplit(interpolate(url, values)).query)))


@dataclass(frozen=True)
class View:
    """The dashboards over a time range, in milliseconds."""

    prometheus: Prometheus
    start: int
    end: int

    def show(self, title: str, column: str = "A", **chosen: str) -> dict[Key, list[float]]:
        """The points of each series that one of a panel's queries gives."""
        panel = PANELS[title]
        [board] = [board for board in BOARDS.values() if panel in board["panels"]]
        [target] = [target for target in panel["targets"] if target["refId"] == column]
        built_in = {
            "__range": f"{self.end - self.start}ms",
            "__rate_interval": f"{WINDOW_MS}ms",
            "__rate_interval_ms": WINDOW_MS,
        }
        query = interpolate(target["expr"], {**defaults(board), **built_in, **chosen})
        if target.get("instant"):
            answer = self.prometheus.ask("query", {"query": query, "time": self.end / 1000})
        else:
            steps = {"start": self.start / 1000, "end": self.end / 1000, "step": STEP_MS / 1000}
            answer = self.prometheus.ask("query_range", {"query": query, **steps})
        return {
            tuple(value for _, value in sorted(series["metric"].items())): [
                float(value) for _, value in series.get("values") or [series["value"]]
            ]
            for series in answer["result"]
        }

    def options(self, board: Any, name: str, **chosen: str) -> list[str]:
        """What a variable's menu offers."""
        [variable] = [each for each in board["templating"]["list"] if each["name"] == name]
        query = interpolate(variable["query"], {**defaults(board), **chosen})
        [(selector, label)] = re.findall(r"^label_values\((.+), (\w+)\)$", query)
        within = {"match[]": selector, "start": self.start / 1000, "end": self.end / 1000}
        return list(self.prometheus.ask(f"label/{label}/values", dict(within)))

    def alerts(self) -> dict[str, list[dict[str, str]]]:
        """The labels of each alert whose condition holds. Every rule must find its series."""
        [group] = self.prometheus.ask("rules", {})["groups"]

        def ask(query: str) -> Any:
            return self.prometheus.ask("query", {"query": query, "time": self.end / 1000})["result"]

        holding = {}
        for rule in group["rules"]:
            selectors = re.findall(r"\{.+?\}|toolspan_\w+", rule["query"])
            assert selectors, rule["name"]
            for selector in selectors:
                assert ask(f"last_over_time({selector}[1h])"), (rule["name"], selector)
            if found := ask(rule["query"]):
                holding[rule["name"]] = [each["metric"] for each in found]
        return holding
