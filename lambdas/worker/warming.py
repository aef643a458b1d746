"""Starts a session's CLI before its next turn is posted, and keeps it."""

import asyncio
from contextlib import suppress
from functools import partial

import anyio

from lambdas.authoring import Agent, Context
from lambdas.turns.transcript import imported
from lambdas.turns.transcript.ahead import never_mirrored
from lambdas.turns.transcript.entries import Entry
from lambdas.worker.agent.credentials import NONE_READ
from lambdas.worker.agent.hosted import HostedAgent, entry_for
from lambdas.worker.agent.versions import version_for
from lambdas.worker.cli import executable
from lambdas.worker.cli.launch import Launch
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import IdleSession
from lambdas.worker.outcome import TurnError
from lambdas.worker.transcript import jobs, recovery
from lambdas.worker.transcript.store import subagents_of

_STARTING_SECONDS = 10


async def warm(session: IdleSession, scratch: Scratch) -> None:
    await asyncio.to_thread(executable.cli_path)
    with suppress(TurnError):  # the turn will say so
        if launch := await _launch_for(session, scratch):
            await _start(launch, session)


async def _launch_for(session: IdleSession, scratch: Scratch) -> Launch | None:
    """None where the CLI could not be kept. A factory runs only for a turn."""
    profile, seed = session.profile, session.ledger.workspace_id
    history = list(imported.trusted(session.history, session.session_id, seed))
    version = version_for(profile.agent, None, profile.version, session.history, seed)
    if not isinstance(entry_for(profile.agent, version), Agent) or _is_open(history):
        return None
    context = Context(
        tenant=session.tenant,
        user=profile.user,
        agent=profile.agent,
        metadata={},
        session_id=session.session_id,
        turn_id="",
        workspace=scratch.workspace,
        memory_dir=scratch.memory,
    )
    agent = await HostedAgent.make(context, version, session.client_tools, _STARTING_SECONDS)
    launch = Launch(
        agent=agent,
        version=version,
        session_id=session.session_id,
        scratch=scratch,
        history=history,
        subagents=partial(subagents_of, session),
        files=session,
        memory=agent.memory_for(profile.user) is not None,
        credentials=NONE_READ,
        may_keep=True,
    )
    return launch if launch.may_keep else None


async def _start(launch: Launch, session: IdleSession) -> None:
    agent, scratch = launch.agent, launch.scratch
    await launch.prepare()
    memory = agent.memory_for(session.profile.user)
    await session.restore_files(agent.agent.workspace.ignore, memory, lambda content: content)
    process = await launch.process(None)
    with suppress(Exception), anyio.move_on_after(_STARTING_SECONDS):  # the SDK raises bare ones
        await process.start(scratch)
        await process.connected()
        if not launch.withholds:  # which the turn has to warn of
            await process.freeze(scratch, has_servers=bool(agent.remote))
        if process.frozen:
            launch.keep(process)
            return
    scratch.end_processes()
    await process.end()


def _is_open(history: list[Entry]) -> bool:
    """The next turn will first close these calls. A CLI would run a deferred one as it starts."""
    lost = never_mirrored(history, "")
    return bool(lost or recovery.deferral_in(history) or jobs.open_jobs(history))
