"""The stream function's routes."""

from starlette.requests import Request
from starlette.responses import Response

from lambdas.runtime import startup
from lambdas.service import warming
from lambdas.service.access.permissions import Permission
from lambdas.stream.routing import CheckedRoute
from lambdas.stream.turns import stream_turn


def run_agent(request: Request) -> Response:
    # The protocol's types take a sixth of a second to load, which a turn's stream need not pay.
    from lambdas.stream.agui.route import serve

    return serve(request)


def serve_mcp(request: Request) -> Response:
    # The SDK takes longer to load than AG-UI's types, and one request uses few of its models.
    with startup.models_built_on_first_use():
        from lambdas.stream.mcp.route import serve

    return serve(request)


def warm_session(request: Request) -> Response:
    """The api has this route too. Serving it here also readies this function for the turn."""
    warming.warm(request.state.caller, request.state.session)
    return Response(status_code=202)


ROUTES = [
    CheckedRoute("POST", "/v1/sessions/{session_id}/warm", warm_session, Permission.POST),
    CheckedRoute(
        "GET",
        "/v1/sessions/{session_id}/turns/{turn_id}/stream",
        stream_turn,
        Permission.READ,
        ["after"],
    ),
    CheckedRoute("POST", "/v1/agui/{agent}", run_agent, Permission.ANYONE, ["user"]),
    CheckedRoute("POST", "/v1/mcp/{agent}", serve_mcp, Permission.ANYONE),
]
