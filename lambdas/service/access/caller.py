"""The caller, and the only way from a route to a session."""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property, partial

from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import logger
from lambdas.service.access import permissions
from lambdas.service.access.permissions import Permission, Permissions, Role, SessionRules
from lambdas.service.problems import ForbiddenInSessionError, ProblemError
from lambdas.service.schemas import UUID
from lambdas.tenants import directory
from lambdas.tenants.repository import repository_for
from lambdas.turns.layout import PROFILE
from lambdas.turns.models import Profile, Turn
from lambdas.turns.reader import TurnReader
from lambdas.turns.repository import TurnRepository
from lambdas.turns.wakeups import WakeUp
from store_adapter import BlockingStore, SessionHandle, SessionNotFoundError

_SESSIONS = uuid.UUID("0c6e2b0a-93d4-4b7c-8f55-2a6f4f1d7c30")
# A reader's open stream or long poll goes on for this long after the share is taken back.
_RECHECK_SECONDS = 1
_FOR_MEMBERS = "Only the session's members may do that. Fork it to go on."
_FOR_OPERATORS = "In a session with members, only an operator may do that."


@dataclass(frozen=True)
class Caller:
    """Who made one request.

    Attributes:
        user: The token's subject, or the name in `X-User-Id`.
        principal: Whom AWS or the token's issuer vouches for.
        withheld: The sessions that exist, and that the caller was told do not.
    """

    tenant: str
    correlation_id: str
    role: Role
    user: str | None = None
    rules: SessionRules = SessionRules.TENANT
    traceparent: str | None = None
    principal: str | None = None
    withheld: list[str] = field(default_factory=list, init=False)
    _checked: dict[str, tuple[Profile, float]] = field(default_factory=dict, init=False)

    @property
    def operator(self) -> bool:
        return self.role >= Role.OPERATOR

    @property
    def confined(self) -> bool:
        """Whether other users' sessions are hidden from the caller."""
        return not permissions.on_every_session(self.role, self.rules)

    @property
    def scope(self) -> str | None:
        """The user who owns the request's idempotency key and uploads, if the tenant does not."""
        return self.user if self.rules is SessionRules.PRIVATE else None

    @cached_property
    def sessions(self) -> BlockingStore:
        """All of the tenant's sessions, unchecked. `find` and `session` check."""
        return store_for(self.tenant, retry_seconds=5).blocking

    def find(self, session_id: str) -> SessionHandle | None:
        """None if there is no such session, or the caller may not read it."""
        if not re.fullmatch(UUID, session_id):
            return None
        logger.append_keys(session_id=session_id)
        found = self.sessions.find(session_id)
        return self._if_it_may(Permission.READ, found)

    def find_deleted(self, session_id: str) -> SessionHandle | None:
        """A deleted session that is still kept. It is hidden from those who could only read it."""
        found = self.sessions.deleted.find(session_id) if re.fullmatch(UUID, session_id) else None
        return self._if_it_may(Permission.MANAGE, found)

    def _if_it_may(
        self, permission: Permission, found: SessionHandle | None
    ) -> SessionHandle | None:
        if found and not self.may(permission, found):
            self.withheld.append(found.session_id)
            return None
        return found

    def session(self, session_id: str) -> SessionHandle:
        if found := self.find(session_id):
            return found
        raise _not_found(session_id)

    def repository(self, session: SessionHandle) -> TurnRepository:
        wake = partial(self.wake, session.session_id)
        return repository_for(self.tenant, session.session_id, session.records, wake)

    def wake(self, session_id: str, first: str | None = None) -> None:
        WakeUp(tenant=self.tenant, session_id=session_id, first=first).send()
        directory.note_activity(self.tenant)

    def tenants(self, *, every: bool, since: date = date.min) -> list[str]:
        """The tenants that a report covers: the caller's, or for staff `every` one."""
        if not every:
            return [self.tenant]
        self.require(Permission.STAFF)
        return directory.tenants(since)

    def new_session_id(self, idempotency_key: object) -> str:
        """The same key gives the same id, which is all it takes to create a session once."""
        if idempotency_key is None:
            return str(uuid.uuid4())
        owner = [self.tenant, self.scope] if self.scope else [self.tenant]
        return self.unless_deleted(
            str(uuid.uuid5(_SESSIONS, json.dumps([*owner, idempotency_key])))
        )

    def unless_deleted(self, session_id: str) -> str:
        """A deleted session keeps its id while it can be restored. Another then follows from it."""
        while self.sessions.deleted.find(session_id) and not self.sessions.find(session_id):
            session_id = str(uuid.uuid5(_SESSIONS, session_id))
        return session_id

    def latest(self, first_id: str) -> tuple[str, SessionHandle | None]:
        """The newest session that has this id or took its place, or else the id for a new one.

        The group finds it even after the deleted ones that it followed have been purged.
        """
        if found := self.newest_in(successors_group(first_id)) or self.find(first_id):
            return found.session_id, found
        session_id = self.unless_deleted(first_id)
        return session_id, None if session_id == first_id else self.find(session_id)

    def newest_in(self, group: str) -> SessionHandle | None:
        found = [*filter(None, map(self.find, self.sessions.ids(group)))]
        if len(found) > 1:
            found.sort(key=lambda it: self.repository(it).ledger().created_at)
        return found[-1] if found else None

    def named(self, user: str | None) -> str | None:
        """The user that a request is for, given the one that it names."""
        if self.role < Role.STAFF and user not in (None, self.user):
            raise ProblemError(403, "wrong_user", "A user can act only in their own name.")
        if self.confined and self.user is None:
            detail = "Sessions are private here, so the token needs a `sub` claim."
            raise ProblemError(403, "user_required", detail)
        return user or self.user

    def actor(self, named: str | None) -> str | None:
        """Whom to record for an action. Only staff can name someone else."""
        return (named if self.role is Role.STAFF else None) or self.user

    def fork_profile(self, parent: Profile) -> Profile:
        """A fork is its maker's if sessions are private, or if they cannot direct the parent."""
        granted = self.granted(parent)
        own = self.rules is SessionRules.PRIVATE or Permission.DIRECT not in granted
        user = (self.named(None) if own else None) or parent.user
        if Permission.MANAGE not in granted:
            return Profile(agent=parent.agent, user=user)
        members: list[str] | None = None if user or parent.members is None else []
        return parent.but(user=user, shared_with=[], members=members, key=None, thread_id=None)

    def authorize(
        self,
        permission: Permission,
        session_id: str | None,
        turn_id: str | None = None,
        *,
        or_deleted: bool = False,
    ) -> SessionHandle | None:
        """Check a route's permission, and give the session that its path names."""
        session = None
        if session_id is not None:
            session = self.find(session_id) or (
                self.find_deleted(session_id) if or_deleted else None
            )
            if session is None:
                raise _not_found(session_id)
        self.require(permission, session)
        if session and turn_id and self.hidden_turns(session)(turn_id):
            raise ProblemError(404, "turn_not_found", f"The session has no turn {turn_id[:64]!r}.")
        return session

    def only_reads(self, session: SessionHandle) -> bool:
        """A reader gets the conversation and the files as they stand, and nothing else."""
        return not self.may(Permission.DECIDE, session)

    def hidden_turns(self, session: SessionHandle) -> Callable[[str], bool]:
        """Tells the turns that the session's user has taken back from its readers."""
        if not self.only_reads(session):
            return lambda _turn_id: False
        reader = TurnReader(session.records)
        return cache(lambda it: bool(it and (turn := reader.turn(it)) and turn.rewound))

    def require(self, permission: Permission, session: SessionHandle | None = None) -> None:
        if permission not in permissions.ON_A_SESSION:
            permissions.check_role(permission, self.role)
        elif session is None:
            raise TypeError(f"{permission} needs a session.")
        elif not self.may(Permission.READ, session):
            raise _not_found(session.session_id)
        elif not self.may(permission, session):
            if not self.has_members(session):
                code, detail = "wrong_user", "The session is another user's. Fork it to go on."
            elif permission is Permission.POST:
                code, detail = "wrong_user", _FOR_MEMBERS
            else:
                code, detail = "operator_required", _FOR_OPERATORS
            raise ForbiddenInSessionError(session.session_id, code, detail)

    def require_own(self, session: SessionHandle, turns: Iterable[Turn]) -> None:
        """In a session with members, a turn is its poster's to decide, answer, cancel and undo."""
        if self._is_one_of_several(session):
            for turn in turns:
                if turn.posted_by is None or turn.posted_by != self.user:
                    detail = f"Only the poster of turn {turn.turn_id}, or an operator, may do that."
                    raise ForbiddenInSessionError(session.session_id, "wrong_user", detail)

    def turn_key(self, session: SessionHandle, key: str | None) -> str | None:
        """A turn's idempotency key as it is stored. Each member has keys of their own."""
        return digest(self.user, key) if key and self._is_one_of_several(session) else key

    def _is_one_of_several(self, session: SessionHandle) -> bool:
        return not self.operator and self.has_members(session)

    def has_members(self, session: SessionHandle) -> bool:
        return self._profile(session).members is not None

    def may(self, permission: Permission, session: SessionHandle) -> bool:
        if permission in permissions.on_every_session(self.role, self.rules):
            return True
        return permission in self.granted(self._profile(session))

    def _profile(self, session: SessionHandle) -> Profile:
        profile, at = self._checked.get(session.records.generation, (None, 0))
        # A session's user never changes, and its readers and members can.
        is_own = profile and profile.user is not None and profile.user == self.user
        if profile is None or (not is_own and time.monotonic() > at + _RECHECK_SECONDS):
            if (record := session.records.get(PROFILE)) is None and not self.confined:
                session.records.verify()  # it has no user, unless it was purged just now
            profile = Profile(**record.value) if record else Profile()
            self._checked[session.records.generation] = profile, time.monotonic()
        return profile

    def granted(self, profile: Profile) -> Permissions:
        return permissions.on_session(self.role, self.rules, self.user, profile)


def successors_group(first_id: str) -> str:
    return f"successors/{first_id}"


def digest(*request: object) -> str:
    """Distinguishes a repeated request from a different one with the same idempotency key."""
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def _not_found(session_id: str) -> SessionNotFoundError:
    return SessionNotFoundError(f"There is no session {session_id[:64]!r}.")
