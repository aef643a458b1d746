"""Sessions, as a kind of a tenant's data. The session store owns their keys."""

from collections.abc import Iterator

from lambdas.runtime.settings import PROJECT
from lambdas.runtime.stores import store_for
from lambdas.tenants import sharing
from lambdas.tenants.kind import Kind, Listed, Partition
from lambdas.turns.layout import user_group


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    """Only the ids. Each session is backed up and restored by a request of its own."""
    store = store_for(tenant, retry_seconds=5).blocking
    return ((it, {}) for it in store.ids(user and user_group(user), after))


def _erase(tenant: str, user: str | None) -> Iterator[object]:
    store = store_for(tenant).blocking
    # The second pass removes what a fork or a schedule created during the first.
    for _ in range(2):
        yield from store.erase(user and user_group(user))
    store.discard_uploads(user)
    if user is not None:
        yield from sharing.remove_reader(store, user)


# The janitor takes an erased user's name out of the sessions that were shared with them.
_HEADS_AND_RECORDS = tuple(
    Partition(f"{{}}/{PROJECT}{end}", {"janitor": "PutItem UpdateItem"}) for end in ("", "/*")
)
KIND = Kind(
    name="sessions", partitions=_HEADS_AND_RECORDS, listed=_listed, restore=None, erase=_erase
)
