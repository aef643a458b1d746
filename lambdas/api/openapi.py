"""The OpenAPI document, from the routes themselves. `make openapi` writes docs/openapi.json."""

import json
from typing import Any

from lambdas.api.routes import app

_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_SCHEMES = {
    "iam": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "AWS Signature Version 4 for `execute-api`. `X-Tenant-Id` names the tenant.",
    },
    "jwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
}


def document() -> str:
    schema: dict[str, Any] = json.loads(app.get_openapi_json_schema(title="Baton", version="1"))
    for operation in (each for path in schema["paths"].values() for each in path.values()):
        responses = operation["responses"]
        responses["4XX"] = responses["5XX"] = responses.pop("422")
    for replaced in ("HTTPValidationError", "ResponseValidationError", "ValidationError"):
        del schema["components"]["schemas"][replaced]
    # Admission handles these two before the resolver sees a request.
    put_file = schema["paths"]["/v1/sessions/{session_id}/files/{path}"]["put"]
    put_file["requestBody"] = {"content": _BINARY}
    schema["components"]["securitySchemes"] = _SCHEMES
    schema["security"] = [{name: []} for name in _SCHEMES]
    return json.dumps(schema, indent=1, sort_keys=True) + "\n"


if __name__ == "__main__":
    print(document(), end="")
