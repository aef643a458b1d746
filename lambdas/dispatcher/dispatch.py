"""What to do about one wake-up. If work remains, the last step sends the next wake-up."""

import time
from functools import partial

from lambdas.dispatcher.invoking import Result, invoke
from lambdas.dispatcher.tenants import credentials_for
from lambdas.dispatcher.tracing import trace_so_far
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import count, logger
from lambdas.tenants import daily_totals
from lambdas.tenants.fair_share import Ticket, keeps_place
from lambdas.tenants.fair_share_store import FairShare
from lambdas.tenants.repository import repository_for
from lambdas.turns import changes, jobs, old_formats
from lambdas.turns.layout import WAITING
from lambdas.turns.models import Failure, Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.repository import Rule
from lambdas.turns.states import Status
from lambdas.turns.wakeups import WakeUp, WorkRequest
from store_adapter import Join, random_id

# Kept back from the worker, to record a crash and send the next wake-up.
RESERVE_SECONDS = 15
BUSY_SECONDS, LONGEST_BUSY_SECONDS = 2, 30
# How long a turn waits for a worker: through a throttle or an outage, and through a refusal,
# which passes only if it was a new permission on its way.
OUTAGE_SECONDS = 3600
REFUSAL_SECONDS = 60


class Dispatcher:
    def __init__(self, tenant: str, session_id: str) -> None:
        self._wake_up = WakeUp(tenant=tenant, session_id=session_id)
        self._limits = Limits.read()
        self._share = FairShare(tenant)
        self._credentials = credentials_for(tenant)
        self._store = store_for(tenant, self._credentials)
        self._session = self._store.blocking.get(session_id)
        self._repository = repository_for(tenant, session_id, self._session.records)

    def run(self, until: float, *, first: str | None = None, offered_place: bool = False) -> None:
        """Give the oldest unfinished turn one worker invocation, if it is due one."""
        turn = self._first(first)
        if turn is None:
            self._share.leave(self._session.session_id, was_offered=offered_place)
            return
        # A check comes before the timeout, so that a late wake-up does not lose a job's result.
        checking = jobs.check_is_due(turn, time.time())
        if turn.pending and not checking:
            turn = self._repository.apply(changes.expire, turn.turn_id)
        # The queue gives a session to one dispatcher at a time, so a holder is a worker that its
        # dispatcher lost touch with, or someone's own handler. Neither is known to be dead.
        if self._session.held or (turn.working_since and self._session.holder()):
            held_for = time.time() - (turn.working_since or time.time())
            delay = min(max(held_for / 10, BUSY_SECONDS), LONGEST_BUSY_SECONDS)
            self._wake_next(offered_place, delay)
            return
        if turn.working_since:
            self._crashed_unseen(turn)
        elif checking or (not turn.pending and changes.due(turn, 0) <= time.time()):
            if not self._share.take(Ticket.of(self._session.session_id, turn)):
                count(Metric.TURNS_HELD_BACK, int(turn.delay_reason != changes.HELD_BACK))
                self._repository.apply(changes.hold_back, turn.turn_id)
                return
            (self._check_job if checking else self._work_on)(turn, until)
        self._wake_next(offered_place)

    def renew_timer(self, not_before: float) -> None:
        """SQS delays a message for 15 minutes at most. Send it again if its turn still needs it."""
        turn = self._first()
        # A check that outlived its dispatcher may have moved the next one, and set no timer.
        if turn and (turn.job or changes.due(turn, 0) == not_before):
            self._session.records.commit()  # moves the expiry, so a waiting session never expires
            self._wake_up.send_at(changes.due(turn, 0))
        elif turn and not turn.pending:  # whoever ended the wait may have died before its wake-up
            self._wake_up.send()

    def handle_dead_letter(self, retry_of: str | None) -> None:
        """A wake-up failed every delivery. It may be old, so that says nothing of today's turn.

        A new wake-up notes the session's state. Only if that one fails too, and the state is the
        same, is the turn stuck: it fails, so that the next can run.
        """
        count(Metric.DEAD_LETTERS)
        turn = self._first()
        if retry_of != (state := _state(turn)):
            self._wake_up.but(retry_of=state).send()
        elif turn:
            if not self._session.held and turn.delay_reason != changes.HELD_BACK:
                message = "The turn could not be dispatched. The dispatcher's log has the cause."
                failure = Failure(code="dispatch_failed", message=message)
                self._apply(partial(changes.abandon, failure=failure), turn)
            self._wake_up.send_at(changes.due(turn, 0) if turn.pending else 0)

    def _first(self, hint: str | None = None) -> Turn | None:
        ledger, turn = self._repository.oldest_unfinished(hint)
        if turn:
            logger.set_correlation_id(turn.correlation_id)
            logger.append_keys(turn_id=turn.turn_id, agent=ledger.agent)
            if since := old_formats.unlisted_since(turn):
                self._session.records.commit(Join(WAITING, at=since))
        return turn

    def _work_on(self, turn: Turn, until: float) -> None:
        started = time.time()
        result, cause = self._invoke_worker(turn, until)
        if result is Result.DIED:
            self._crashed(turn, turn.invocations + 1, cause, time.time() - started)
        elif result is not Result.DONE:
            # If the worker did start, the turn says so, and this changes nothing.
            most = REFUSAL_SECONDS if result is Result.REFUSED else OUTAGE_SECONDS
            patience = min(most, self._limits.max_turn_seconds)
            self._apply(partial(changes.stall, reason=cause, patience=patience), turn)
            return
        trace_so_far(self._wake_up, self._repository, turn.turn_id)

    def _check_job(self, turn: Turn, until: float) -> None:
        """The next check is scheduled first, so one that fails has nothing to record."""
        if not self._repository.apply(jobs.schedule_check, turn.turn_id).job:
            return
        count(Metric.JOB_CHECKS)
        result, _ = self._invoke_worker(turn, until, check=True)
        if result in (Result.RETRY_LATER, Result.UNKNOWN):
            self._repository.apply(jobs.schedule_check, turn.turn_id, within=LONGEST_BUSY_SECONDS)

    def _invoke_worker(self, turn: Turn, until: float, check: bool = False) -> tuple[Result, str]:
        timeout = self._limits.worker_timeout_seconds
        request = WorkRequest(
            tenant=self._wake_up.tenant,
            session_id=self._session.session_id,
            turn_id=turn.turn_id,
            correlation_id=turn.correlation_id,
            lease_token=random_id(),
            deadline=min(time.time() + timeout, until - RESERVE_SECONDS),
            credentials=self._credentials,
            check=check,
        )
        result, cause = invoke(request)
        logger.info("Worker invoked", fate=result.name, check=check)
        if result is Result.DIED:
            count(Metric.WORKER_CRASHES)
            self._session.revoke(request.lease_token)
        return result, cause

    def _crashed_unseen(self, seen: Turn) -> None:
        """The lease has ended. Unless the worker finished just now, it died with nobody waiting."""
        turn = self._repository.turn(seen.turn_id)
        if turn and turn.working_since and turn.working_since == seen.working_since:
            count(Metric.WORKER_CRASHES)
            seconds = min(time.time() - turn.working_since, self._limits.worker_timeout_seconds)
            cause = "The worker's lease ended before it recorded an outcome."
            self._crashed(turn, turn.invocations, cause, seconds)

    def _crashed(self, turn: Turn, invocation: int, cause: str, seconds: float) -> None:
        crash = partial(changes.crash, reason=cause, invocation=invocation, seconds=seconds)
        self._apply(partial(crash, limit=self._limits.max_attempts), turn)

    def _apply(self, change: Rule, turn: Turn) -> None:
        """If the change ends the turn, its cost includes what a dead worker showed the budget."""

        def with_cost(queue: TurnQueue, current: Turn) -> TurnQueue:
            after = change(queue, current)
            if current.status is not Status.RUNNING or not after.turns[turn.turn_id].status.final:
                return after
            usd = daily_totals.unrecorded(self._store, self._session.session_id, turn.turn_id)
            return change(queue, current.but(cost_usd=round(current.cost_usd + float(usd), 9)))

        if error := self._repository.apply(with_cost, turn.turn_id).error:
            count(Metric.TURNS_FAILED)
            logger.error("Turn failed", code=error.code)

    def _wake_next(self, offered_place: bool, delay: float = 0) -> None:
        _, turn = self._repository.oldest_unfinished()
        if not keeps_place(turn):
            self._share.leave(self._session.session_id, was_offered=offered_place)
        if turn:
            soonest = time.time() + delay if delay else 0
            self._wake_up.send_at(max(changes.due(turn, 0), soonest))


def _state(turn: Turn | None) -> str:
    """Changes whenever a dispatcher gets anywhere with the session."""
    if turn is None:
        return "idle"
    progress = turn.invocations, turn.failed_attempts, changes.due(turn, 0), turn.delay_reason
    return f"{turn.turn_id} {turn.status} {progress}"
