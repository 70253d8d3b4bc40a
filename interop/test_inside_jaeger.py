"""A real host, a wrapped server and that server's API make one trace in a real Jaeger."""

import os

from peers.network import API_HOST
from support.api_servers import SERVERS
from support.host_runs import agent, ask, configure, script_of
from support.hosts import HOSTS
from support.jaeger import outline, run_jaeger, warnings
from support.network import run_network, with_variables
from support.processes import eventually

pytest_plugins = ["support.stack"]

RUN = {"service": "claude", "operation": "invoke_agent claude"}
WHOLE_TRACE = f"""\
invoke_agent claude
  chat MODEL
  execute_tool mcp__tracker__search_issues
    tools/call search_issues
      GET {API_HOST}
  chat MODEL
  execute_tool mcp__tracker__create_issue
    tools/call create_issue
      POST {API_HOST}
  chat MODEL
""".splitlines()


def test_one_trace_leads_from_the_prompt_to_the_apis_status(stack, sandbox):
    host = HOSTS["claude"]
    script = script_of(
        host.mcp_call("tracker", "search_issues", {"query": "checkout"}),
        host.mcp_call("tracker", "create_issue", {"title": "The checkout fails"}),
    )
    # The wrapper must chain to the company's proxy, which the agent's own has replaced.
    with run_network(sandbox, script) as network, run_jaeger(stack, sandbox) as jaeger:
        export = f"--otlp-endpoint={jaeger.otlp_url}"
        options = ["--name=tracker", f"--intercept={API_HOST}", "--capture-content", export]
        server = with_variables(sandbox.environment, SERVERS["httpx"])
        configure(sandbox, host, {"tracker": [os.environ["TOOLSPAN"], *options, "--", *server]})
        ask(network, host, agent(export))
        eventually(lambda: len(jaeger.search(RUN)) >= len(WHOLE_TRACE))
        spans = jaeger.search(RUN)

    model = network.journal("bills")[-1]["model"]
    assert outline(spans) == [line.replace("MODEL", model) for line in WHOLE_TRACE]
    assert not warnings(spans)
    tags = {span["operationName"]: span["tags"] for span in spans}
    assert tags[f"GET {API_HOST}"]["http.response.status_code"] == 200
    assert tags[f"POST {API_HOST}"]["http.response.status_code"] == 401
    assert "HTTPStatusError" in tags["tools/call create_issue"]["toolspan.logs"]
    report = sandbox.run("report", [os.environ["TOOLSPAN"], "report"])
    assert f"create_issue failed after {API_HOST} answered HTTP 401" in report
    assert f"Client error '401 Unauthorized' for url 'https://{API_HOST}/issues'" in report
