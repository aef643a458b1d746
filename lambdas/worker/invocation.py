"""One invocation: take the lease, see how far the turn got, go on from there, record the rest."""

import asyncio
import random
import time
from copy import deepcopy
from datetime import timedelta

from anyio.to_thread import run_sync

from lambdas.authoring import Context
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import count, logger
from lambdas.tenants.books import book_for
from lambdas.tenants.secrets import reader
from lambdas.turns import changes
from lambdas.turns.book import TurnBook
from lambdas.turns.line import Line
from lambdas.turns.models import ClientTool, Ledger, Profile, Turn
from lambdas.turns.states import Status
from lambdas.turns.wakeups import Job
from lambdas.worker import recovery
from lambdas.worker.agent import Hosted, default_agent
from lambdas.worker.brake import Brake
from lambdas.worker.chronicle import Chronicle
from lambdas.worker.conversation import Conversation
from lambdas.worker.keeping import Keeper
from lambdas.worker.memory import Memory
from lambdas.worker.outcome import Allowance, Outcome, Stop, TurnError, given_up, settle
from lambdas.worker.running import Run
from lambdas.worker.scratch import Scratch, scratch_for
from lambdas.worker.tab import Tab
from lambdas.worker.timetable import Timetable
from lambdas.worker.workspace import Workspace
from store_adapter import LeaseLostError, Session, SessionNotFoundError

STORE_RETRY_SECONDS = 30

_METRICS = {
    Status.COMPLETED: Metric.TURNS_COMPLETED,
    Status.FAILED: Metric.TURNS_FAILED,
    Status.RUNNING: Metric.HAND_OVERS,
}


async def work(job: Job) -> None:
    store = store_for(job.tenant, job.credentials, retry_seconds=STORE_RETRY_SECONDS)
    lease = timedelta(seconds=job.deadline - time.time())
    async with store.open_session(
        job.session_id, lease, token=job.lease_token, create=False
    ) as session:
        book = book_for(job.tenant, job.session_id, session.records)
        (ledger, turn), (profile, client_tools) = await asyncio.gather(
            run_sync(book.oldest_unfinished, job.turn_id), run_sync(book.profile)
        )
        if turn and turn.turn_id == job.turn_id and turn.status is not Status.WAITING:
            with scratch_for(ledger.workspace_id) as scratch:
                context = _context(job, profile, scratch)
                invocation = Invocation(job, session, book, ledger, turn, scratch)
                await invocation.run(context, client_tools)


def _context(job: Job, profile: Profile, scratch: Scratch) -> Context:
    return Context(
        tenant=job.tenant,
        user=profile.user,
        agent=profile.agent or default_agent(),
        metadata=deepcopy(profile.metadata),
        session_id=job.session_id,
        turn_id=job.turn_id,
        workspace=scratch.workspace,
        memory_dir=scratch.memory,
        read_secret=reader(job.tenant, job.credentials),
    )


