"""The loop of `baton chat`: read a prompt, show its turn, and repeat."""

import sys
from contextlib import nullcontext, suppress

import typer

from baton.cli.chat import files, questions
from baton.cli.chat.rewinding import Rewinder
from baton.cli.chat.screen import Screen
from baton.cli.chat.steering import Steering
from baton.cli.connection import connected
from baton.cli.options import (
    AgentName,
    Continue,
    Key,
    Members,
    Metadata,
    Resume,
    User,
    Version,
    chosen_session,
)
from baton.cli.terminal import minute, one_line, piped_text, print_error, say
from baton_client import ApiError, Client, Session, Turn
from baton_client.models import SessionDetail

_KEYS = "Type during a turn to steer it. /rewind undoes a turn, Ctrl-C cancels one, Ctrl-D leaves."


@connected
def chat(
    client: Client,
    resume: Resume = None,
    latest: Continue = False,
    key: Key = None,
    agent: AgentName = None,
    user: User = None,
    members: Members = None,
    metadata: Metadata = None,
    version: Version = None,
) -> None:
    """Talk to an agent.

    Type during a turn to steer it. `/rewind N` undoes the last N turns, with their files. Ctrl-C
    cancels a turn; Ctrl-D leaves. `/get PATH` saves a file in the current directory.
    """
    if sys.stdin.isatty():
        import readline  # noqa: F401  (gives input() editing and history)

    session = chosen_session(client, resume, latest, agent, user, metadata, version, key, members)
    steering, rewinder = Steering(session), Rewinder(session)
    info = session.info()
    member = _member(client, info)
    say(f"Session {session.id}.\n{_KEYS}", "dim")
    with piped_text(), suppress(EOFError, KeyboardInterrupt, typer.Abort):
        for turn in map(session.turn, info.unfinished_turns):
            if member in (None, turn.posted_by):
                _converse(session, turn, steering, rewinder)
            else:
                whose = one_line(turn.posted_by or "an operator")
                say(f"A turn by {whose} is {turn.status}. A new one runs after it.", "yellow")
        while not steering.left:
            try:
                match (prompt := input("\nyou> ")).split():
                    case ["/rewind", *count]:
                        rewinder.rewind(" ".join(count) or "1")
                    case ["/get", *path]:
                        files.get(session, " ".join(path))
                    case [_, *_]:
                        _converse(session, session.send(prompt), steering, rewinder)
            except ApiError as error:
                is_anothers_turn = member and error.code == "wrong_user"
                if error.status in (401, 403, 404) and not is_anothers_turn:
                    raise
                print_error(str(error))
    say(f"\nTo go on: baton chat --resume {session.id}", "dim")


def _member(client: Client, session: SessionDetail) -> str | None:
    """The caller's name, if only some of the session's turns are theirs to decide and undo."""
    if session.members is None or (me := client.me()).operator:
        return None
    return me.user


def follow(session: Session, turn: Turn, steering: Steering | None = None) -> Turn:
    """Show a turn until it is final, asking the person whenever it waits."""
    screen, seen, cancelling = Screen(), turn.events_after, False
    while True:
        try:
            with steering.listening() if steering else nullcontext():
                for event in session.stream(turn, after=seen):
                    seen = event.id
                    screen.show(event)
            turn = session.turn(turn.turn_id)
            if turn.finished_at:
                screen.conclude(turn)
                files.offer(session, screen.files.values())
                return turn
            screen.end_line()
            if turn.pending and not questions.answer(session, turn, turn.pending):
                limit = minute(turn.pending.expires_at)
                say(f"Waiting, until {limit} UTC at most. Ctrl-C cancels the turn.", "dim")
                next(it for it in session.events(seen, follow=True) if it.turn_id == turn.turn_id)
        except KeyboardInterrupt:
            if cancelling:
                raise
            cancelling = True
            session.cancel(turn)


def _converse(session: Session, turn: Turn, steering: Steering, rewinder: Rewinder) -> None:
    rewinder.saw(turn)
    follow(session, turn, steering)
    while steering.sent:
        rewinder.saw(turn := session.turn(steering.sent.popleft().turn_id))
        if not turn.joined:
            say(f"\nyou> {turn.prompt}", "dim")
            follow(session, turn, steering)
