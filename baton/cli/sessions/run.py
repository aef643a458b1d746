"""`baton run`: one turn, for scripts."""

import sys
from typing import Annotated

import typer

from baton.cli.connection import AsJson, connected
from baton.cli.options import (
    AgentName,
    Continue,
    Key,
    LastTurn,
    Members,
    Metadata,
    Resume,
    User,
    Version,
    chosen_session,
)
from baton.cli.sessions.approvals import described
from baton.cli.terminal import piped_text, plain, print_error, print_json
from baton_client import ApiError, BatonError, Client, Status
from baton_client.models import WhenBusy

_EXIT = {Status.COMPLETED: 0, Status.FAILED: 1, Status.WAITING: 3, Status.CANCELLED: 4}
_EXIT_TIMEOUT = 6


@connected
def run_turn(
    client: Client,
    prompt: Annotated[str, typer.Argument(help="The prompt, or - to read it from standard input.")],
    resume: Resume = None,
    latest: Continue = False,
    key: Key = None,
    agent: AgentName = None,
    user: User = None,
    members: Members = None,
    metadata: Metadata = None,
    version: Version = None,
    when_busy: Annotated[
        WhenBusy | None, typer.Option(help="What to do if the session has an unfinished turn.")
    ] = None,
    replaces: Annotated[
        str | None,
        typer.Option(metavar="TURN", help="Run in its place. Later turns need --last-turn."),
    ] = None,
    last_turn: LastTurn = None,
    as_json: AsJson = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Stop waiting after so many seconds.")
    ] = None,
) -> None:
    """Run one turn, with any jobs that it waits for, and print its answer.

    Exits with 0 completed, 1 failed, 2 bad usage, 3 waiting for approval, 4 cancelled,
    5 request refused or not made, 6 still going at the timeout.
    """
    if prompt == "-":
        with piped_text():
            prompt = sys.stdin.read()
    if not prompt.strip():
        raise typer.BadParameter("The prompt is empty.")
    if replaces is not None and not (resume or latest or key):
        raise typer.BadParameter("--replaces needs --key, --resume or --continue.")
    session = chosen_session(client, resume, latest, agent, user, metadata, version, key, members)
    seen = replaces if last_turn is None else last_turn
    try:
        turn = session.send(prompt, when_busy=when_busy, replaces=replaces, last_turn=seen)
    except ApiError as error:
        if error.code != "session_changed":
            raise
        raise BatonError(f"{error} To undo that turn too, give it as --last-turn.") from error
    try:
        turn = session.wait(turn, timeout=timeout, through_jobs=True)
    except TimeoutError:
        turn = session.turn(turn.turn_id)
    except KeyboardInterrupt:
        turn = session.wait(session.cancel(turn))
    for warning in turn.warnings:
        print_error(f"Warning ({warning.code}): {warning.message}")
    if as_json:
        print_json({"session_id": session.id, **dict(turn)})
    elif turn.status is Status.COMPLETED:
        print(plain((session.turn(turn.joined) if turn.joined else turn).result or ""))
    elif turn.error:
        print_error(f"The turn failed ({turn.error.code}): {turn.error.message}")
    else:
        if turn.pending and turn.pending.kind == "approval":
            print_error(f"This needs approval: {described(turn.pending)}")
        print_error(f"The turn is {turn.status}. To go on: baton chat --resume {session.id}")
    in_job = turn.pending and turn.pending.kind == "job"
    raise typer.Exit(_EXIT_TIMEOUT if in_job else _EXIT.get(turn.status, _EXIT_TIMEOUT))
