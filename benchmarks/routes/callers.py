"""The four ways to make a case's call. Each prepares its input, and gives what is to be timed."""

import base64
import inspect
import json
import re
import shlex
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import httpx

from baton_client import Session, Turn
from benchmarks.routes.cases import Route
from benchmarks.routes.inputs import Inputs
from tests.kit.command import invoke
from tests.kit.isolation import ROOT

Call = Callable[[], object]

OPERATIONS: dict[str, Any] = {
    f"{method.upper()} {path.removeprefix('/v1')}": operation
    for path, methods in json.loads((ROOT / "docs/openapi.json").read_text())["paths"].items()
    for method, operation in methods.items()
}


def operation_of(request: str) -> tuple[str, dict[str, str]]:
    """The route that a request is for, and its parameters."""
    target, _, query = request.partition("?")
    for name in OPERATIONS:
        if found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", name), target):
            return name, found.groupdict() | dict(parse_qsl(query))
    raise LookupError(f"docs/openapi.json has no {request}")


def by_http(http: httpx.Client, route: Route, inputs: Inputs) -> Call:
    (method, target), body = _text(route.request, inputs).split(), _filled(route.body, inputs)
    options: dict[str, Any] = {"content" if isinstance(body, bytes) else "json": body}
    options |= {"headers": {"X-Tenant-Id": inputs.tenant}, "follow_redirects": True}
    is_list = _how(route) == "list"

    def call() -> None:
        url = httpx.URL(target)
        while True:
            reply = http.request(method, url, **options)
            assert reply.is_success, (route.request, reply.text)
            if not (cursor := is_list and reply.json()["cursor"]):
                return
            url = url.copy_set_param("cursor", cursor)

    return call


def by_python(route: Route, inputs: Inputs) -> Call:
    function = route.python
    assert function
    arguments = [getattr(inputs, name) for name in inspect.signature(function).parameters]

    def call() -> None:
        if isinstance(result := function(*arguments), Iterator):
            deque(result, maxlen=0)

    return call


def by_typescript(node: Any, route: Route, inputs: Inputs) -> Call:
    name, parameters = operation_of(_text(route.request, inputs))
    if isinstance(body := _filled(route.body, inputs), bytes):
        body = base64.b64encode(body).decode()
    options = {"url": inputs.client.url, "tenant": inputs.tenant}
    order = {"how": _how(route), "route": name, "parameters": parameters, "body": body}
    return partial(node.call, options=options, **order)


def by_command(command: str, inputs: Inputs) -> Call:
    """In this process, so that the time to start does not hide any growth."""
    line, _, piped = command.partition(" < ")
    arguments, given = shlex.split(_text(line, inputs)), _text(piped, inputs)
    variables = {"BATON_URL": inputs.client.url, "BATON_TENANT": inputs.tenant}
    variables["AWS_ENDPOINT_URL"] = inputs.emulator.url

    def call() -> None:
        done = invoke(*arguments, env=variables, input=given)
        assert done.returncode == 0, done

    return call


def _how(route: Route) -> str:
    """The method of the TypeScript client's `http` that suits a route."""
    operation = OPERATIONS[operation_of(route.request)[0]]
    if "application/octet-stream" in operation.get("requestBody", {}).get("content", {}):
        return "upload"
    content = operation["responses"].get("200", {}).get("content", {"application/json": {}})
    if "text/event-stream" in content:
        return "events"
    if "application/json" not in content or "format=patch" in route.request:
        return "download"
    return (
        "list" if any(it["name"] == "cursor" for it in operation.get("parameters", ())) else "json"
    )


def _filled(value: Any, inputs: Inputs) -> Any:
    if isinstance(value, dict):
        return {name: _filled(it, inputs) for name, it in value.items()}
    if not (isinstance(value, str) and value.startswith("$")):
        return value
    found = getattr(inputs, value[1:])
    return (
        found.id
        if isinstance(found, Session)
        else found.turn_id
        if isinstance(found, Turn)
        else found
    )


def _text(template: str, inputs: Inputs) -> str:
    return re.sub(r"\$\w+", lambda name: str(_filled(name[0], inputs)), template)
