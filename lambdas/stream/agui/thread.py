"""Maps a thread to its session, and a run to one of that session's turns.

A front end sends its whole conversation with every run, and does not say what changed. So a record
is stored for each user message, and a run is compared with those records to detect an edit. A tab
that is behind lacks messages just as an edit does, so a run undoes only what it has surely seen.
"""

import json
import uuid
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError

from lambdas.service import posting, sessions, turns
from lambdas.service.access.caller import Caller, digest
from lambdas.service.access.permissions import Permission
from lambdas.service.budget import require_budget
from lambdas.service.history import deleting
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import NewSession, NewTurn
from lambdas.stream.agui.content import blocks_of, invalid, is_same
from lambdas.stream.agui.exchanges import Exchange, Exchanges, MessageRecord
from lambdas.stream.agui.profile import configure
from lambdas.stream.agui.run import RunRequest, answer_of
from lambdas.turns import changes
from lambdas.turns.models import Turn
from lambdas.turns.queue import RefusedError
from lambdas.turns.redactor import REDACTED
from store_adapter import SessionHandle, encode

_THREADS = uuid.UUID("5d0f7c1e-6b0a-4f43-9a52-3c8e1b7d24a6")
# How many turns a run is compared with. The newest one nearly always matches.
_MAX_COMPARED = 200


class _Match(NamedTuple):
    """The result of comparing a run's messages with the session's turns."""

    shared: Exchange | None = None
    """The newest exchange that the run has, and that is not rewound."""
    later: tuple[Exchange, ...] = ()
    """The exchanges after it. The newest is first."""

    @property
    def live(self) -> list[Exchange]:
        """Those of `later` that are not rewound."""
        return [it for it in self.later if not it.turn.rewound]

    @property
    def newest_from_run(self) -> Exchange | None:
        return next((it for it in (*self.later, self.shared) if it and it.from_run), None)


def regenerates(run: RunRequest, record: MessageRecord, *, superseded: bool) -> bool:
    """Whether the run asks for a new answer. A retry and a regeneration carry the same message.

    It is a regeneration only if the front end received the whole answer and then removed it.
    Otherwise the run joins the existing turn, which is safe because nothing runs twice.
    """
    repeat = encode(run.run_id) in (record.run_id, record.ended_run_id)
    answered = superseded or record.ended_run_id is not None
    return answered and run.lacks_answer and not (repeat or run.resume)


