"""The model providers' APIs, with the scripted model behind all of them."""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from http import HTTPStatus
from itertools import count

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from peers.model_formats import Json, converse, gemini, messages, responses, server_sent
from peers.model_script import Item, Reply, Script, play
from peers.network import PROMPT, aws
from peers.network.journal import Journal

VERTEX = "/v1/projects/{project}/locations/{region}/publishers/anthropic/models"
# Codex asks for this before it uses a ChatGPT sign-in.
CHATGPT_ACCOUNTS = {
    "default_account_id": "dummy",
    "accounts": [
        {
            "id": "dummy",
            "plan_type": "plus",
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }
    ],
}


class Providers:
    def __init__(self, script: Script, journal: Journal) -> None:
        self._script = script
        self._journal = journal
        self._numbers = count(1)

    def routes(self) -> list[BaseRoute]:
        posts = {
            "/v1/messages": self._messages,
            f"{VERTEX}/{{model}}:rawPredict": self._messages,
            f"{VERTEX}/{{model}}:streamRawPredict": self._messages,
            "/v1beta/models/{model}:generateContent": self._gemini,
            "/v1beta/models/{model}:streamGenerateContent": self._gemini,
            "/model/{model}/{operation}": self._bedrock,
        }
        return [
            *(Route(path, answer, methods=["POST"]) for path, answer in posts.items()),
            WebSocketRoute("/v1/responses", self._responses),
            WebSocketRoute("/backend-api/codex/responses", self._responses),
            Route("/backend-api/wham/accounts/check", JSONResponse(CHATGPT_ACCOUNTS)),
        ]

    async def _messages(self, request: Request) -> Response:
        body = await request.json()
        reply = self._bill(request, body, list(messages.read(body)), bool(body.get("tools")))
        if body.get("stream"):
            return _event_source(messages.events(reply, body))
        return JSONResponse(messages.whole(reply))

    async def _gemini(self, request: Request) -> Response:
        body = await request.json()
        reply = self._bill(request, body, list(gemini.read(body)), bool(body.get("tools")))
        if request.url.path.endswith(":streamGenerateContent"):
            return _event_source(gemini.events(reply, body))
        return JSONResponse(gemini.whole(reply))

    async def _bedrock(self, request: Request) -> Response:
        if not await aws.is_signed(request):
            refusal = {"message": "The request signature we calculated does not match."}
            kind = {"x-amzn-errortype": "InvalidSignatureException"}
            return JSONResponse(refusal, HTTPStatus.FORBIDDEN, kind)
        body = await request.json()
        operation = request.path_params["operation"]
        wire = converse if operation.startswith("converse") else messages
        has_tools = bool(body.get("tools") or body.get("toolConfig"))
        match operation:
            case "invoke" | "converse" | "invoke-with-response-stream" | "converse-stream":
                reply = self._bill(request, body, list(wire.read(body)), has_tools)
            case _:
                return Response(status_code=HTTPStatus.NOT_FOUND)
        headers = {"x-amzn-requestid": reply.id}
        if not operation.endswith("stream"):
            return JSONResponse(wire.whole(reply), headers=headers)
        events = wire.events(reply, body)
        typed = (event.popitem() if wire is converse else _chunk(event) for event in events)
        frames = [aws.frame(event_type, event) for event_type, event in typed]
        return StreamingResponse(frames, headers=headers, media_type=aws.EVENT_STREAM)

    async def _responses(self, socket: WebSocket) -> None:
        """A request holds only the items that are new since the response that it names."""
        await socket.accept()
        histories: dict[str | None, list[Json]] = {None: []}
        async for body in socket.iter_json():
            history = histories[body.get("previous_response_id")] + body["input"]
            if body.get("generate", True):
                items = list(responses.read({"input": history}))
                has_tools = any(item.get("tools") for item in [body, *history])
                events = list(responses.events(self._bill(socket, body, items, has_tools), body))
            else:
                events = warm_up(f"warm_up_{len(histories)}")
            response = events[-1]["response"]
            histories[response["id"]] = history + response["output"]
            for event in events:
                await socket.send_json(event)

    def _bill(
        self, connection: HTTPConnection, body: Json, items: Sequence[Item], has_tools: bool
    ) -> Reply:
        """A call with no tools or another prompt, such as one for a title, is simply answered."""
        is_scripted = has_tools and any(PROMPT in item.text for item in items)
        script = self._script if is_scripted else Script("aside", [], stream=True)
        model = connection.path_params.get("model") or body["model"]
        reply = play(script, items, model, tool_count=1)
        reply = replace(reply, id=f"{reply.id}_{next(self._numbers)}")
        self._journal.write(
            "bills",
            id=reply.id,
            model=model,
            is_scripted=is_scripted,
            usage=asdict(reply.usage),
            calls=[call.id for call in reply.calls],
            results=[item.text for item in items if item.kind == "result"],
        )
        return reply


def _event_source(events: Iterable[Json]) -> Response:
    return StreamingResponse(map(server_sent, events), media_type="text/event-stream")


def _chunk(event: Json) -> tuple[str, Json]:
    return "chunk", {"bytes": b64encode(json.dumps(event).encode()).decode()}


def warm_up(response_id: str) -> list[Json]:
    response = {"id": response_id, "output": []}
    return [{"type": f"response.{step}", "response": response} for step in ("created", "completed")]
