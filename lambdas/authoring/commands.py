"""Makes the programs that a definition names start outside the workspace. No I/O.

The CLI would start each of them in the workspace, where `python -m server` imports whatever the
model or a user has put there. It has no setting for that, so each command changes directory first.
"""

import re
import shlex
from pathlib import Path
from typing import Any

# Settings, and fields of a server, whose value is a shell command.
_HELPER = re.compile(r"\w+(Helper|AuthRefresh|CredentialExport)")


def starting_in(directory: Path, config: Any) -> Any:
    """`config` is any part of the CLI's configuration: servers, hooks or settings."""
    if isinstance(config, list):
        return [starting_in(directory, each) for each in config]
    if not isinstance(config, dict):
        return config
    enter = f"cd {shlex.quote(str(directory))} || exit 2\n"
    match config:
        case {"type": "command", "command": str(line)} if "args" not in config:
            return {**config, "command": enter + line}
        case {"command": str(program)}:
            arguments = ["-c", enter + 'exec "$0" "$@"', program, *config.get("args", [])]
            return {**config, "command": "/bin/sh", "args": arguments}
    helpers = {name: enter + it for name, it in config.items() if _HELPER.fullmatch(name) and it}
    inner = {name: it for name, it in config.items() if name not in ("env", "headers")}
    return config | {name: starting_in(directory, it) for name, it in inner.items()} | helpers
