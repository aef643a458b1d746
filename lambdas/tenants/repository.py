"""A session's `TurnRepository`, which also writes its tenant's usage and notifications."""

from collections.abc import Sequence

from lambdas.runtime.dynamodb import Action
from lambdas.tenants import outbox, usage
from lambdas.turns.layout import Move
from lambdas.turns.models import Ledger
from lambdas.turns.repository import TurnRepository, Wake
from store_adapter import Records


def repository_for(
    tenant: str, session_id: str, records: Records, wake: Wake = lambda _first: None
) -> TurnRepository:
    """Every function changes turns through this, so that each change is counted and notified."""

    def tenant_writes(ledger: Ledger, moves: Sequence[Move]) -> list[Action]:
        change = tenant, session_id, ledger, moves
        return [*usage.actions(*change), *outbox.actions(*change)]

    return TurnRepository(records, outside_writes=tenant_writes, wake=wake)
