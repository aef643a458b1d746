"""Stores a tenant's fair share: one item for its places, and one for each ticket in its backlog."""

import json
import time
from collections.abc import Iterator
from itertools import islice

from lambdas.runtime import dynamodb
from lambdas.runtime.dynamodb import Action
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import table
from lambdas.tenants import fair_share
from lambdas.tenants.fair_share import MAX_BACKLOG, Share, Ticket
from lambdas.tenants.kind import Partition, transient
from lambdas.turns.wakeups import WakeUp
from store_adapter import StoreUnavailableError, retrying

SHARE = Partition("#share/{}", {"dispatcher": "Query PutItem DeleteItem"})
KIND = transient("share", SHARE)

# The places sort before the tickets, so one query reads them and the front of the backlog.
_PLACES, _TICKET = "places", "ticket/"
_RETRY_SECONDS = 10


class FairShare:
    """With `max_tenant_turns` at 0 every session has a place, and no method makes a request."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self._partition = SHARE.of(tenant)
        self._limit = Limits.read().max_tenant_turns
        self._table = table()

    def take(self, ticket: Ticket) -> bool:
        """False if the session is held back. It is then woken when a place is free for it."""
        if not self._limit:
            return True
        queued = False
        for share in self._reads():
            after = fair_share.take(share, ticket)
            if ticket.session_id in after.places:
                if self._write(share, after):
                    return True
            elif queued:
                self._wake(share.overdue)
                return False
            else:
                # Read again after this: a session that left meanwhile did not see the ticket.
                queued = self._write(share, after)
        raise StoreUnavailableError("The tenant's share kept changing. Try again.")

    def leave(self, session_id: str, *, was_offered: bool = False) -> None:
        """Free the session's place, if it has one, and wake those that can now start.

        They are woken even if nothing changes, since an earlier attempt may have died before it
        could. But a session can be offered a place several times. If each spare offer made new
        offers, they would multiply without end.
        """
        if not self._limit:
            return
        wake = not was_offered
        for share in self._reads():
            after = fair_share.leave(share, session_id)
            if after == share:  # this read follows our write, so it misses no ticket
                self._wake(share.next_up if wake else [])
                return
            wake = True
            self._write(share, after)
        raise StoreUnavailableError("The tenant's share kept changing. Try again.")

    def withdraw(self, ticket: Ticket) -> None:
        """Its turn was cancelled. If a place was free for it, that goes to the next session."""
        if self._limit:
            self._table.write(dynamodb.delete(self._ticket_key(ticket)))
            self._wake(self.read().next_up)

    def is_full(self) -> bool:
        if not self._limit:
            return False
        tickets = self._table.query(
            self._partition, _TICKET, Limit=MAX_BACKLOG, ConsistentRead=False
        )
        return len(list(islice(tickets, MAX_BACKLOG))) == MAX_BACKLOG

    def read(self) -> Share:
        most = self._limit + 1
        found = self._table.query(self._partition, Limit=most) if self._limit else ()
        items = {item["sk"]: item for item in islice(found, most)}
        places = json.loads(items.pop(_PLACES, {}).get("sessions", "{}"))
        backlog = tuple(Ticket(*name.split("/")[1:]) for name in items)
        return Share(self._limit, places, backlog, int(time.time()))

    def _reads(self) -> Iterator[Share]:
        return (self.read() for _ in retrying(seconds=_RETRY_SECONDS))

    def _write(self, before: Share, after: Share) -> bool:
        old, new = set(before.backlog), set(after.backlog)
        actions = [
            *(dynamodb.put(self._ticket_key(it)) for it in new - old),
            *(dynamodb.delete(self._ticket_key(it)) for it in old - new),
            *([self._swap_places(before, after)] if before.places != after.places else []),
        ]
        if len(actions) == 1:
            return self._table.write(*actions) is not None
        return not actions or self._table.transact(*actions)

    def _swap_places(self, before: Share, after: Share) -> Action:
        """The condition closes the race between two sessions that saw the same free place."""
        key, old, new = self._key(_PLACES), json.dumps(before.places), json.dumps(after.places)
        if not before.places:
            return dynamodb.put({**key, "sessions": new}, "attribute_not_exists(pk)")
        if not after.places:
            return dynamodb.delete(key, "sessions = :old", old=old)
        return dynamodb.put({**key, "sessions": new}, "sessions = :old", old=old)

    def _key(self, sort_key: str) -> dict[str, str]:
        return SHARE.key(sort_key, self._tenant)

    def _ticket_key(self, ticket: Ticket) -> dict[str, str]:
        return self._key(_TICKET + "/".join(ticket))

    def _wake(self, session_ids: list[str]) -> None:
        for session_id in dict.fromkeys(session_ids):
            WakeUp(tenant=self._tenant, session_id=session_id, offers_place=True).send()
