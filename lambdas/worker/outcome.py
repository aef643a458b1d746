"""What an invocation came to, and what that means for its turn. No I/O."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from claude_agent_sdk import ResultMessage

from lambdas.runtime.settings import Limits
from lambdas.turns.models import Failure, Ledger, Pending, Turn, Usage, timestamp
from lambdas.turns.states import Status


class Stop(Enum):
    """Why the worker stopped the CLI."""

    CANCELLED = auto()
    OUT_OF_TIME = auto()
    MODEL_SILENT = auto()


@dataclass(frozen=True)
class Outcome:
    result: ResultMessage | None = None
    stop: Stop | None = None
    failure: Failure | None = None
    progressed: bool = True


@dataclass(frozen=True)
class Allowance:
    """What the turn may still spend, and the failure that each cap ends it with."""

    usd: float
    seconds: float
    out_of_money: Failure
    out_of_time: Failure

    @classmethod
    def of(cls, limits: Limits, ledger: Ledger, turn: Turn) -> Self:
        usd, money = _tighter(limits, "cost_usd", turn.cost_usd, ledger.cost_usd)
        seconds, duration = _tighter(limits, "seconds", turn.active_seconds, ledger.active_seconds)
        return cls(usd, seconds, money, duration)

    @property
    def exhausted(self) -> Failure | None:
        return (
            self.out_of_money if self.usd <= 0 else self.out_of_time if self.seconds <= 0 else None
        )


def _tighter(limits: Limits, unit: str, by_turn: float, by_session: float) -> tuple[float, Failure]:
    spent = {f"max_turn_{unit}": by_turn, f"max_session_{unit}": by_session}
    left, name = min((getattr(limits, name) - used, name) for name, used in spent.items())
    return left, Failure(
        code=name, message=f"Stopped at the cap: {name} is {getattr(limits, name):g}."
    )


def settle(
    turn: Turn,
    outcome: Outcome,
    allowance: Allowance,
    limits: Limits,
    needs_approval: frozenset[str],
) -> Turn:
    """A turn that stays `running` goes on in the next invocation."""
    result = outcome.result
    if result:
        cost = round(turn.cost_usd + (result.total_cost_usd or 0), 9)
        turn = turn.but(cost_usd=cost, usage=turn.usage + _usage(result))
    deferred = result.deferred_tool_use if result else None
    if outcome.failure:
        return turn.to(Status.FAILED, error=outcome.failure)
    if result and not result.is_error and not deferred:
        answer = {"result": result.result, "structured_output": result.structured_output}
        return turn.to(Status.COMPLETED, **answer)
    if outcome.stop is Stop.CANCELLED:
        return turn.to(Status.CANCELLED)
    if outcome.stop is Stop.MODEL_SILENT:
        silence = f"The model did not answer in {limits.model_timeout_seconds:g} seconds."
        return turn.failed("model_timeout", silence)
    if deferred and deferred.name in needs_approval and not turn.cancel_requested:
        pending = Pending(
            tool_use_id=deferred.id,
            tool_name=deferred.name,
            input=deferred.input,
            expires_at=timestamp(time.time() + limits.approval_timeout_seconds),
        )
        return turn.to(Status.WAITING, pending=pending)
    if outcome.stop is Stop.OUT_OF_TIME and not outcome.progressed:
        silence = "The model did not answer before the worker's deadline."
        return turn.attempted(limits.max_attempts, "model_timeout", silence)
    if result is None or deferred or outcome.stop:
        return turn
    return turn.to(Status.FAILED, error=_failure(result, allowance))


def _usage(result: ResultMessage) -> Usage:
    """`result.usage` leaves subagents out."""
    by_model = (
        Usage(
            input_tokens=each["inputTokens"],
            output_tokens=each["outputTokens"],
            cache_read_input_tokens=each["cacheReadInputTokens"],
            cache_creation_input_tokens=each["cacheCreationInputTokens"],
        )
        for each in (result.model_usage or {}).values()
    )
    return sum(by_model, Usage())


def _failure(result: ResultMessage, allowance: Allowance) -> Failure:
    if result.subtype == "error_max_budget_usd":
        return allowance.out_of_money
    message = result.result or "; ".join(result.errors or []) or result.subtype
    if result.api_error_status in (401, 403):
        return Failure(code="model_access_denied", message=message)
    return Failure(
        code="model_error" if result.subtype == "success" else "agent_error", message=message
    )
