"""Asks the person for an approval, an answer or a tool's result when a turn waits."""

from typing import Any

from baton.cli.sessions.approvals import show_call
from baton.cli.terminal import print_error, say
from baton_client import ApiError, Pending, Session, Turn

_QUESTION_TOOL = "AskUserQuestion"


def answer(session: Session, turn: Turn, pending: Pending) -> bool:
    """Returns False if somebody else must answer."""
    if pending.kind == "job":
        say(f"{pending.tool_name} has started a job. The turn goes on when it ends.", "yellow")
        return False
    try:
        if pending.kind == "client_tool":
            return _client_tool(session, turn, pending)
        if pending.tool_name == _QUESTION_TOOL:
            questions = pending.input["questions"]
            session.allow(turn, answers={each["question"]: _ask(each) for each in questions})
        else:
            _approval(session, turn, pending)
    except ApiError as error:
        if error.code == "operator_required" and pending.approvers != "operator":
            say("Among members, only an operator can allow a tool for the session.", "yellow")
            return True
        if error.code == "operator_required":
            say("Only an operator can decide this call.", "yellow")
            return False
        if error.status not in (409, 413, 422):  # these leave the turn to be looked at again
            raise
        print_error(str(error))
    return True


def _approval(session: Session, turn: Turn, pending: Pending) -> None:
    whose = "an operator's" if pending.approvers == "operator" else "your"
    show_call(f"{pending.tool_name} needs {whose} approval:", pending)
    say("`always` allows this tool for the session. Other words deny it, as the reason.", "dim")
    typed = input("Allow? [y/N] ").strip()
    if typed.lower() in ("y", "yes", "always"):
        session.allow(turn, remember=typed.lower() == "always")
    else:
        session.deny(turn, None if typed.lower() in ("", "n", "no") else typed)


def _client_tool(session: Session, turn: Turn, pending: Pending) -> bool:
    heading = f"{pending.tool_name} is a client tool, which this session's application runs:"
    show_call(heading, pending)
    if typed := input("Its result, or Enter to leave it to the application: ").strip():
        session.send_result(turn, typed)
    return bool(typed)


def _ask(question: dict[str, Any]) -> str:
    say(question["question"], "bold")
    labels = {str(number): option["label"] for number, option in enumerate(question["options"], 1)}
    for number, option in enumerate(question["options"], 1):
        say(f"  {number}. {option['label']}: {option.get('description', '')}")
    answer = input("A number, or your own answer: ").strip()
    picks = [each.strip() for each in answer.split(",")]
    return ", ".join(labels[pick] for pick in picks) if set(picks) <= labels.keys() else answer
