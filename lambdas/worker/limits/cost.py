"""What a turn has spent. No I/O.

The CLI prices an invocation only as it ends, and a crash loses that. So each reply in the
transcript is priced here too, and the CLI's total, when one comes, corrects the sum.
"""

from collections.abc import Iterable

from claude_agent_sdk import ResultMessage

from lambdas.tenants.prices import Cost, billed, priced
from lambdas.turns.changes import Progress
from lambdas.turns.models import Turn, Usage
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.transcript.lineage import reply_id


class CostMeter:
    """Counts each reply once, in however many entries and invocations it is seen."""

    def __init__(self, turn: Turn, earlier: Iterable[Entry], provider: str) -> None:
        self._provider = provider
        self._seen: set[str] = set()
        self._listed = Cost()
        self._expected: dict[str | None, Cost] = {}
        self.add(earlier)
        recorded = Cost(turn.cost_usd, turn.usage)
        # The two agree unless an invocation crashed, or release 1 recorded the turn.
        recounted = self._listed + Cost(turn.unlisted_usd, turn.unlisted_usage)
        self._at_start = max(recorded, recounted, key=lambda spend: spend.usd)
        self._unlisted = self._at_start - self._listed

    @property
    def total(self) -> Cost:
        return sum(self._expected.values(), self._listed + self._unlisted)

    @property
    def progress(self) -> Progress:
        unlisted = self.total - self._listed
        return {
            "cost_usd": self.total.usd,
            "usage": self.total.usage,
            "unlisted_usd": unlisted.usd,
            "unlisted_usage": unlisted.usage,
        }

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if (reply := reply_id(entry)) and reply not in self._seen:
                self._seen.add(reply)
                self._listed += priced(entry, self._provider)
                self._expected.pop(reply, None)

    def expect(self, reply: list[Entry]) -> None:
        """Count a reply until its own entries come."""
        if reply_id(reply[0]) not in self._seen:
            self._expected[reply_id(reply[0])] = priced(reply[0], self._provider)

    def correct(self, result: ResultMessage) -> None:
        """The CLI also knows of compactions and broken streams, which leave no reply behind."""
        # `result.usage` leaves subagents out.
        by_model = (
            Usage(
                input_tokens=each["inputTokens"],
                output_tokens=each["outputTokens"],
                cache_read_input_tokens=each["cacheReadInputTokens"],
                cache_creation_input_tokens=each["cacheCreationInputTokens"],
            )
            for each in (result.model_usage or {}).values()
        )
        if usd := billed(result.total_cost_usd, result.model_usage):
            reported = Cost(usd, sum(by_model, Usage()))
            self._unlisted = self._at_start + reported - self._listed
            self._expected.clear()
