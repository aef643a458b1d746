"""A session's readers and members.

The profile decides who they are. The session is also in one group for each of them, so that it can
be listed. One transaction changes both.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from lambdas.turns.layout import PROFILE
from lambdas.turns.models import EVERYONE, Profile
from store_adapter import (
    BlockingStore,
    Change,
    Join,
    Leave,
    Put,
    RecordConflictError,
    Records,
    SessionNotFoundError,
    despite,
)

# Replacing every reader takes four actions for each, and a transaction holds 100.
MAX_READERS = 20


def reader_group(reader: str) -> str:
    return f"shared/{reader}"


def update_profile(
    records: Records, change: Callable[[Profile], Profile], *also: Change, touch: bool = True
) -> tuple[Profile, Profile]:
    """Gives the profile before and after.

    The write is conditional, so a change of metadata cannot bring back a removed reader.
    """

    def attempt() -> tuple[Profile, Profile]:
        record = records.get(PROFILE)
        before = Profile(**record.value) if record else Profile()
        after = change(before)
        old, new = ({*map(reader_group, it.readers)} for it in (before, after))
        put = Put(PROFILE, after.stored(), record.revision if record else None)
        records.commit(put, *map(Join, new - old), *map(Leave, old - new), *also, touch=touch)
        return before, after

    busy = "Too many requests are changing this session. Try again."
    return despite(RecordConflictError, call=attempt, seconds=5, or_else=busy)


def remove_reader(sessions: BlockingStore, user: str) -> Iterator[None]:
    """Take a user's name out of every session that is shared with them. Yields after each."""

    def without(profile: Profile) -> Profile:
        members = profile.members and [it for it in profile.members if it != user]
        readers = [it for it in profile.shared_with if it != user]
        return profile.but(shared_with=readers, members=members)

    if user == EVERYONE:  # a user of that name cannot be a reader by name
        return
    for session_id in sessions.ids(reader_group(user)):
        # Live again last, in case it is restored between the first two.
        for store in (sessions, sessions.deleted, sessions):
            with suppress(SessionNotFoundError):
                update_profile(store.get(session_id).records, without, touch=False)
        yield
