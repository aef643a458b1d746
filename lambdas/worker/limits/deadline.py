"""When an invocation stops starting tool calls, and when it stops the CLI. No I/O."""

from dataclasses import dataclass
from typing import Any, Self

# Every tool call that starts has this long, unless the whole invocation is short.
TOOL_SECONDS = 180
_SAVING_SECONDS = 30


@dataclass(frozen=True)
class Deadline:
    """At `stop_at` the CLI is interrupted. The rest of the time is for saving."""

    started: float
    stop_at: float
    tool_seconds: float

    @classmethod
    def until(cls, deadline: float, now: float) -> Self:
        available = deadline - now
        saving = min(_SAVING_SECONDS, max(available / 5, 3))
        return cls(now, deadline - saving, min(TOOL_SECONDS, available / 4))

    def too_late(self, tool: str, input: dict[str, Any], now: float) -> bool:
        """Whether the call should wait for the next invocation, which it then has to itself.

        A shell command says how long it may take, and gets that long.
        """
        timeout = input.get("timeout") if tool == "Bash" else None
        asked = timeout / 1000 if isinstance(timeout, int | float) else 0
        # Handing over is no gain for a call that has most of an invocation already.
        needed = max(self.tool_seconds, min(asked, 0.9 * (self.stop_at - self.started)))
        return now + needed > self.stop_at
