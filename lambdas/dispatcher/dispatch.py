"""What to do about one wake-up. Whenever work remains, it ends by arranging the next."""

import time
from collections.abc import Callable
from datetime import datetime

from lambdas.dispatcher.invoking import invoke
from lambdas.dispatcher.tenants import credentials_for
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import count, logger
from lambdas.turns.book import TurnBook
from lambdas.turns.models import Decision, Pending, Turn
from lambdas.turns.states import Status
from lambdas.turns.wakeups import Job, WakeUp
from store_adapter.keys import random_id

# Kept back from the worker, to record a crash and send the next wake-up.
RESERVE_SECONDS = 15
BUSY_SECONDS = 2

_UNANSWERED = Decision(allow=False, reason="Nobody answered the request in time.")


class Dispatcher:
    def __init__(self, wake_up: WakeUp) -> None:
        self._wake_up = wake_up
        self._limits = Limits.read()
        self._credentials = credentials_for(wake_up.tenant)
        self._session = store_for(wake_up.tenant, self._credentials).blocking.get(
            wake_up.session_id
        )
        # The queue gives a session to one dispatcher at a time, so a holder is a worker whose
        # dispatcher died, or someone's own handler. Neither is known to be dead.
        self._held = self._session.held
        self._book = TurnBook(self._session.records)

    def run(self, until: float) -> None:
        """Give the oldest unfinished turn one worker invocation."""
        _, turn = self._book.oldest_unfinished()
        if turn is None:
            return
        logger.set_correlation_id(turn.correlation_id)
        logger.append_keys(turn_id=turn.turn_id)
        if turn.pending:
            turn = self._book.change(turn.turn_id, _denied_if_overdue)
        if turn.pending or turn.status.final:
            self._follow_up()
        else:
            self._follow_up(BUSY_SECONDS if self._held else self._work_on(turn, until))

    def give_up(self) -> None:
        """A wake-up failed every delivery: fail the turn that is stuck, and move on."""
        count(Metric.DEAD_LETTERS)
        _, turn = self._book.oldest_unfinished()
        if turn and not self._held:
            reason = "The turn could not be dispatched. The dispatcher's log has the cause."
            self._record(turn, lambda it: it.failed("dispatch_failed", reason))
        self._follow_up()

    def _work_on(self, turn: Turn, until: float) -> float:
        """Returns the seconds to wait before the next invocation."""
        started = time.time()
        job = Job(
            tenant=self._wake_up.tenant,
            session_id=self._wake_up.session_id,
            turn_id=turn.turn_id,
            correlation_id=turn.correlation_id,
            lease_token=random_id(),
            deadline=min(started + self._limits.worker_timeout_seconds, until - RESERVE_SECONDS),
            credentials=self._credentials,
        )
        reply = invoke(job)
        logger.info("Worker invoked", busy=reply.busy, crashed=reply.fault is not None)
        if reply.fault is None:
            return BUSY_SECONDS if reply.busy else 0
        if reply.worker_is_dead:
            self._session.revoke(job.lease_token)
        fault, seconds = reply.fault, time.time() - started

        def crashed(it: Turn) -> Turn:
            it = it.but(active_seconds=it.active_seconds + seconds)
            return it.attempted(self._limits.max_attempts, "worker_crashed", fault)

        turn = self._record(turn, crashed)
        count(Metric.WORKER_CRASHES)
        return 0 if turn.status.final else min(2 ** (turn.failed_attempts - 1) - 1, 30)

    def _record(self, turn: Turn, decide: Callable[[Turn], Turn]) -> Turn:
        """Apply `decide`, unless the turn reached an outcome of its own in the meantime."""
        in_progress = (Status.QUEUED, Status.RUNNING)
        turn = self._book.change(
            turn.turn_id, lambda t: decide(t) if t.status in in_progress else t
        )
        if turn.error:
            count(Metric.TURNS_FAILED)
            logger.error("Turn failed", code=turn.error.code)
        return turn

    def _follow_up(self, delay: float = 0) -> None:
        _, turn = self._book.oldest_unfinished()
        if turn:
            self._wake_up.send_at(_expiry(turn.pending) if turn.pending else time.time() + delay)


def _expiry(pending: Pending) -> float:
    return datetime.fromisoformat(pending.expires_at).timestamp()


def _denied_if_overdue(turn: Turn) -> Turn:
    if turn.pending and _expiry(turn.pending) <= time.time():
        return turn.decided(turn.pending.tool_use_id, _UNANSWERED)
    return turn
