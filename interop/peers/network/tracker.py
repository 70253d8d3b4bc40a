"""The API behind a wrapped server. Anyone may search it, and nobody may write to it."""

from http import HTTPStatus

from starlette.responses import JSONResponse
from starlette.routing import Route

REFUSAL = JSONResponse({"message": "Bad credentials"}, HTTPStatus.UNAUTHORIZED)

ROUTES = [
    Route("/issues", JSONResponse({"issues": []}), methods=["GET"]),
    Route("/issues", REFUSAL, methods=["POST"]),
]
