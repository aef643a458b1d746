"""How a request is refused before any tool runs. Every cold start imports this: no SDK here."""

import json

from starlette.responses import Response

_INVALID_REQUEST = -32600


def readable(path: str, refusal: Response) -> Response:
    """An MCP client hides a problem's text, so on its route the problem is a JSON-RPC error too."""
    if not path.startswith("/v1/mcp/"):
        return refusal
    problem = json.loads(bytes(refusal.body))
    error = {"code": _INVALID_REQUEST, "message": f"{problem['code']}: {problem['detail']}"}
    headers = {name: it for name, it in refusal.headers.items() if not name.startswith("content-")}
    body = json.dumps({**problem, "jsonrpc": "2.0", "id": None, "error": error})
    return Response(body, refusal.status_code, headers, "application/json")
