"""The CLI's own directory, as an unbroken CLI would have left it.

The SDK would make one under a random name. The model has been told paths in it, such as its plan's.
The files that the CLI keeps there come back with the session's spilled output.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lambdas.files.models import path_fault
from lambdas.runtime.settings import PROJECT
from lambdas.turns.transcript.entries import Entry, blocks, text_in
from lambdas.worker.files.scratch import Scratch

_METADATA = "agent_metadata"
_TRANSCRIPT = re.compile(rf"/projects/{PROJECT}/([0-9a-f-]{{36}}\.jsonl)")


def environment(scratch: Scratch, given: Mapping[str, str]) -> dict[str, str]:
    """Also writes the programs that the CLI expects to find."""
    (programs := scratch.home / "programs").mkdir(exist_ok=True)
    needed = [f"PYTHONPATH={os.pathsep.join(filter(None, sys.path))}"]
    needed += [f"{name}={it}" for name, it in os.environ.items() if name == "LD_LIBRARY_PATH"]
    command = [*needed, sys.executable, "-P", str(Path(__file__).with_name("pdftoppm.py"))]
    script = programs / "pdftoppm"
    script.write_text(f'#!/bin/sh\nexec /usr/bin/env -i {shlex.join(command)} "$@"\n')
    script.chmod(0o700)
    return {
        "CLAUDE_CONFIG_DIR": str(scratch.config),
        "CLAUDE_CODE_PROJECT_DIR_NAME": PROJECT,
        "CLAUDE_CODE_TASK_LIST_ID": PROJECT,  # or it is the session's id, which a fork changes
        "PATH": f"{given.get('PATH') or os.environ.get('PATH', os.defpath)}:{programs}",
    }


def write_transcripts(
    scratch: Scratch, session_id: str, main: list[Entry], subagents: Mapping[str, list[Entry]]
) -> None:
    project = scratch.config / "projects" / PROJECT
    _write(own := project / f"{session_id}.jsonl", main)
    # A summary says where the whole transcript is. In a fork, that names the parent's.
    summaries = (text_in(blocks(it)) for it in main if it.get("isCompactSummary"))
    for name in {name for it in summaries for name in _TRANSCRIPT.findall(it)} - {own.name}:
        (project / name).unlink(missing_ok=True)
        (project / name).symlink_to(own.name)
    for subpath, entries in subagents.items():
        if not path_fault(name := f"{session_id}/{subpath}.meta.json"):
            said = (it for it in entries if it.get("type") != _METADATA)
            _write(project / session_id / f"{subpath}.jsonl", said)
            for it in [it for it in entries if it.get("type") == _METADATA][-1:]:
                _write(project / name, [{key: it[key] for key in it.keys() - {"type"}}])


def revise_plan(scratch: Scratch, proposed: Mapping[str, Any], approved: Mapping[str, Any]) -> None:
    """The CLI takes an approved plan from its file, whatever the approver made of the call."""
    file = scratch.plans / Path(str(proposed.get("planFilePath"))).name
    if (plan := approved.get("plan")) != proposed.get("plan") and file.is_file():
        file.write_text(str(plan or ""), errors="replace")


def _write(path: Path, entries: Iterable[Entry]) -> None:
    """With no spaces, since the CLI also finds things by searching the bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(it, separators=(",", ":")) + "\n" for it in entries)
