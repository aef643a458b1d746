"""Loaded into the local stack's functions: records their AWS calls, and springs traps on them.

See `tests.kit.rig.Rig.trap`.
"""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

HOME = Path(os.environ.get("RIG_DIRECTORY", ""))
FUNCTION = next(
    (m[1] for a in sys.orig_argv if (m := re.fullmatch(r"lambdas\.(\w+)\.handler", a))), None
)


def _note(record):
    with (HOME / f"calls-{os.getpid()}.jsonl").open("a") as file:
        caller = {"function": FUNCTION, "pid": os.getpid(), "at": time.time()}
        has_sdk = "claude_agent_sdk" in sys.modules
        file.write(json.dumps({**caller, "has_sdk": has_sdk, **record}) + "\n")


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
    for trap in HOME.glob("trap-*.json"):
        _spring(trap, json.dumps(context["call"]))


def _spring(path, call):
    from botocore.exceptions import ClientError, EndpointConnectionError

    try:
        trap = json.loads(path.read_text())
        if trap["function"] not in (None, FUNCTION) or not all(s in call for s in trap["match"]):
            return
        if trap["once"]:
            path.rename(path.with_suffix(".sprung"))
    except FileNotFoundError:
        return
    if trap["action"] == "down":
        raise EndpointConnectionError(endpoint_url="injected")
    if trap["action"] == "denied":
        raise ClientError({"Error": {"Code": "AccessDeniedException"}}, "Injected")
    os.kill(os.getpid(), signal.SIGKILL)


def _signing(request, request_signer, **_):
    if "call" in request.context:
        _note({**request.context["call"], "key": request_signer._credentials.access_key})


def _assumed(parsed, context, **_):
    _note(
        {"issued": parsed["Credentials"]["AccessKeyId"], "tags": context["call"]["params"]["Tags"]}
    )


if FUNCTION:
    from botocore.handlers import BUILTIN_HANDLERS

    BUILTIN_HANDLERS += [
        ("provide-client-params", _before),
        ("before-sign", _signing),
        ("after-call.sts.AssumeRole", _assumed),
    ]
