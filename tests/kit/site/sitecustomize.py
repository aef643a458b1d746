"""Loaded into the local stack's functions: records their AWS calls, and springs traps on them.

See `trap` and `near_deadline` in `tests.kit.rig.Rig`.
"""

import gc
import http.client
import json
import mmap
import os
import re
import signal
import sys
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

HOME = Path(os.environ.get("RIG_DIRECTORY", ""))
TRAPS = HOME / "traps"
TARGET = re.compile(r"(?:lambdas|baton\.local)\.(\w+)(?:\.handler|\.app:app)?")
FUNCTION = next((match[1] for each in sys.orig_argv if (match := TARGET.fullmatch(each))), None)
REFUSALS = {
    "denied": ("AccessDeniedException", 403),
    "throttled": ("TooManyRequestsException", 429),
    "pending": ("CodeArtifactUserPendingException", 409),
    "not_ready": ("ResourceNotReadyException", 502),
    "invalid": ("ValidationException", 400),
    "server_error": ("ServiceException", 500),
}
real_time = time.time


@cache
def _log():
    return (HOME / f"calls-{os.getpid()}.jsonl").open("ab", buffering=0)


def _note(record):
    caller = {"function": FUNCTION, "pid": os.getpid(), "at": real_time()}
    has_sdk = "claude_agent_sdk" in sys.modules
    _log().write(json.dumps({**caller, "has_sdk": has_sdk, **record}).encode() + b"\n")


def _brief(value):
    if isinstance(value, dict):
        return {name: _brief(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_brief(each) for each in value]
    if isinstance(value, bytes):
        return "?" * min(len(value), 2**16)  # its size is of interest, up to what an item holds
    return value[:1200] if isinstance(value, str) else None


def _before(params, model, context, **_):
    service = model.service_model.service_name
    context["call"] = {"service": service, "operation": model.name, "params": _brief(params)}
    for trap in TRAPS.iterdir():
        _spring(trap, json.dumps(context["call"]), context)


def _spring(path, call, context):
    from botocore.exceptions import ClientError, EndpointConnectionError

    try:
        trap = json.loads(path.read_text())
        if trap["function"] not in (None, FUNCTION) or not all(s in call for s in trap["match"]):
            return
        if trap["once"]:
            path.rename(HOME / "sprung" / path.name)
    except FileNotFoundError:
        return
    if trap["action"] == "down":
        raise EndpointConnectionError(endpoint_url="injected")
    if trap["action"] in REFUSALS:
        code, status = REFUSALS[trap["action"]]
        error = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
        raise ClientError(error, "Injected")
    if trap["action"] == "dropped":
        context["drop"] = trap
    else:
        os.kill(os.getpid(), signal.SIGKILL)


def _invoking(request, **_):
    """Sends the request, and hangs up on a worker that has it."""
    from botocore.exceptions import ConnectionClosedError

    if trap := request.context.get("drop"):
        url = urlsplit(request.url)
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("POST", url.path, request.body, dict(request.headers))
        arrived = HOME / f"invoked/{json.loads(request.body)['lease_token']}"
        while not (arrived.exists() and Path(trap["after"] or arrived).exists()):
            time.sleep(0.01)
        connection.close()
        raise ConnectionClosedError(endpoint_url="injected")


def _let_the_rig_move_the_clock():
    import _time_machine

    with (HOME / f"clocks/{os.getpid()}").open("w+b") as file:
        file.truncate(8)
        ahead = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")
    time.time = moved = lambda: real_time() + ahead[0]

    def patch(original=_time_machine.patch):
        """`Stack.advance` changes the built-in function in place, and would crash on ours."""
        time.time = real_time
        original()
        time.time = moved

    _time_machine.patch = patch


def _signing(request, request_signer, **_):
    if "call" in request.context:
        _note({**request.context["call"], "key": request_signer._credentials.access_key})


def _assumed(parsed, context, **_):
    _note(
        {"issued": parsed["Credentials"]["AccessKeyId"], "tags": context["call"]["params"]["Tags"]}
    )


if FUNCTION:
    from botocore.handlers import BUILTIN_HANDLERS

    gc.set_threshold(50_000)
    BUILTIN_HANDLERS += [
        ("provide-client-params", _before),
        ("before-sign", _signing),
        ("before-send.lambda.Invoke", _invoking),
        ("after-call.sts.AssumeRole", _assumed),
    ]
if FUNCTION == "worker":
    _let_the_rig_move_the_clock()
elif FUNCTION:
    # Every local function is forked with the SDK. Without it, `has_sdk` shows who imports it.
    for name in [each for each in sys.modules if each.startswith("claude_agent_sdk")]:
        del sys.modules[name]
