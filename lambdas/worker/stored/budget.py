"""Tracks this invocation's cost until it is recorded, and checks the tenant's budget."""

import threading
import time
from datetime import date
from decimal import Decimal
from functools import cached_property

from lambdas.runtime.stores import store_for
from lambdas.tenants import daily_totals, usage
from lambdas.tenants.budget import BudgetStore
from lambdas.turns.layout import Move
from lambdas.turns.models import Failure, Ledger, Turn, Usage
from lambdas.turns.reader import TurnReader
from lambdas.turns.states import Status
from lambdas.turns.wakeups import WorkRequest
from store_adapter import DynamoDBSessionStore, Records


class BudgetCheck:
    """Every method blocks."""

    def __init__(self, request: WorkRequest, ledger: Ledger) -> None:
        self._request = request
        self._ledger = ledger
        self._opened_at = time.time()
        self._lock = threading.Lock()
        self._checked: Decimal | None = None
        self._shown: tuple[date, Decimal] | None = None
        self._failure: Failure | None = None

    def check(self, unrecorded_usd: float) -> Failure | None:
        """Before each request to the model: may the tenant spend more?

        Every turn shows its own spend before it reads the others', so once the limit is reached,
        none has more than one reply still to come.
        """
        request, usd = self._request, daily_totals.dollars(unrecorded_usd)
        with self._lock:
            if usd != self._checked and self._failure is None:
                budget = BudgetStore(self._store)
                if (limit := budget.limit()).usd is not None:
                    if usd > 0:
                        self._shown = daily_totals.today(), usd
                        self._store.backend.write(
                            daily_totals.running(
                                request.tenant, request.session_id, request.turn_id, *self._shown
                            )
                        )
                    self._failure = budget.standing(limit).failure
                self._checked = usd
            return self._failure

    def abandon(self, records: Records, turn: Turn, cost_usd: float, tokens: Usage) -> None:
        """The invocation ends with no commit. `turn` is as it was last committed."""
        request = self._request
        current = self._store.blocking.find(request.session_id)
        deleted = current is None or current.records.generation != records.generation
        # Restoring a deleted session ends its turn with no worker, so no later one would count it.
        stored = None if deleted else TurnReader(records).turn(request.turn_id)
        if deleted or (stored and stored.status is Status.CANCELLED and stored.working_since):
            move = Move(turn, turn.but(cost_usd=cost_usd, usage=tokens))
            usage.count_orphan(
                self._store, request.session_id, self._ledger, move, since=self._opened_at
            )
            records.discard_attachments()
        elif self._shown:
            # The next invocation counts this from the transcript, and may already have done so.
            self._store.backend.write(
                daily_totals.withdrawal(
                    request.tenant, request.session_id, request.turn_id, *self._shown
                )
            )

    @cached_property
    def _store(self) -> DynamoDBSessionStore:
        return store_for(self._request.tenant, self._request.credentials, retry_seconds=30)
