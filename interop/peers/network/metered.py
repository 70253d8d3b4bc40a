"""A model that bills each call by its size, has a prompt cache, and keeps a ledger."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from http import HTTPStatus
from itertools import count

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from peers.model_formats import Json, messages, responses, server_sent
from peers.model_script import Item, Reply, Script, Usage, play
from peers.network import QUOTA_PERCENT, REFUSED_ONCE, prompt_cache
from peers.network.journal import Journal
from peers.network.prompt_cache import OPENAI_STEP, Block, PromptCache
from peers.network.providers import warm_up


class MeteredModel:
    """It plays the script whose name is in the latest prompt that has one."""

    def __init__(self, scripts: Sequence[Script], journal: Journal) -> None:
        self._scripts = scripts
        self._journal = journal
        self._cache = PromptCache()
        self._numbers = count(1)
        self._has_refused = False
        self._histories: dict[str | None, list[Json]] = {None: []}

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/v1/messages", self._messages, methods=["POST"]),
            WebSocketRoute("/v1/responses", self._responses),
        ]

    async def _messages(self, request: Request) -> Response:
        body = await request.json()
        blocks = list(prompt_cache.of_messages(body))
        if not self._has_refused and any(REFUSED_ONCE in block.text for block in blocks):
            self._has_refused = True
            self._journal.write("refusals", time=time.time())
            error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Wait."}}
            return JSONResponse(error, HTTPStatus.TOO_MANY_REQUESTS, {"retry-after": "3"})

        def said(reply: Reply) -> list[Block]:
            return list(prompt_cache.of_messages({"messages": [messages.whole(reply)]}))

        read, kept = self._cache.use(body["model"], blocks)
        reply = self._bill(body, blocks, said, read, kept, written=kept - read)
        quota = {"anthropic-ratelimit-unified-5h-utilization": str(QUOTA_PERCENT / 100)}
        if not body.get("stream"):
            return JSONResponse(messages.whole(reply), headers=quota)
        events = map(server_sent, messages.events(reply, body))
        return StreamingResponse(events, headers=quota, media_type="text/event-stream")

    async def _responses(self, socket: WebSocket) -> None:
        await socket.accept()
        async for body in socket.iter_json():
            history = self._histories[body.get("previous_response_id")] + body["input"]
            if body.get("generate", True):
                limits = {"primary": {"used_percent": QUOTA_PERCENT}}
                await socket.send_json({"type": "codex.rate_limits", "rate_limits": limits})
                events = self._respond({**body, "input": history})
            else:
                events = warm_up(f"warm_up_{len(self._histories)}")
            response = events[-1]["response"]
            self._histories[response["id"]] = history + response["output"]
            for event in events:
                await socket.send_json(event)

    def _respond(self, body: Json) -> list[Json]:
        def said(reply: Reply) -> list[Block]:
            return list(prompt_cache.of_responses({"input": responses.whole(reply)["output"]}))

        blocks = list(prompt_cache.of_responses(body))
        read, kept = (it - it % OPENAI_STEP for it in self._cache.use(body["model"], blocks))
        response = responses.whole(self._bill(body, blocks, said, read, kept, written=0))
        if body["input"][-1].get("type") == "compaction_trigger":
            response["output"] = [{"type": "compaction", "encrypted_content": "A summary."}]
        return list(responses.events_of(response))

    def _bill(
        self,
        body: Json,
        blocks: Sequence[Block],
        said: Callable[[Reply], list[Block]],
        read: int,
        kept: int,
        written: int,
    ) -> Reply:
        reply = self._play(body["model"], blocks)
        sent, output = (sum(block.tokens for block in it) for it in (blocks, said(reply)))
        usage = Usage(sent, read, written, output, reasoning=0)
        reply = replace(reply, id=f"{reply.id}_{next(self._numbers)}", usage=usage)
        parts, result_ends = Counter[str](), {}
        for block in blocks:
            parts[f"{block.kind} {block.name}".strip()] += block.tokens
            if block.kind == "result":
                result_ends[block.name] = parts.total()
        self._journal.write(
            "ledger",
            id=reply.id,
            time=time.time(),
            script=reply.script.name,
            model=reply.model,
            **asdict(usage),
            kept=kept,
            parts=parts,
            result_ends=result_ends,
        )
        return reply

    def _play(self, model: str, blocks: Sequence[Block]) -> Reply:
        script, since = Script("aside", [], stream=True), 0
        if any(block.kind == "definition" for block in blocks):
            for at, block in enumerate(blocks):
                for named in self._scripts:
                    if block.kind == "prompt" and named.name in block.text:
                        script, since = named, at
        results = [Item("result", "", it.name) for it in blocks[since:] if it.kind == "result"]
        return play(script, [Item("prompt", ""), *results], model, tool_count=0)
