"""Entry point for API Gateway's proxy events."""

import re
from typing import Any
from urllib.parse import quote, unquote

from lambdas.runtime import startup

with startup.init_phase():
    from aws_lambda_powertools.event_handler import Response
    from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from lambdas.api import discovery, routes
    from lambdas.runtime.stores import preload
    from lambdas.runtime.telemetry import logger, metrics
    from lambdas.service.access import admission
    from lambdas.service.http import CORS
    from lambdas.service.problems import ProblemError

    routes.declare(routes.ON_EVERY_TURN)
    preload("dynamodb", "sqs")

_ON_EVERY_TURN = re.compile(r".*?/v1/sessions(/[^/]+(/(events|turns(/[^/]+)?))?)?")
_FILE_PATH = re.compile(r"(.*?/v1/(?:sessions/[^/]+/files|memory)/)(.+)", re.DOTALL)


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    request = APIGatewayProxyEvent(event)
    correlation_id = request.request_context.request_id
    logger.set_correlation_id(correlation_id)
    if not _ON_EVERY_TURN.fullmatch(request.path):
        routes.declare()
    try:
        if metadata := discovery.resource_metadata(request):
            reply = _unrouted(metadata, request)
        else:
            reply = routes.app.resolve(_admitted(request, correlation_id), context)
    except ProblemError as problem:
        reply = _unrouted(problem.response(), request)
    reply["multiValueHeaders"] |= {
        "X-Correlation-Id": [correlation_id],
        "X-Content-Type-Options": ["nosniff"],
        "Cache-Control": ["no-store"],
    }
    logger.info("Request", function="api", method=request.http_method, status=reply["statusCode"])
    return reply


def _admitted(request: APIGatewayProxyEvent, correlation_id: str) -> dict[str, Any]:
    """Put the caller and the body into the resolver's context, and return the event to route."""
    if request.http_method == "OPTIONS":
        return request.raw_event
    caller = admission.caller_of(request, correlation_id)
    routes.app.context.update(caller=caller, body=admission.body_of(request))
    if file := _FILE_PATH.fullmatch(request.path):
        # The router matches one segment at a time, so a file's path is made into one.
        segment = quote(unquote(file[2], errors="surrogateescape"), "", errors="surrogateescape")
        return {**request.raw_event, "path": file[1] + segment}
    return request.raw_event


def _unrouted(response: Response[str], request: APIGatewayProxyEvent) -> dict[str, Any]:
    headers = {**response.headers, **(CORS.to_dict(request.headers.get("origin")) if CORS else {})}
    return {
        "statusCode": response.status_code,
        "body": response.body,
        "isBase64Encoded": False,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
    }
