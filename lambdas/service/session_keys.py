"""Finding a session by its creator's own name for it, or making it."""

import json
import uuid

from lambdas.service import posting, sessions
from lambdas.service.access.caller import Caller, digest, successors_group
from lambdas.service.budget import require_budget
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Created, NewSession, NewTurn
from lambdas.turns import layout
from lambdas.turns.models import Profile
from store_adapter import Join, Put, random_id

_KEYS = uuid.UUID("7b1f0d52-3e8a-4c19-b6d4-91a05c2e7f38")


def find_or_create(
    caller: Caller, body: NewSession, idempotency_key: str | None
) -> tuple[Created, bool]:
    """Also returns whether the session is new. Either way, the prompt is posted to it.

    The id follows from the key, so requests that race make one session.
    """
    profile, created = sessions.new_profile(caller, body), False
    first_id = str(uuid.uuid5(_KEYS, json.dumps([profile.user, body.key])))
    session_id, session = caller.latest(first_id)
    if session is None:
        if body.prompt:  # so that a refusal leaves no empty session
            require_budget(caller.tenant, is_repeat=lambda: False)
        ledger = layout.new_ledger(random_id(), profile, digest("key", body.key))
        writes = sessions.profile_writes(profile, body.model_dump(exclude_none=True).get("tools"))
        writes += [Join(successors_group(first_id))] if session_id != first_id else []
        sessions.record_members(caller, session_id, profile)
        session, created = caller.sessions.create(
            session_id, Put(layout.LEDGER, ledger.stored()), *writes
        )
    if not created:
        _require_same(caller.repository(session).profile()[0], profile, body)
    turn_id = None
    if body.prompt:
        turn_id = posting.post(
            caller, session, NewTurn(prompt=body.prompt), idempotency_key
        ).turn_id
    return Created(session_id=session_id, turn_id=turn_id), created


def _require_same(stored: Profile, wanted: Profile, body: NewSession) -> None:
    if (stored.key, stored.user) != (wanted.key, wanted.user):  # an import can choose its id
        raise ProblemError(409, "key_conflict", "Another session has the id that this key gives.")
    if body.agent not in (None, stored.agent):
        detail = f"The session with that key is for the agent {stored.agent!r}."
        raise ProblemError(409, "key_conflict", detail)
