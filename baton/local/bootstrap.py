"""One local execution environment: imports a handler, then serves invocations one at a time."""

import importlib
import json
import os
import sys
import time
import traceback
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

READY = b"ready"


@dataclass
class Context:
    function_name: str
    deadline: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    memory_limit_in_mb: int = 0
    invoked_function_arn: str = ""

    def get_remaining_time_in_millis(self) -> int:
        return int((self.deadline - time.time()) * 1000)


def _failure(error: Exception) -> dict[str, Any]:
    traceback.print_exception(error)
    return {"error": {"errorType": type(error).__name__, "errorMessage": str(error)}}


def main(module: str, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    try:
        importlib.import_module(module)
    except Exception as error:  # every invocation tries again, and reports it
        _failure(error)
    connection.send_bytes(READY)
    while True:
        request = json.loads(connection.recv_bytes())
        try:
            handler = importlib.import_module(module).handler
            reply = {"result": handler(request["event"], Context(module, request["deadline"]))}
        except Exception as error:
            reply = _failure(error)
        connection.send_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the stack has stopped
        main(sys.argv[1], int(sys.argv[2]))
