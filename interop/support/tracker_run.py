"""A run of Claude Code whose second tool call fails, because the server's API refuses it."""

import os
from dataclasses import replace

from peers.network import API_HOST
from support.api_servers import SERVERS
from support.host_runs import HostRun, agent, ask, configure, script_of
from support.hosts import HOSTS
from support.network import Network, with_variables

CLAUDE = HOSTS["claude"]
# With tool search, the list of tools grows in each turn, so no result's tokens can be measured.
HOST = replace(CLAUDE, variables={**CLAUDE.variables, "ENABLE_TOOL_SEARCH": "false"})
SCRIPT = script_of(
    HOST.mcp_call("tracker", "search_issues", {"query": "checkout"}),
    HOST.mcp_call("tracker", "create_issue", {"title": "The checkout fails"}),
)
# The search in Jaeger that finds the run.
RUN = {"service": "claude", "operation": "invoke_agent claude"}


def ask_tracker(network: Network, *export: str) -> HostRun:
    """`export` holds options for both the agent and the wrapper."""
    # The wrapper must chain to the company's proxy, which the agent's own has replaced.
    options = ["--name=tracker", f"--intercept={API_HOST}", "--capture-content", *export]
    server = with_variables(network.sandbox.environment, SERVERS["httpx"])
    configure(network.sandbox, HOST, {"tracker": [os.environ["TOOLSPAN"], *options, "--", *server]})
    return ask(network, HOST, agent(*export))


def whole_trace(model: str) -> list[str]:
    """Each span's name, indented under its parent's."""
    return [
        "invoke_agent claude",
        f"  chat {model}",
        "  execute_tool mcp__tracker__search_issues",
        "    tools/call search_issues",
        f"      GET {API_HOST}",
        f"  chat {model}",
        "  execute_tool mcp__tracker__create_issue",
        "    tools/call create_issue",
        f"      POST {API_HOST}",
        f"  chat {model}",
    ]
