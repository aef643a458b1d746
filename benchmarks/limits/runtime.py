"""Runs a function, and notes the bytes of each of its requests: `runtime.py BOOTSTRAP TARGET`."""

import http.client
import os
import runpy
import sys
from typing import Any

_send, _getresponse = http.client.HTTPConnection.send, http.client.HTTPConnection.getresponse


def _sent(connection: Any, data: bytes) -> None:
    connection.sent = getattr(connection, "sent", 0) + len(data)
    _send(connection, data)


def _answered(connection: Any) -> Any:
    response = _getresponse(connection)
    os.write(_tally, b"%d\n" % (vars(connection).pop("sent") + (response.length or 0)))
    return response


if __name__ == "__main__":
    _tally = os.open(os.environ["REQUEST_TALLY"], os.O_WRONLY | os.O_APPEND)
    http.client.HTTPConnection.send = _sent  # type: ignore[method-assign, assignment]
    http.client.HTTPConnection.getresponse = _answered  # type: ignore[method-assign, assignment]
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
