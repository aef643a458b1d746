"""How a route of the stream function is declared."""

from collections.abc import Callable, Collection

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from lambdas.service import audit
from lambdas.service.access.admission import require_known_query
from lambdas.service.access.permissions import Permission


class CheckedRoute(Route):
    """Checks `permission`, and puts the session that the path names in `request.state.session`."""

    def __init__(
        self,
        method: str,
        path: str,
        endpoint: Callable[[Request], Response],
        permission: Permission,
        query: Collection[str] = (),
    ) -> None:
        def checked(request: Request) -> Response:
            session_id, turn_id = map(request.path_params.get, ("session_id", "turn_id"))
            with audit.refusals(
                caller := request.state.caller, endpoint.__name__, session_id, turn_id
            ):
                request.state.session = caller.authorize(permission, session_id, turn_id)
                require_known_query(request.url.path, request.query_params, query)
                return endpoint(request)

        super().__init__(path, checked, methods=[method])
        self.permission = permission
