"""Runs MiniStack until standard input closes, so that it cannot outlive its parent."""

import os
import signal
import sys
import threading

from ministack.app import main  # type: ignore[import-untyped]


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
