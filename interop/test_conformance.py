"""A conforming server still conforms behind the proxy.

After a failure, `suite.out` in the check's folder holds the suite's reasons.
"""

import json

import pytest

from support.collector import run_collector
from support.commands import toolspan
from support.conformance import run_suite
from support.proxy import run_proxy
from support.servers import run_conformance_server


@pytest.mark.parametrize(("revision", "required"), [("2025-11-25", 30), ("2026-07-28", 37)])
def test_every_required_scenario_passes(sandbox, revision, required):
    with (
        run_collector(sandbox) as collector,
        run_conformance_server(sandbox) as upstream,
        run_proxy(sandbox, upstream, collector.http_url) as url,
    ):
        results = run_suite(sandbox, url, revision)

    assert [name for name, passed in results.items() if not passed] == []
    assert len(results) == required
    # The score counts only if the proxy was tracing meanwhile.
    assert revision in {span.get("mcp.protocol.version") for span in collector.received}
    report = json.loads(sandbox.run("report", toolspan(sandbox, "report", "--json")))
    assert [row for row in report["findings"] if row["kind"] == "schema_violation"] == []
