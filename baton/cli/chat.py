"""`baton chat`: a conversation in the terminal."""

import json
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from baton.cli.connection import connected
from baton.cli.terminal import complain, one_line, say
from baton.client import Client
from baton.errors import ApiError, BatonError
from baton.session import Session
from baton_client import Event, Pending, Status, Turn
from lambdas.turns.models import QUESTION_TOOL

Resume = Annotated[
    str | None, typer.Option("--resume", "-r", metavar="SESSION", help="Go on with a session.")
]
Continue = Annotated[bool, typer.Option("--continue", "-c", help="Go on with the latest session.")]


def chosen_session(client: Client, resume: str | None, latest: bool) -> Session | None:
    if resume and latest:
        raise typer.BadParameter("Give --resume or --continue, not both.")
    if not latest:
        return None if resume is None else client.session(resume)
    if newest := next(client.sessions(), None):
        return client.session(newest.session_id)
    raise BatonError("There is no session to continue yet.")


@connected
def chat(client: Client, resume: Resume = None, latest: Continue = False) -> None:
    """Talk to the agent. Ctrl-C cancels a turn; Ctrl-D leaves."""
    if sys.stdin.isatty():
        import readline  # noqa: F401  (gives input() editing and history)

    session = chosen_session(client, resume, latest) or client.create_session()
    unfinished = session.info().unfinished_turns
    say(f"Session {session.id}. Ctrl-C cancels a turn; Ctrl-D leaves.", "dim")
    with suppress(EOFError, KeyboardInterrupt):
        for turn_id in unfinished:
            follow(session, session.turn(turn_id))
        while True:
            if not (prompt := input("\nyou> ")).strip():
                continue
            try:
                follow(session, session.send(prompt))
            except ApiError as error:
                if error.status in (401, 403, 404):
                    raise
                complain(str(error))
    say(f"\nTo go on: baton chat --resume {session.id}", "dim")


def follow(session: Session, turn: Turn) -> Turn:
    """Show a turn until it is final, asking the person whenever it waits."""
    screen, seen, cancelling = _Screen(), turn.events_after, False
    while True:
        try:
            for event in session.stream(turn, after=seen):
                seen = event.id
                screen.show(event)
            turn = session.turn(turn.turn_id)
            screen.end_line()
            if turn.pending:
                _answer(session, turn, turn.pending)
            elif turn.status.final:
                break
        except KeyboardInterrupt:
            if cancelling:
                raise
            cancelling = True
            session.cancel(turn)
    if turn.error:
        say(f"Failed ({turn.error.code}): {turn.error.message}", "red")
    elif turn.status is Status.CANCELLED:
        say("Cancelled.", "yellow")
    elif turn.structured_output is not None:
        say(json.dumps(turn.structured_output, indent=2, ensure_ascii=False))
    return turn


class _Screen:
    def __init__(self) -> None:
        self._mid_line = False

    def show(self, event: Event) -> None:
        data = event.data
        indent = "    " if data.get("parent_tool_use_id") else "  "
        match event.type:
            case "text_delta":
                say(data["text"], end="")
                self._mid_line = True
            case "message" if not data["parent_tool_use_id"] and not self._mid_line:
                say(data["text"])
            case "message" | "resumed":
                self.end_line()
            case "tool_call":
                arguments = json.dumps(data["input"], ensure_ascii=False)
                self._note(f"{indent}→ {data['name']} {one_line(arguments, 100)}", "cyan")
            case "tool_result":
                self._note(
                    f"{indent}← {one_line(data['text'], 100)}", "red" if data["is_error"] else "dim"
                )
            case "compaction":
                self._note("  (earlier messages were summarised)", "dim")

    def end_line(self) -> None:
        if self._mid_line:
            say()
        self._mid_line = False

    def _note(self, text: str, style: str) -> None:
        self.end_line()
        say(text, style)


def _answer(session: Session, turn: Turn, pending: Pending) -> None:
    if pending.tool_name == QUESTION_TOOL:
        session.allow(turn, answers={q["question"]: _ask(q) for q in pending.input["questions"]})
        return
    # All of the input is shown: nobody should approve the part that did not fit.
    say(f"{pending.tool_name} needs your approval:", "bold yellow")
    say(json.dumps(pending.input, indent=2, ensure_ascii=False))
    if input("Allow? [y/N] ").strip().lower() in ("y", "yes"):
        session.allow(turn)
    else:
        session.deny(turn)


def _ask(question: dict[str, Any]) -> str:
    say(question["question"], "bold")
    labels = {str(number): option["label"] for number, option in enumerate(question["options"], 1)}
    for number, option in enumerate(question["options"], 1):
        say(f"  {number}. {option['label']}: {option.get('description', '')}")
    answer = input("A number, or your own answer: ").strip()
    picks = [each.strip() for each in answer.split(",")]
    return ", ".join(labels[pick] for pick in picks) if set(picks) <= labels.keys() else answer
