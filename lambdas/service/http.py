"""What the replies of the api function and of the stream function have in common."""

from collections.abc import Mapping

from aws_lambda_powertools.event_handler import CORSConfig

from lambdas.runtime.settings import Access


def origin_of(headers: Mapping[str, str]) -> str:
    """The scheme and host that a request was sent to."""
    return f"{headers.get('x-forwarded-proto', 'https')}://{headers.get('host')}"


def _cors(origins: list[str]) -> CORSConfig | None:
    if not origins:
        return None
    return CORSConfig(
        allow_origin=origins[0],
        extra_origins=origins[1:],
        allow_headers=[
            *("Idempotency-Key", "If-None-Match", "Last-Event-ID", "traceparent", "tracestate"),
            *("X-Amz-Content-Sha256", "X-Tenant-Id", "X-User-Id"),
            *("Mcp-Method", "Mcp-Name", "Mcp-Protocol-Version"),
        ],
        expose_headers=["Content-Disposition", "X-Correlation-Id", "X-Session-Id"],
        max_age=3600,
    )


CORS = _cors(Access.read().origins)
