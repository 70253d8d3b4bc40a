"""A server on the Python SDK whose tools call HTTP APIs, with one httpx client for all of them."""

import logging
import os
import sys

import httpx2
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from peers.network import API_HOST

server = MCPServer("interop-py-api-server", log_level="WARNING")
# An idle connection stays open, however slow the machine is.
client = httpx2.AsyncClient(limits=httpx2.Limits(keepalive_expiry=None), timeout=None)


@server.tool(structured_output=False)
async def fetch(url: str, seconds: float | None = None) -> str:
    """Get a URL. The error gives no hint of its cause, unless no response came."""
    try:
        response = await client.get(url, timeout=httpx2.Timeout(None, read=seconds))
    except httpx2.TransportError as error:
        raise ToolError(type(error).__name__) from None
    if response.is_error:
        raise ToolError("It did not work.")
    return response.text


@server.tool(structured_output=False)
async def summarize(url: str) -> str:
    """Ask a model."""
    messages = [{"role": "user", "content": "Sum it up."}]
    response = await client.post(url, json={"model": "priced", "messages": messages})
    return str(response.json()["content"][0]["text"])


@server.tool(structured_output=False)
async def search_issues(query: str) -> str:
    """Search the tracker."""
    response = await client.get(f"https://{API_HOST}/issues", params={"q": query})
    return response.raise_for_status().text


@server.tool(structured_output=False)
async def create_issue(title: str) -> str:
    """Open an issue in the tracker."""
    response = await client.post(f"https://{API_HOST}/issues", json={"title": title})
    return response.raise_for_status().text


@server.tool(structured_output=False)
def log(text: str) -> str:
    """Write a line to stderr."""
    print(text, file=sys.stderr, flush=True)
    return "Logged."


@server.tool(structured_output=False)
def sign_in() -> str:
    """Log a secret with the SDK's logger, which wraps long words."""
    logging.warning("signing in as %s", os.environ["TRACKER_TOKEN"])
    return "Signed in."


@server.tool()
def crash() -> None:
    """Raise an exception that the tool does not expect."""
    raise KeyError("no such shelf")


if __name__ == "__main__":
    server.run()