class Invocation:
    def __init__(
        self,
        job: Job,
        session: Session,
        book: TurnBook,
        ledger: Ledger,
        turn: Turn,
        scratch: Scratch,
    ) -> None:
        self._job = job
        self._session = session
        self._book = book
        self._ledger = ledger
        self._turn = turn
        self._scratch = scratch
        self._limits = limits = Limits.read()
        self._timetable = Timetable.until(job.deadline, time.time())
        self._workspace = Workspace(session.records, scratch, limits.max_workspace_mib)
        self._tab = Tab(job, ledger)
        self._brake = Brake(scratch.end_processes)
        self._time_left = Allowance.of(limits, ledger, turn, turn.cost_usd).seconds
        self._stop_at = min(self._timetable.stop_at, self._timetable.started + self._time_left)
        self._conversation = Conversation(
            self._brake, stop_at=self._stop_at, model_timeout=limits.model_timeout_seconds
        )
        self._begun = asyncio.create_task(run_sync(self._begin))

    async def run(self, context: Context, client_tools: list[ClientTool]) -> None:
        try:
            chronicle = await Chronicle.recalled(
                self._session, self._book, self._ledger, self._turn, context, self._brake
            )
            await self._carry_out(chronicle, context, client_tools)
        finally:
            await asyncio.gather(self._begun, return_exceptions=True)

    async def _carry_out(
        self, chronicle: Chronicle, context: Context, client_tools: list[ClientTool]
    ) -> None:
        narrating = self._brake.guarding(self._narrate(chronicle))
        try:
            try:
                outcome = await self._outcome(chronicle, context, client_tools)
            except TurnError as error:
                outcome = Outcome(failure=error.failure)
            if (await self._begun).status is Status.RUNNING:
                await self._record(chronicle, outcome)
        except (LeaseLostError, SessionNotFoundError):
            # Deleting a session refunds nothing.
            await self._conversation.closed()
            spent, records = chronicle.meter.total, self._session.records
            await run_sync(self._tab.abandon, records, self._turn, spent.usd, spent.usage)
            raise
        finally:
            narrating.cancel()
            await self._conversation.closed()

    def _begin(self) -> Turn:
        turn_id, first = self._turn.turn_id, self._turn.status is Status.QUEUED
        snapshot = self._workspace.snapshot(turn_id, self._limits.max_snapshots) if first else []
        length = len(self._session.history)
        return self._book.apply_with(snapshot, changes.start, turn_id, history_length=length)

    async def _narrate(self, chronicle: Chronicle) -> None:
        await asyncio.shield(self._begun)
        await chronicle.narrator.run()

    async def _outcome(
        self, chronicle: Chronicle, context: Context, client_tools: list[ClientTool]
    ) -> Outcome:
        turn, own = self._turn, chronicle.transcript.own
        # Neither of these runs the definition's code, which may be what crashes.
        if turn.cancel_requested:
            return Outcome(stop=Stop.CANCELLED)
        if turn.doomed:
            return Outcome(failure=turn.doomed)
        agent = await Hosted.make(context, client_tools, self._timetable.stop_at - time.time())
        # An earlier worker may have died between the answer and the mark.
        if answer := recovery.answer_in(own, structured=agent.structured):
            return Outcome(answer=answer)
        spent, own_cap = chronicle.meter.total.usd, agent.agent.options.max_budget_usd
        allowance = Allowance.of(self._limits, self._ledger, turn, spent, own_cap)
        if allowance.exhausted:
            return Outcome(failure=allowance.exhausted)
        if own or chronicle.story.streaming:
            chronicle.narrator.tell(chronicle.story.resume())
        memory = Memory(self._job, context, agent.agent.memory, self._session.records)
        outcome = await Run(
            agent=agent,
            session=self._session,
            book=self._book,
            ledger=self._ledger,
            turn=turn,
            begun=self._begun,
            chronicle=chronicle,
            keeper=Keeper(self._workspace, memory, chronicle.warn),
            tab=self._tab,
            scratch=self._scratch,
            brake=self._brake,
            conversation=self._conversation,
            allowance=allowance,
            timetable=self._timetable,
            limits=self._limits,
        ).outcome()
        if outcome.stop is Stop.OUT_OF_TIME and self._stop_at < self._timetable.stop_at:
            return Outcome(failure=allowance.out_of_time)
        return given_up(outcome, turn, self._limits, time.time())

    async def _record(self, chronicle: Chronicle, outcome: Outcome) -> None:
        """Done means saved: the turn changes only after the whole transcript is stored."""
        await chronicle.conclude(outcome)
        await self._session.flush()
        events = await chronicle.narrator.rest()
        if self._brake.error:
            raise self._brake.error
        seconds = time.time() - self._timetable.started
        facts = {**chronicle.facts, "jitter": random.uniform(1, 1.25)}

        def recorded(line: Line, turn: Turn) -> Line:
            if turn.working_since is None:  # this has landed already, and its reply was lost
                return line
            active = round(turn.active_seconds + seconds, 3)
            told = line.tell(turn.turn_id, *events)
            return settle(told, turn, outcome, active_seconds=active, **facts)

        turn = await run_sync(self._book.apply, recorded, self._turn.turn_id)
        code = turn.error.code if turn.error else None
        logger.info("Invocation ended", status=turn.status, code=code, seconds=round(seconds, 3))
        count(Metric.COST_USD, turn.cost_usd - self._turn.cost_usd)
        if metric := _METRICS.get(turn.status):
            count(metric)
