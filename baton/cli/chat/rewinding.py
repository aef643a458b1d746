"""`/rewind`, which undoes no turn that came from elsewhere until the person has seen it."""

from itertools import islice, takewhile

from baton.cli.sessions.changes import confirm_rewind, newest_turn
from baton.cli.terminal import one_line, print_error, say
from baton_client import ApiError, Session, Turn


class Rewinder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._last_turn = newest_turn(session)

    def saw(self, turn: Turn) -> None:
        """A gap in the numbers is a turn that this chat did not send."""
        if _number(turn.turn_id) == _number(self._last_turn) + 1:
            self._last_turn = turn.turn_id

    def rewind(self, count: str) -> None:
        if not (count.isdecimal() and len(count) < 6 and int(count)):
            print_error("Give /rewind a number of turns, or nothing for the last one.")
            return
        session = self._session
        turns = session.turns(order="desc")
        ran = (it for it in turns if it.started_at and not (it.rewound or it.joined))
        if len(undone := list(islice(ran, int(count)))) < int(count):
            print_error(f"The session has {len(undone)} turns to undo.")
            return
        if not confirm_rewind(session, undone[-1]):
            return
        try:
            session.rewind(undone[-1], last_turn=self._last_turn)
        except ApiError as error:
            if error.code != "session_changed":
                raise
            self._catch_up()
            return
        say(f"Rewound the conversation and the files to before: {_prompt(undone[-1])}", "yellow")
        fork = f"baton sessions fork {session.id} --after-turn {undone[0].turn_id}"
        say(f"To get a copy of what was undone: {fork}", "dim")

    def _catch_up(self) -> None:
        say("Nothing was rewound, because a turn came from elsewhere. The newest are:", "yellow")
        turns = self._session.turns(order="desc")
        for turn in reversed([*takewhile(lambda it: it.turn_id > self._last_turn, turns)]):
            self._last_turn = turn.turn_id
            if not turn.rewound:
                say(f"  {_prompt(turn)}")


def _number(turn_id: str) -> int:
    return int(turn_id.partition("-")[0] or 0)


def _prompt(turn: Turn) -> str:
    return one_line(turn.prompt or turn.turn_id, 100)
