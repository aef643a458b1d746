"""The console's own refusals, in the API's format, so that the page reads one kind of error."""

from http import HTTPStatus

from starlette.responses import JSONResponse, Response


def problem(status: int, code: str, detail: str) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return JSONResponse(body, status, media_type="application/problem+json")
