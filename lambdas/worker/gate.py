"""Whether a tool call runs, waits or is refused. No I/O."""

from dataclasses import dataclass
from typing import Any, Literal

from lambdas.turns.models import QUESTION_TOOL, Turn


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    input: dict[str, Any]
    in_subagent: bool


@dataclass(frozen=True)
class Verdict:
    """With no `decision`, the CLI's permission rules decide."""

    decision: Literal["allow", "deny", "defer"] | None = None
    reason: str = ""
    input: dict[str, Any] | None = None

    @property
    def may_run(self) -> bool:
        return self.decision in (None, "allow")


def judge(call: Call, turn: Turn, *, gated: bool, hand_over: bool) -> Verdict:
    if call.id in turn.released_calls:
        return Verdict(
            "deny",
            "This call was started before and cut off by a restart, so its outcome is unknown."
            " Check what it did before you make it again.",
        )
    if not gated:
        # A subagent cannot be deferred; it is interrupted instead when time runs out.
        return Verdict("defer" if hand_over and not call.in_subagent else None)
    if call.in_subagent:
        return Verdict(
            "deny",
            f"{call.name} needs a person's approval, which a subagent cannot wait for. Report"
            " what you need, so that the main agent can make the call.",
        )
    decision = turn.decisions.get(call.id)
    if decision is None:
        return Verdict("defer")
    if not decision.allow:
        return Verdict("deny", f"The call was denied. {decision.reason or ''}".strip())
    if call.name == QUESTION_TOOL:
        return Verdict("allow", input={**call.input, "answers": decision.answers})
    return Verdict("allow")
