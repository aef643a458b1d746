"""Entry point for uvicorn, behind Lambda Web Adapter."""

from starlette.routing import Route, Router

from lambdas.stream.front import Front, no_such_route
from lambdas.stream.turns import stream_turn

ROUTES = [
    Route("/v1/sessions/{session_id}/turns/{turn_id}/stream", stream_turn),
]

app = Front(Router(ROUTES, redirect_slashes=False, default=no_such_route))
