"""One invocation: take the lease, see how far the turn got, go on from there, record the rest."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any, cast

from anyio.to_thread import run_sync

from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import PROJECT, Limits
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import count, logger
from lambdas.turns.book import Happening, TurnBook
from lambdas.turns.entries import Entry
from lambdas.turns.files import WorkspaceFullError
from lambdas.turns.models import Failure, Ledger, Turn
from lambdas.turns.states import Status
from lambdas.turns.wakeups import Job
from lambdas.worker import recovery
from lambdas.worker.agent import Agent, MissingSecretError
from lambdas.worker.conversation import Conversation
from lambdas.worker.hooks import ToolHooks
from lambdas.worker.narration import Narrator
from lambdas.worker.outcome import Allowance, Outcome, Stop, settle
from lambdas.worker.recovery import Progress
from lambdas.worker.scratch import Scratch, scratch_for
from lambdas.worker.workspace import Workspace
from store_adapter import Session

STORE_RETRY_SECONDS = 30

CARRY_ON = (
    "The host restarted in the middle of your work; the user did not interrupt you. A tool call"
    " that shows as interrupted or rejected just above was cut off, so check what it did before"
    " you make it again. Continue with the user's last request."
)

_FAILURES: dict[type[Exception], str] = {
    WorkspaceFullError: "workspace_too_large",
    PermissionError: "workspace_unreadable",
    MissingSecretError: "secret_unreadable",
}
_METRICS = {
    Status.COMPLETED: Metric.TURNS_COMPLETED,
    Status.FAILED: Metric.TURNS_FAILED,
    Status.RUNNING: Metric.HAND_OVERS,
}


async def work(job: Job, agent: Agent) -> None:
    store = store_for(job.tenant, job.credentials, retry_seconds=STORE_RETRY_SECONDS)
    lease = timedelta(seconds=job.deadline - time.time())
    async with store.open_session(
        job.session_id, lease, token=job.lease_token, create=False
    ) as session:
        book = TurnBook(session.records)
        ledger, turn = await run_sync(book.oldest_unfinished)
        if turn and turn.turn_id == job.turn_id and turn.status is not Status.WAITING:
            with scratch_for(ledger.workspace_id) as scratch:
                turn = await run_sync(book.change, turn.turn_id, _begun)
                if turn.status is Status.RUNNING:
                    await Invocation(job, agent, session, book, ledger, turn, scratch).run()


def _begun(turn: Turn) -> Turn:
    if turn.status is Status.QUEUED:
        turn = turn.to(Status.RUNNING)
    return turn.but(invocations=turn.invocations + 1) if turn.status is Status.RUNNING else turn


class Invocation:
    def __init__(
        self,
        job: Job,
        agent: Agent,
        session: Session,
        book: TurnBook,
        ledger: Ledger,
        turn: Turn,
        scratch: Scratch,
    ) -> None:
        self._agent = agent
        self._session = session
        self._book = book
        self._turn = turn
        self._scratch = scratch
        self._limits = Limits.read()
        self._allowance = Allowance.of(self._limits, ledger, turn)
        self._started = time.time()
        # The last of the time is for saving. Before that, a tool boundary is a chance to hand over.
        available = job.deadline - self._started
        self._stop_at = job.deadline - min(30, max(available / 5, 3))
        self._hand_over_at = self._stop_at - min(180, available / 4)

    async def run(self) -> None:
        turn, history = self._turn, self._session.history
        structured = self._agent.definition.output_format is not None
        progress = recovery.progress_of(history, turn.turn_id, structured=structured)
        if progress.answer is not None:  # an earlier worker died between the answer and the mark
            answer = {"result": progress.answer, "structured_output": progress.structured_output}
            await self._record(lambda it: it.to(Status.COMPLETED, **answer))
            return
        ends_here = turn.cancel_requested or self._allowance.exhausted
        if ends_here or not progress.prompt_stored:
            await self._append(recovery.denial(history, self._session.session_id))
        if turn.cancel_requested:
            outcome = Outcome(stop=Stop.CANCELLED)
        elif self._allowance.exhausted:
            outcome = Outcome(failure=self._allowance.exhausted)
        else:
            await self._append(recovery.cost_reset(history))
            outcome = await self._converse(progress)
        count(Metric.COST_USD, (outcome.result and outcome.result.total_cost_usd) or 0)
        gated = self._agent.needs_approval
        await self._record(lambda it: settle(it, outcome, self._allowance, self._limits, gated))

    async def _converse(self, progress: Progress) -> Outcome:
        narrator = Narrator(self._book, self._turn.turn_id)
        if progress.prompt_stored:
            narrator.tell(Happening("resumed", {}))
        workspace = Workspace(self._session.records, self._scratch, self._limits.max_workspace_mib)
        stop_at = min(self._stop_at, self._started + self._allowance.seconds)
        conversation = Conversation(
            narrator,
            stop_at=stop_at,
            model_timeout=self._limits.model_timeout_seconds,
            cancelled=self._cancel_requested,
            kill=self._scratch.end_processes,
        )
        hooks = ToolHooks(
            self._session,
            self._book,
            self._turn,
            workspace,
            needs_approval=self._agent.needs_approval,
            resumed_call=progress.deferred_call,
            hand_over=lambda: time.time() > self._hand_over_at,
            abort=conversation.abort,
        )
        matchers = hooks.matchers(timeout=self._limits.worker_timeout_seconds)
        outcome = Outcome()
        try:
            options = await run_sync(
                self._agent.options, self._scratch, matchers, self._allowance.usd
            )
            await run_sync(workspace.restore)
            opening = await self._opening(progress)
            outcome = await conversation.run(self._session.options(options), opening)
            if hooks.calls_started:
                self._scratch.end_processes()
                await run_sync(workspace.checkpoint)
        except tuple(_FAILURES) as error:
            outcome = replace(
                outcome, failure=Failure(code=_FAILURES[type(error)], message=str(error))
            )
        await narrator.flush()
        if outcome.stop is Stop.OUT_OF_TIME and stop_at < self._stop_at:
            return replace(outcome, failure=self._allowance.out_of_time)
        return outcome

    async def _opening(self, progress: Progress) -> dict[str, Any] | None:
        if progress.deferred_call:
            return None
        if progress.prompt_stored:
            note = {"role": "user", "content": CARRY_ON}
            return {"type": "user", "isSynthetic": True, "message": note}
        prompt = await run_sync(self._book.prompt, self._turn.turn_id)
        return {
            "type": "user",
            "uuid": recovery.prompt_uuid(self._turn.turn_id),
            "message": {"role": "user", "content": prompt},
        }

    def _cancel_requested(self) -> bool:
        records = self._session.records
        records.fence.verify(records.backend)
        turn = self._book.turn(self._turn.turn_id)
        return turn is None or turn.cancel_requested

    async def _append(self, entries: list[Entry]) -> None:
        key: Any = {"project_key": PROJECT, "session_id": self._session.session_id}
        await self._session.store.append(key, cast(Any, entries))

    async def _record(self, decide: Callable[[Turn], Turn]) -> None:
        """Done means saved: the turn changes only after the whole transcript is stored."""
        await self._session.flush()
        seconds = time.time() - self._started

        def timed(turn: Turn) -> Turn:
            return decide(turn.but(active_seconds=round(turn.active_seconds + seconds, 3)))

        turn = await run_sync(self._book.change, self._turn.turn_id, timed)
        code = turn.error.code if turn.error else None
        logger.info("Invocation ended", status=turn.status, code=code, seconds=round(seconds, 3))
        if metric := _METRICS.get(turn.status):
            count(metric)
