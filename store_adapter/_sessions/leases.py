"""Leases: one writer at a time for a session."""

from .._aws import items
from .._aws.backend import Backend, retrying
from ..errors import SessionBusyError, SessionNotFoundError, StoreUnavailableError
from ..keys import Address, Generation, random_id
from . import heads
from .heads import NOT_EXPIRED, Fence, Head

# Our own token counts as free, because the reply to an earlier try may have been lost.
_FREE = "(attribute_not_exists(#lease) OR #lease_until <= :now_ms OR #lease IN (:mine, :dead))"
_OPEN = f"#v = :v AND attribute_not_exists(#draft) AND {NOT_EXPIRED} AND {_FREE}"


def acquire(
    backend: Backend,
    address: Address,
    session_id: str,
    *,
    token: str,
    seconds: float,
    take_over: str | None = None,
    create: bool = False,
) -> tuple[Head, bool]:
    """The head under our lease, and whether this call created the session."""
    for _ in retrying(seconds=max(backend.retry_for, 1)):
        now = backend.now_ms()
        lease = {"lease": token, "lease_until": now + int(seconds * 1000), "listed_at": now}
        take = items.update(
            address.head_key,
            {**lease, **heads.CANCELS_REWRITE, "expires_at": heads.slid_expiry(backend)},
            _OPEN,
            mine=token,
            dead=take_over or token,
            **heads.moment(backend),
        )
        if item := backend.write(take, ReturnValues="ALL_NEW"):
            return Head.parse(address, item), False
        head = heads.read_for_write(backend, address)
        if head is None and not create:
            raise SessionNotFoundError(f"Session {session_id} does not exist or has expired.")
        if head is None:
            # Most sessions run a long time before their first object: find a wrong bucket now.
            next(backend.list_objects(f"{address.namespace}/{address.marker_prefix}"), None)
            generation = Generation(address, random_id())
            actions = heads.creation(backend, generation, session_id, **lease)
            if backend.transact(*actions):
                return Head.parse(address, items.from_wire(actions[0]["Put"]["Item"])), True
        elif head.holder(backend.clock()) not in (None, token, take_over):
            raise SessionBusyError(
                f"Session {session_id} is in use. Try again later or, if its holder is dead, pass"
                " this error's token as take_over.",
                token=head.lease,
                until=head.lease_until / 1000,
            )
    raise StoreUnavailableError(f"The lease on session {session_id} is contended. Try again.")


def release(backend: Backend, fence: Fence) -> None:
    """Give the lease up, and raise if it was no longer ours."""
    # The token stays in the head so that a repeat after a lost reply succeeds too.
    still_ours = f"{NOT_EXPIRED} AND (#lease_until > :now_ms OR #lease_until = :new_lease_until)"
    if not _end(backend, fence, still_ours):
        fence.verify(backend)


def revoke(backend: Backend, fence: Fence) -> None:
    """End the lease of a holder known to be dead, unless someone else has taken it since."""
    _end(backend, fence, "#v = :v")


def _end(backend: Backend, fence: Fence, condition: str) -> bool:
    action = items.update(
        fence.generation.address.head_key,
        {"lease_until": 0},
        f"#gen = :gen AND #lease = :lease AND {condition}",
        gen=fence.generation.id,
        lease=fence.lease,
        **heads.moment(backend),
    )
    return backend.write(action) is not None
