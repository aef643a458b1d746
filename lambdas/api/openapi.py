"""The OpenAPI document, from the routes themselves. `make openapi` writes docs/openapi.json."""

import json
from typing import Any

from pydantic import TypeAdapter

from lambdas.api.app import BODIES
from lambdas.api.event_schemas import with_typed_events
from lambdas.api.routes import app, declare

_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_SCHEMES = {
    "iam": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "AWS Signature Version 4 for `execute-api`. `X-Tenant-Id` names the tenant,"
        " and `X-User-Id` a user to act as.",
    },
    "jwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
}


def document() -> str:
    declare()
    schema: dict[str, Any] = json.loads(app.get_openapi_json_schema(title="Baton", version="1"))
    bodies, definitions = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(kind)) for name, kind in BODIES.items()],
        ref_template="#/components/schemas/{model}",
    )
    schema["components"]["schemas"] |= definitions["$defs"]
    schema["paths"] |= _streamed(schema["paths"])
    for method, operation in (each for path in schema["paths"].values() for each in path.items()):
        responses, name = operation["responses"], operation["operationId"]
        responses["4XX"] = responses["5XX"] = responses.pop("422")
        if name in BODIES:
            content = {"application/json": {"schema": bodies[name, "validation"]}}
            operation["requestBody"] = {"content": content}
        elif method == "put":
            operation["requestBody"] = {"content": _BINARY}
    for replaced in ("HTTPValidationError", "ResponseValidationError", "ValidationError"):
        del schema["components"]["schemas"][replaced]
    schema["components"]["schemas"] = with_typed_events(schema["components"]["schemas"])
    schema["components"]["securitySchemes"] = _SCHEMES
    schema["security"] = [{name: []} for name in _SCHEMES]
    return json.dumps(schema, indent=1, sort_keys=True) + "\n"


def _streamed(paths: dict[str, Any]) -> dict[str, Any]:
    """The routes of the stream function, which the resolver never sees."""
    turn = paths["/v1/sessions/{session_id}/turns/{turn_id}"]["get"]
    batches = paths["/v1/sessions/{session_id}/stream"]["get"]
    responses = {code: batches["responses"][code] for code in ("200", "422")}
    held = {
        "operationId": "stream_turn",
        "summary": "Follow one turn on one connection",
        "description": "Server-sent events, until the turn is final or waiting.",
        "parameters": [
            *(each for each in turn["parameters"] if each["in"] == "path"),
            *(e for e in batches["parameters"] if e["name"] in ("after", "last-event-id")),
        ],
        "responses": responses,
    }
    return {
        "/v1/sessions/{session_id}/turns/{turn_id}/stream": {"get": held},
        "/v1/agui/{agent}": {"post": _agui(responses)},
        "/v1/mcp/{agent}": {"post": _mcp(responses)},
    }


def _agui(responses: dict[str, Any]) -> dict[str, Any]:
    """The protocol has a schema of its own, so this gives only the outline."""
    text = {"type": "string", "minLength": 1}
    objects = {"type": "array", "items": {"type": "object"}}
    lists = dict.fromkeys(("messages", "tools", "context", "resume"), objects)
    message = {"id": "m", "role": "user", "content": "Hi"}
    run = {
        "type": "object",
        "description": "AG-UI 1.0's `RunAgentInput`.",
        "properties": {"threadId": text, "runId": text, **lists},
        "required": ["threadId", "runId", "messages"],
        "examples": [{"threadId": "t", "runId": "r", "messages": [message]}],
    }
    session = {"description": "The thread's session.", "schema": text}
    return {
        "operationId": "run_agui",
        "summary": "Run an agent for an AG-UI front end",
        "description": "Starts, answers or joins a turn. With no user message, reads the thread.",
        "parameters": [
            {"name": "agent", "in": "path", "required": True, "schema": text},
            {"name": "user", "in": "query", "schema": text},
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": run}}},
        "responses": responses | {"200": responses["200"] | {"headers": {"X-Session-Id": session}}},
    }


def _mcp(responses: dict[str, Any]) -> dict[str, Any]:
    """This protocol has a schema of its own too."""
    text, anything = {"type": "string", "minLength": 1}, {"type": "object"}
    call = {"name": "ask", "arguments": {"prompt": "Hi"}}
    message = {
        "type": "object",
        "description": "One JSON-RPC message.",
        "properties": {"jsonrpc": {"const": "2.0"}, "method": text, "params": anything},
        "required": ["jsonrpc", "method"],
        "examples": [{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}],
    }
    as_json = {"application/json": {"schema": anything}}
    answered, refused = responses["200"], responses["422"]
    return {
        "operationId": "serve_mcp",
        "summary": "Serve an agent to an MCP client",
        "description": "Stateless Streamable HTTP, with the tools `ask` and `check`. Under JWT"
        " auth, `GET /.well-known/oauth-protected-resource` names the issuer, with no token.",
        "parameters": [{"name": "agent", "in": "path", "required": True, "schema": text}],
        "requestBody": {"required": True, "content": {"application/json": {"schema": message}}},
        "responses": {
            "200": answered | {"content": answered["content"] | as_json},
            "202": {"description": "A notification was accepted."},
            "422": {
                "description": "A JSON-RPC error, or from the gateway a problem.",
                "content": refused["content"] | as_json,
            },
        },
    }


if __name__ == "__main__":
    print(document(), end="")
