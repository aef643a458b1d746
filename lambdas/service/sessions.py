"""Creating, updating and describing sessions."""

import secrets
import time
from typing import Any

from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Agents
from lambdas.runtime.telemetry import count
from lambdas.runtime.times import timestamp
from lambdas.service import audit, members
from lambdas.service.access.caller import Caller, digest, successors_group
from lambdas.service.access.permissions import Permission
from lambdas.service.budget import require_budget
from lambdas.service.history.labels import label_entries
from lambdas.service.problems import ProblemError, key_reused
from lambdas.service.schemas import Created, Labels, NewSession, SessionDetail, SessionView
from lambdas.tenants import sharing
from lambdas.turns import changes, layout
from lambdas.turns.layout import PROFILE, TOOLS
from lambdas.turns.models import EVERYONE, Posting, Profile, Prompt
from lambdas.turns.queue import TurnQueue
from store_adapter import Change, Join, Put, SessionHandle, SessionInfo, random_id


def create(
    caller: Caller, session_id: str, body: NewSession, *, follows: str | None = None
) -> Created:
    """Create a session with its first turn, or find the one that this very request created."""
    given = body.model_dump(exclude_none=True)
    prompt: Prompt | None = given.pop("prompt", None)
    profile = new_profile(caller, body)
    origin = digest("create", prompt, *([given] if given else []))
    ledger = layout.new_ledger(random_id(), profile, origin)
    empty = queue = TurnQueue(ledger, {}, time.time())
    also = profile_writes(profile, given.get("tools"))
    if follows and follows != session_id:  # see `Caller.latest`
        also.append(Join(successors_group(follows)))
    if prompt:
        require_budget(caller.tenant, is_repeat=lambda: caller.sessions.find(session_id))
        posting = Posting(
            prompt, caller.correlation_id, posted_by=caller.user, traceparent=caller.traceparent
        )
        queue = changes.accept(empty, secrets.token_hex(6), posting, limit=1)
        also += layout.posting_writes(queue, posting)
    _, live, writes = layout.writes(empty, queue, {})
    record_members(caller, session_id, profile)
    session, created = caller.sessions.create(session_id, live, *writes, *also)
    turn_id = next(iter(queue.turns), None)
    if not created:
        repository = caller.repository(session)
        stored = repository.ledger()
        if stored.origin != origin or stored.user not in (None, profile.user):
            raise key_reused()
        turn_id = turn_id and next(repository.turns(None, page_size=1)).turn_id
    if prompt:
        count(Metric.TURNS_ACCEPTED, int(created))
        caller.wake(session_id)
    return Created(session_id=session_id, turn_id=turn_id)


def new_profile(caller: Caller, body: NewSession) -> Profile:
    profile = profile_for(caller, body.agent, body.user, body.metadata).but(key=body.key)
    if body.members is not None:  # it is not an operator's own, as their others are
        profile = profile.but(user=body.user, members=body.members)
        members.require_valid(caller, profile)
    if body.version is not None:
        caller.require(Permission.OPERATOR)
        profile = profile.but(version=_known_version(profile.agent, body.version))
    return profile


def record_members(caller: Caller, session_id: str, new: Profile) -> None:
    if new.members and not caller.sessions.find(session_id):
        audit.record(caller, "share", "members", session_id=session_id, people=new.members)


def profile_for(
    caller: Caller, agent: str | None, user: str | None, metadata: dict[str, Any] | None
) -> Profile:
    names = Agents.read().names
    if agent is not None and agent not in names:
        detail = f"There is no agent {agent[:64]!r}. This deployment has: {', '.join(names)}."
        raise ProblemError(422, "unknown_agent", detail)
    return Profile(agent=agent or names[0], user=caller.named(user), metadata=metadata or {})


def profile_writes(profile: Profile, tools: list[dict[str, Any]] | None) -> list[Change]:
    writes: list[Change] = [Put(PROFILE, profile.stored())] if profile != Profile() else []
    writes += [Put(TOOLS, tools)] if tools else []
    writes += map(Join, map(sharing.reader_group, profile.readers))
    return [*writes, Join(layout.user_group(profile.user))] if profile.user else writes


def update(caller: Caller, session: SessionHandle, body: Labels) -> None:
    given = {name: it for name, it in body.model_dump().items() if name in body.model_fields_set}
    fields = {
        name: given.pop(name) for name in given.keys() & {"metadata", "shared_with", "members"}
    }
    tools = [Put(TOOLS, given.pop("tools") or [])] if "tools" in given else []
    if fields or tools:
        caller.require(Permission.DIRECT, session)
        _update_profile(caller, session, fields, tools)
    if given:
        session.append(label_entries(session.session_id, given))


def _update_profile(
    caller: Caller, session: SessionHandle, fields: dict[str, Any], also: list[Put]
) -> None:
    def change(before: Profile) -> Profile:
        empty: dict[str, object] = {
            "metadata": {},
            "shared_with": [],
            "members": before.members and [],
        }
        after = before.but(
            **{name: empty[name] if it is None else it for name, it in fields.items()}
        )
        if fields.keys() - {"metadata"}:
            members.require_valid(caller, after)
        if after.shared_with != before.shared_with:
            readers.write("readers", session_id=session.session_id, people=after.shared_with)
        if after.members is not None and after.members != before.members:
            posters.write("members", session_id=session.session_id, people=after.members)
            members.prepare(caller, session)
        return after

    with audit.Entry(caller, "share") as readers, audit.Entry(caller, "share") as posters:
        before, after = sharing.update_profile(session.records, change, *also)
    if before.members != after.members:
        members.stop_removed(caller, session, before, after)


def detail(caller: Caller, session: SessionHandle) -> SessionDetail:
    repository = caller.repository(session)
    ledger, (profile, tools) = repository.ledger(), repository.profile()
    shown = view(caller, session.info(), profile)
    return SessionDetail(
        **dict(shown),
        tools=[] if shown.read_only else tools,
        remembered=[] if shown.read_only else ledger.remembered,
        turns=ledger.turns,
        unfinished_turns=ledger.unfinished,
        last_event_id=ledger.events,
        cost_usd=ledger.cost_usd,
    )


def view(caller: Caller, info: SessionInfo, profile: Profile) -> SessionView:
    def short(name: str) -> str | None:
        return str(info.summary.get(name) or "")[:500] or None

    if read_only := Permission.DECIDE not in caller.granted(profile):
        own_share = [it for it in profile.shared_with if it in (caller.user, EVERYONE)]
        profile = Profile(agent=profile.agent, user=profile.user, shared_with=own_share)
    return SessionView(
        session_id=info.session_id,
        title=short("custom_title") or short("ai_title"),
        tag=short("tag"),
        first_prompt=short("first_prompt"),
        updated_at=timestamp(max(info.mtime, info.active_at) / 1000),
        expires_at=timestamp(info.expires_at / 1000) if info.expires_at else None,
        agent=profile.agent,
        version=profile.version,
        user=profile.user,
        metadata=profile.metadata,
        thread_id=profile.thread_id,
        forked_from=profile.forked_from,
        shared_with=profile.shared_with,
        members=profile.members,
        key=profile.key,
        read_only=read_only,
    )


def _known_version(agent: str, version: str) -> str:
    known = Agents.read().versions_of(agent)
    if known is not None and version not in known:
        detail = f"version: The agent has no such version. It has: {', '.join(known) or 'none'}."
        raise ProblemError(422, "unknown_version", detail)
    return version
