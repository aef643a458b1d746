"""When a turn ends or waits, Baton's notification brings that to its thread."""

from slack_sdk.errors import SlackApiError

from baton_client import ApiError, Session, Status, Turn

from .buttons import ask
from .services import Json, baton, cause
from .thread import MAX_FILE_MIB, Thread

MAX_FILES = 10
OUTAGES = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited")


def on_notification(detail: Json) -> None:
    """They come at least once and in any order, so this posts what the turn is now."""
    thread = Thread.of(detail["key"])
    with baton() as operator:
        session = operator.session(detail["session_id"])
        try:
            turn = session.turn(detail["turn_id"])
        except ApiError as error:
            if error.code == "session_not_found":  # it has been deleted since
                return
            raise
        if turn.pending and turn.pending.kind in ("approval", "question"):
            ask(thread, session, turn, turn.pending)
        elif turn.status.final and not turn.rewound:
            thread.say(turn.turn_id, ending(turn), to=turn.posted_by)
            copy_out(thread, session, turn)


def ending(turn: Turn) -> str:
    if turn.status is Status.CANCELLED:
        return "That was cancelled."
    return f"I could not finish. {turn.error.message}" if turn.error else turn.result or "Done."


def copy_out(thread: Thread, session: Session, turn: Turn) -> None:
    changes = (it for it in session.changes(turn) if it.change != "deleted")
    if not (files := [it for it in changes if it.path.startswith("out/")]):
        return
    for file in files[:MAX_FILES]:
        step, name = f"{turn.turn_id}/{file.path}", file.path.removeprefix("out/")
        if not 0 < file.size <= MAX_FILE_MIB * 2**20:
            why = f"larger than {MAX_FILE_MIB} MiB" if file.size else "empty"
            thread.say(step, f"I could not attach {name}: it is {why}.")
            continue
        try:  # the next person's turn may have replaced it already, so name this turn's version
            thread.attach(step, name, session.get_file(file.path, sha256=file.sha256))
        except (ApiError, SlackApiError) as error:
            if is_outage(error):
                raise
            thread.say(step, f"I could not attach {name}: {cause(error)}.")
    if len(files) > MAX_FILES:
        thread.say(
            f"{turn.turn_id}/more", f"Those are the first {MAX_FILES} of {len(files)} files."
        )


def is_outage(error: ApiError | SlackApiError) -> bool:
    if isinstance(error, ApiError):
        return error.status == 429 or error.status >= 500
    return error.response.status_code != 200 or error.response["error"] in OUTAGES
