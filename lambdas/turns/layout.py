"""Which records hold a session's turns, and what a change to it writes. No I/O."""

import hashlib
from collections.abc import Mapping
from typing import Literal, NamedTuple

from lambdas.runtime.times import timestamp
from lambdas.turns import log
from lambdas.turns.models import Ledger, Posting, Profile, Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.states import Status
from store_adapter import Change, Delete, Join, Leave, Put, encode

TURN_ID = r"([0-9]{6})-[0-9a-f]{12}"
LEDGER, PROFILE, TOOLS = "ledger", "profile", "tools"
WAITING = "waiting"
"""The group of sessions that have a waiting turn."""
POSTER, AUTHOR = "poster-", "author-"
"""How two kinds of group begin. The store keeps a plain name as it is, so a fork can read it."""
ReviewGroup = Literal["failed", "rated"]
"""The groups of sessions that have such a turn. A session holds one small record for each,
`<group>/<turn number>`, so a listing reads only the turns that it shows."""


class Move(NamedTuple):
    """What a change did to one turn."""

    before: Turn | None
    after: Turn


def new_ledger(workspace_id: str, profile: Profile, origin: str | None = None) -> Ledger:
    return Ledger(
        workspace_id=workspace_id,
        created_at=timestamp(),
        origin=origin,
        agent=profile.agent,
        user=profile.user,
        key=profile.key,
        has_members=profile.members is not None,
    )


def turn_name(turn_id: str) -> str:
    return f"turn/{turn_id.partition('-')[0]}"


def prompt_name(turn_id: str) -> str:
    return f"prompt/{turn_id}"


def key_name(idempotency_key: str) -> str:
    return f"key/{encode(idempotency_key)}"


def user_group(user: str) -> str:
    return f"user/{user}"


def poster_group(user: str) -> str:
    """The sessions with members that a user has posted to. It outlasts an erasure of the name."""
    return f"{POSTER}{_nameless(user)}"


def author_group(user: str) -> str:
    """Those that they only rated or uploaded to, and others' forks of any that they wrote in."""
    return f"{AUTHOR}{_nameless(user)}"


def _nameless(user: str) -> str:
    return hashlib.sha256(ascii(user).encode()).hexdigest()[:32]


def posting_writes(queue: TurnQueue, posting: Posting) -> list[Change]:
    """What is stored beside the turn that `queue` has just accepted."""
    turn = queue.newest
    writes: list[Change] = (
        [] if turn.inline_prompt else [Put(prompt_name(turn.turn_id), posting.prompt)]
    )
    if posting.key:
        receipt = {"turn_id": turn.turn_id, "digest": posting.digest}
        writes.append(Put(key_name(posting.key), receipt, expect=None))
    if queue.ledger.has_members and turn.posted_by:
        writes.append(Join(poster_group(turn.posted_by)))
    return writes


def moves(before: TurnQueue, after: TurnQueue) -> list[Move]:
    pairs = (Move(before.turns.get(turn_id), turn) for turn_id, turn in after.turns.items())
    return [move for move in pairs if move.before != move.after]


def writes(
    before: TurnQueue, after: TurnQueue, revisions: Mapping[str, str]
) -> tuple[Ledger, Put, list[Change]]:
    """The ledger as it will be stored, its write, and the writes that go with it."""
    ledger, pages = log.appended(after.ledger, after.events)
    changed = moves(before, after)
    others: list[Change] = [*pages, *_review_writes(changed)]
    for old, new in changed:
        name = turn_name(new.turn_id)
        others.append(Put(name, new.stored(), revisions.get(name)))
        if (new.status is Status.WAITING) != (old is not None and old.status is Status.WAITING):
            others.append(Join(WAITING) if new.status is Status.WAITING else Leave(WAITING))
    return ledger, Put(LEDGER, ledger.stored(), revisions.get(LEDGER)), others


def _review_writes(changed: list[Move]) -> list[Change]:
    """None, unless a turn failed or its rating changed."""
    records: list[Change] = []
    groups = set[ReviewGroup]()
    for before, after in changed:
        old, new = _review_entries(before) if before else {}, _review_entries(after)
        for group in old.keys() | new.keys():
            name = f"{group}/{after.number:06d}"
            if group not in new:
                records.append(Delete(name))
            elif old.get(group) != new[group]:
                records.append(Put(name, new[group]))
                groups.add(group)
    return [*records, *map(Join, groups)]


def _review_entries(turn: Turn) -> dict[ReviewGroup, dict[str, str | None]]:
    entry = {"turn_id": turn.turn_id, "version": turn.version}
    entries: dict[ReviewGroup, dict[str, str | None]] = {"failed": entry} if turn.has_failed else {}
    if turn.feedback:
        ratings = sorted({it.rating for it in turn.every_rating})
        entries["rated"] = {**entry, "rating": " ".join(ratings)}
    return entries
