"""Finding a session by its creator's own name for it, or making it."""

from lambdas.service import posting, sessions
from lambdas.service.access.caller import Caller, digest
from lambdas.service.budget import require_budget
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Created, NewSession, NewTurn
from lambdas.tenants import key_claims
from lambdas.turns import layout
from lambdas.turns.models import Profile
from store_adapter import Join, Put, SessionHandle, random_id


def find_or_create(
    caller: Caller, body: NewSession, idempotency_key: str | None
) -> tuple[Created, bool]:
    """Also returns whether the session is new. Either way, the prompt is posted to it."""
    profile = sessions.new_profile(caller, body)
    group = f"key/{digest(profile.user, body.key)}"
    found = caller.newest_in(group)
    session, created = (found, False) if found else _create(caller, body, profile, group)
    if not created and body.agent:
        _require_agent(caller.repository(session).ledger().agent, body.agent)
    turn_id = None
    if body.prompt:
        turn_id = posting.post(
            caller, session, NewTurn(prompt=body.prompt), idempotency_key
        ).turn_id
    return Created(session_id=session.session_id, turn_id=turn_id), created


def _create(
    caller: Caller, body: NewSession, profile: Profile, group: str
) -> tuple[SessionHandle, bool]:
    """An id that followed from the key would pass to another session after a purge."""
    if body.prompt:  # so that a refusal leaves no empty session
        require_budget(caller.tenant, is_repeat=lambda: False)
    with key_claims.new_id(caller.tenant, group) as claimed:
        if found := caller.newest_in(group):  # its maker has given up their claim since
            return found, False
        session_id = caller.unless_deleted(claimed)
        ledger = layout.new_ledger(random_id(), profile, digest("key", body.key))
        writes = sessions.profile_writes(profile, body.model_dump(exclude_none=True).get("tools"))
        sessions.record_members(caller, session_id, profile)
        return caller.sessions.create(
            session_id, Put(layout.LEDGER, ledger.stored()), *writes, Join(group)
        )


def _require_agent(stored: str, wanted: str) -> None:
    if stored != wanted:
        detail = f"The session with that key is for the agent {stored!r}."
        raise ProblemError(409, "key_conflict", detail)
