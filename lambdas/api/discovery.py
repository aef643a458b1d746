"""Tells an MCP client which issuer's tokens the API takes (RFC 9728). It needs no token."""

import re

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent

from lambdas.api.replies import reply
from lambdas.runtime.settings import Access
from lambdas.service.http import origin_of

# Any name will do for the agent, so that a stranger learns none.
_METADATA = re.compile(r"/\.well-known/oauth-protected-resource((?:.*/v1/mcp/[^/]+)?)")


def resource_metadata(request: APIGatewayProxyEvent) -> Response[str] | None:
    """None for any other request, and under IAM auth."""
    asked = _METADATA.fullmatch(request.path)
    if not asked or request.http_method != "GET" or not (issuer := Access.read().jwt_issuer):
        return None
    return reply(
        {
            "resource": origin_of(request.headers) + asked[1],
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
        }
    )