class Thread:
    """
    Attributes:
        rewound: The ids of the turns that `resolve` rewound.
        is_behind: `resolve` found that the front end shows another history than the session's.
    """

    def __init__(self, caller: Caller, agent: str, user: str | None, thread_id: str) -> None:
        user = sessions.profile_for(caller, agent, user, None).user
        self._first_id = str(
            uuid.uuid5(_THREADS, json.dumps([caller.tenant, user, agent, thread_id]))
        )
        self.session_id, self._session = caller.latest(self._first_id)
        self.rewound: list[str] = []
        self.is_behind = False
        self._caller = caller
        self._owner = NewSession(agent=agent, user=user)
        # The id is predictable, so another user could have imported a session with that id.
        if self._session and not self._is_own:
            raise ProblemError(403, "wrong_user", "The thread's session is another user's.")
        if self._session is None and (named := self._named(thread_id)):
            self._session, self.session_id = named, thread_id
        self._is_new = self._session is None

    @property
    def exists(self) -> bool:
        return self._session is not None

    @property
    def _is_own(self) -> bool:
        return self._caller.repository(self.session).user == self._owner.user

    @property
    def session(self) -> SessionHandle:
        """It is created on first use, so a run that is refused leaves no empty session."""
        if self._session is None:
            sessions.create(self._caller, self.session_id, self._owner, follows=self._first_id)
            self._session = self._caller.session(self.session_id)
        return self._session

    @property
    def exchanges(self) -> Exchanges:
        return Exchanges(self.session.records)

    def resolve(self, run: RunRequest) -> Exchange:
        """Start, answer or join the run's turn."""
        if self.exists:
            self._caller.require(Permission.DIRECT, self.session)
            if repeated := self.exchanges.of_run(run):
                return self._join(run, repeated)
        match = self._match({run.message.id, *run.earlier_ids})
        shared = match.shared
        if shared and encode(run.message.id) in shared.message_ids:
            superseded = any(it.from_run for it in match.later)
            edited = not (run.continues or run.resume) and self._edits(run, shared)
            if edited or regenerates(run, shared.record, superseded=superseded):
                return self._redo(run, shared, match, edited=edited)
            self.exchanges.add_run(shared, run)
            return self._join(run, shared)

        _require_new_message(run, shared)
        self.is_behind = run.message.id.startswith("inherited-")  # it is added, and replaces none
        if seen := _last_seen(run, match.live):
            return self._start(run, match, match.live[-1].turn, seen.turn)
        return self._start(run, match)

    def _redo(self, run: RunRequest, first: Exchange, match: _Match, *, edited: bool) -> Exchange:
        """Edit or regenerate `first`, if the front end has seen all that this would undo."""
        seen = _last_seen(run, match.live)
        is_plain = not (match.live or _waits_for_job(first.turn) or self._is_outdated(run, first))
        if seen or is_plain or not edited or run.last_seen:
            before = self._match(run.earlier_ids - {run.message.id})
            return self._start(run, before, first.turn, (seen or first).turn, again=not edited)
        self.is_behind = True
        return self._start(run, match, under_its_id=False)

    def _is_outdated(self, run: RunRequest, exchange: Exchange) -> bool:
        """Whether the run has the message as it was before another tab edited it."""
        earlier = islice(self.exchanges.newest_first(), _MAX_COMPARED)
        own = (it.record for it in earlier if it.record.message_id == exchange.record.message_id)
        return exchange.record.digest != run.digest and any(it.digest == run.digest for it in own)

    def save(self, exchange: Exchange, record: MessageRecord) -> None:
        """What a reader has seen says nothing about the owner's front end, so it is not saved."""
        if record != exchange.record and self._is_own:
            self.exchanges.save(record)

    def dispose(self) -> None:
        """Purge the session. If this request made it, nobody's history goes with it."""
        if self._is_new:
            self.session.delete()
        else:
            deleting.purge(self._caller, self.session)

    def _named(self, thread_id: str) -> SessionHandle | None:
        """The session whose id is `thread_id`, if the thread's user may open it."""
        if (session := self._caller.find(thread_id)) is None:
            return None
        ledger = self._caller.repository(session).ledger()
        # A backend forwards a browser's threadId, which must not reach another user's session.
        if self._caller.operator and ledger.user != self._owner.user:
            return None
        if (agent := ledger.agent) != self._owner.agent:
            raise invalid(f"threadId: That session's agent is {agent!r}. Use that agent's URL.")
        return session

    def _match(self, message_ids: set[str]) -> _Match:
        sent, later = set(map(encode, message_ids)), list[Exchange]()
        for exchange in islice(self.exchanges.newest_first() if self.exists else (), _MAX_COMPARED):
            if sent & exchange.message_ids and not exchange.turn.rewound:
                return _Match(exchange, tuple(later))
            later.append(exchange)
        return _Match(later=tuple(later))

    def _edits(self, run: RunRequest, exchange: Exchange) -> bool:
        if exchange.record.digest == run.digest:
            return False
        # A message that came from the history may come back in another form.
        stored = self._caller.repository(self.session).prompt(exchange.turn.turn_id)
        return not is_same(stored, blocks_of(run.message.content))

    def _join(self, run: RunRequest, exchange: Exchange) -> Exchange:
        turn, pending = exchange.turn, exchange.turn.pending
        if turn.rewound:
            detail = "This run's turn was rewound after the run was first sent. Reload the thread."
            raise ProblemError(409, "run_superseded", detail)
        for entry in run.resume:
            # A front end cannot go on until it has cancelled an interrupt that ended without it.
            if entry.status == "resolved" or (
                pending and pending.tool_use_id == entry.interrupt_id
            ):
                turns.decide(self._caller, self.session, turn.turn_id, answer_of(entry))
        self._deliver(run, turn)
        if not turn.status.at_rest:
            self._caller.wake(self.session_id)  # the first run may have died before it could
        return exchange

    def _deliver(self, run: RunRequest, turn: Turn) -> None:
        """Pass on the result of the client tool that the turn waits on, if the run has it."""
        call = turn.pending
        if call and call.kind == "client_tool" and (result := run.result(call.tool_use_id)):
            turns.deliver(self._caller, self.session, turn.turn_id, result)

    def _start(
        self,
        run: RunRequest,
        match: _Match,
        replaces: Turn | None = None,
        last_seen: Turn | None = None,
        *,
        under_its_id: bool = True,
        again: bool = False,
    ) -> Exchange:
        """Post the run's message: after the session's turns, or in place of `replaces`."""
        caller, shared, newest = self._caller, match.shared, match.newest_from_run
        sent = set(map(encode, run.earlier_ids))
        # What another tab rewound stays out of the prompt. An edit may return to an old branch.
        gone = [] if replaces else [it for it in match.later if sent & it.message_ids]
        self.is_behind |= bool(gone or match.live) and not replaces
        if known := {
            each
            for it in (shared, *gone)
            if it and sent & it.message_ids
            for each in it.message_ids
        }:
            missing = run.messages_after(known)
        else:  # a session that the front end opened by its id already has its history
            missing = [] if run.thread_id == self.session_id else run.earlier
        stored = (
            caller.repository(self.session).prompt(replaces.turn_id) if again and replaces else ""
        )
        # The page may still show what has been redacted since.
        prompt = stored if REDACTED in str(stored) else run.prompt(missing)
        body, tools = NewTurn.model_validate({"prompt": prompt}), run.tools()
        if replaces and last_seen:
            body.replaces, body.last_turn = replaces.turn_id, last_seen.turn_id
            body.when_busy = "interrupt"
            changes.require_seen((it.turn.turn_id for it in match.live), body.last_turn)
        if replaces or not self.exists:  # so that a refusal changes nothing
            require_budget(caller.tenant, is_repeat=lambda: False)
        configure(self.session, run, tools, had_runs=newest is not None)

        stopped = shared.turn if shared and _is_stopped(run, shared) else None
        if shared:
            # A result that is late or too large must not keep the user from writing again.
            with suppress(ProblemError, RefusedError, ValidationError):
                self._deliver(run, shared.turn)
        if stopped and not replaces and not match.live:  # an interrupt makes room in a full queue
            unfinished = caller.repository(self.session).ledger().unfinished
            if unfinished == [stopped.turn_id]:
                body.when_busy, body.last_turn, stopped = "interrupt", stopped.turn_id, None
        # With the newest turn in the key, one message can be sent again after a rewind.
        key = "agui-" + digest(run.message.id, run.digest, newest and newest.turn.turn_id)
        turn = posting.post(caller, self.session, body, key)
        if stopped:
            turns.cancel(caller, self.session, stopped.turn_id)
        if replaces:
            undone = (it.turn.turn_id for it in reversed(match.live))
            self.rewound = [it for it in undone if it >= replaces.turn_id]
        return self.exchanges.add(turn, run, under_its_id=under_its_id)


