"""Serves the stand-in network. It writes its CA's certificate and its journal into a folder."""

import argparse
import asyncio
import json
from pathlib import Path

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from peers.model_script import Script
from peers.network import HOSTS, HTTPS_PORT, PROXY_PORT, downloads, tracker
from peers.network.certificates import write_certificates
from peers.network.journal import Journal
from peers.network.metered import MeteredModel
from peers.network.oauth import SignInServer
from peers.network.providers import Providers
from peers.network.proxy import relay
from peers.py_server import server as library


def application(options: argparse.Namespace) -> ASGIApp:
    journal = Journal(options.folder)
    script = Script(**json.loads(options.script))
    routes = [*Providers(script, journal).routes(), *downloads.ROUTES, *tracker.ROUTES]
    if options.metered:
        scripts = [Script(**script) for script in json.loads(options.metered)]
        routes = MeteredModel(scripts, journal).routes() + routes

    security = TransportSecuritySettings(allowed_hosts=list(HOSTS))
    mcp: ASGIApp = library.streamable_http_app(transport_security=security)
    # Codex's hosted connectors are the same server, at `mcp` below this path.
    routes.append(Mount("/backend-api/ps", mcp))
    if options.sign_in_at:
        sign_in = SignInServer(options.sign_in_at, options.refuse, journal)
        routes += sign_in.routes()
        mcp = sign_in.guard(mcp)
    routes.append(Route("/mcp", mcp))
    return journal.watch(Starlette(routes=routes, lifespan=lambda _: library.session_manager.run()))


async def serve(options: argparse.Namespace) -> None:
    config = uvicorn.Config(
        application(options),
        port=HTTPS_PORT,
        ssl_certfile=write_certificates(options.folder, HOSTS),
        log_level="warning",
        # Closing an idle connection would race with a slow client's next request.
        timeout_keep_alive=3600,
        timeout_graceful_shutdown=1,
    )
    async with await asyncio.start_server(relay, "127.0.0.1", PROXY_PORT):
        await uvicorn.Server(config).serve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--script", required=True, help="what the model does, as JSON")
    parser.add_argument("--metered", metavar="SCRIPTS", help="play these, with a prompt cache")
    parser.add_argument("--sign-in-at", metavar="HOST", help="put the MCP server behind OAuth")
    parser.add_argument("--refuse", metavar="GRANT", help="refuse token requests of this type")
    asyncio.run(serve(parser.parse_args()))


if __name__ == "__main__":
    main()
