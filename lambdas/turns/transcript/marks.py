"""What the worker adds to the CLI's transcript, so that a fork or an export has it too. No I/O.

None of it is inside a `message`, so it changes nothing that the model sees or has signed.
"""

import re
import uuid
from typing import Any, NotRequired, TypedDict

from lambdas.turns.changed_files import ChangedFile

TURN = "batonTurn"
"""A field of a turn's prompt, and of its `STOPPED` entry: the turn's id."""
VERSION = "batonVersion"
"""A field of a turn's prompt and of a recorded system prompt, if the agent has `Versions`."""
THINKING = "batonThinking"
"""A field of a thought, set to "reasoning" if it is that. A thought without it is a note."""
CALL = "batonCall"
"""A field of a tool's result: a `CallReport`."""
STOPPED = "baton-stopped"
"""The type of the entry that ends a cancelled turn."""
JOB = "baton-job"
"""The type of the entry that is stored when a tool returns `call.wait`."""
AHEAD = "baton-ahead"
"""The type of an entry that holds messages which the CLI had streamed, but not yet mirrored."""

_PROMPTS = uuid.UUID("6f1f6f0e-5a0c-4c59-9d0b-0b5f2f3b8a11")
_HOOK_PREFIX = re.compile(r"\APreToolUse:\S+ hook error: ")


class CallReport(TypedDict):
    """What happened to a tool call."""

    started_at: str | None
    """None if it never ran."""
    ended_at: str | None
    """None if it never ran, or if a crash cut it off."""
    denied: bool
    """A person or the gate refused it."""
    raised: NotRequired[bool]
    """Its in-process tool ended with an exception."""
    input: NotRequired[dict[str, Any]]
    """What ran, if an approver edited the call."""
    files: NotRequired[list[ChangedFile]]
    more_files: NotRequired[int]


def prompt_uuid(turn_id: str) -> str:
    """The uuid of the entry that holds the turn's prompt."""
    return str(uuid.uuid5(_PROMPTS, turn_id))


def without_hook_prefix(result: str) -> str:
    """The CLI reports the gate's denial as a hook's error. People are shown only the reason."""
    return _HOOK_PREFIX.sub("", result)