def _require_new_message(run: RunRequest, shared: Exchange | None) -> None:
    resolves = any(entry.status == "resolved" for entry in run.resume)
    if run.continues or (resolves and shared is None):
        detail = "The last user message has no turn to continue. Send a new message."
        raise ProblemError(409, "not_pending", detail)
    pending = shared.turn.pending if shared else None
    if resolves and pending and pending.tool_use_id in run.answered:
        raise invalid("resume: A new message cancels the waiting turn. Send the answer alone.")


def _last_seen(run: RunRequest, exchanges: list[Exchange]) -> Exchange | None:
    """The one that the front end says it last showed. If the run lacks it, the user removed it."""
    named = run.last_seen and encode(run.last_seen)
    return next((it for it in exchanges if named and named in it.message_ids), None)


def _is_stopped(run: RunRequest, exchange: Exchange) -> bool:
    """The protocol has no cancel, so a new message means that the user stopped the last turn."""
    turn, pending = exchange.turn, exchange.turn.pending
    if turn.status.final or turn.joined or _waits_for_job(turn):
        return False
    # A front end that dismisses a request which was answered elsewhere has not seen what followed.
    dismissed = {it.interrupt_id for it in run.resume if it.status == "cancelled"}
    if dismissed and not (pending and pending.tool_use_id in dismissed):
        return False
    return not (exchange.record.detached and pending is None)


def _waits_for_job(turn: Turn) -> bool:
    return turn.pending is not None and turn.pending.kind == "job"
