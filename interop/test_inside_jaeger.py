"""A real host, a wrapped server and that server's API make one trace in a real Jaeger."""

import os

from peers.network import API_HOST
from support.jaeger import outline, run_jaeger, warnings
from support.network import run_network
from support.processes import eventually
from support.tracker_run import RUN, SCRIPT, ask_tracker, whole_trace

pytest_plugins = ["support.stack"]


def test_one_trace_leads_from_the_prompt_to_the_apis_status(stack, sandbox):
    with run_network(sandbox, SCRIPT) as network, run_jaeger(stack, sandbox) as jaeger:
        ask_tracker(network, f"--otlp-endpoint={jaeger.otlp_url}")
        expected = whole_trace(network.journal("bills")[-1]["model"])
        eventually(lambda: len(jaeger.search(RUN)) >= len(expected))
        spans = jaeger.search(RUN)

    assert outline(spans) == expected
    assert not warnings(spans)
    tags = {span["operationName"]: span["tags"] for span in spans}
    assert tags[f"GET {API_HOST}"]["http.response.status_code"] == 200
    assert tags[f"POST {API_HOST}"]["http.response.status_code"] == 401
    assert "HTTPStatusError" in tags["tools/call create_issue"]["toolspan.logs"]
    report = sandbox.run("report", [os.environ["TOOLSPAN"], "report"])
    assert f"create_issue failed after {API_HOST} answered HTTP 401" in report
    assert f"Client error '401 Unauthorized' for url 'https://{API_HOST}/issues'" in report
