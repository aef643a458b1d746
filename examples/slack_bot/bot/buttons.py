"""Approvals and questions. A press is passed on as its presser's, and Baton says if they may."""

import json

from baton_client import ApiError, Pending, Session, Turn

from .services import Json, baton, cause, logger, slack
from .thread import Thread, escaped

STALE = "That is no longer waiting for an answer."
REFUSALS = {
    "wrong_user": "That is not yours to answer. Only the person who asked me can.",
    "not_pending": STALE,
    "already_decided": STALE,
    "session_not_found": STALE,
}


def ask(thread: Thread, session: Session, turn: Turn, call: Pending) -> None:
    """What the model wrote goes first, so there are no buttons unless all of it was shown.

    It has a message of its own because ours is edited later, and Slack parses an edit anew.
    """
    step = f"{turn.turn_id}/{call.tool_use_id}"
    value = f"{session.id} {turn.turn_id} {call.tool_use_id}"
    if call.kind == "question":
        questions = list(enumerate(call.input["questions"], 1))
        thread.say(f"{step}/input", "\n\n".join(worded(*it) for it in questions))
        text, fields = "Please answer here.", [field(number) for number, _ in questions]
        buttons = [button("allow", "Answer", value), button("deny", "Skip", value)]
    else:
        shown = {"tool": call.tool_name, "input": call.input}
        shown |= {"also runs": call.setup} if call.setup else {}
        thread.quote(f"{step}/input", "call.json", visible(shown))
        text, fields = f"May I run `{call.tool_name}` with that input?", []
        buttons = [button("allow", "Allow", value), button("deny", "Deny", value)]
    heading = f"<@{turn.posted_by}> {escaped(text)}" if turn.posted_by else escaped(text)
    blocks = [
        {"type": "section", "text": {"type": "mrkdwn", "text": heading, "verbatim": True}},
        *fields,
        {"type": "actions", "elements": buttons},
    ]
    thread.say(f"{step}/buttons", text, to=turn.posted_by, blocks=blocks)


def on_press(body: Json, action: Json) -> None:
    thread = Thread(body["channel"]["id"], body["message"]["thread_ts"])
    user = body["user"]["id"]
    try:
        outcome = decide(user, action, body.get("state", {}).get("values", {}))
    except ApiError as error:
        thread.whisper(user, REFUSALS.get(error.code, str(error)))
    except Exception as error:
        logger.error("A press failed: %s", cause(error))
        thread.whisper(user, "Something went wrong. Please press again.")
    else:
        text = f"{outcome} by <@{user}>."
        slack().chat_update(
            channel=thread.channel, ts=body["message"]["ts"], text=text, blocks=[], parse="none"
        )


def decide(user: str, action: Json, fields: Json) -> str:
    session_id, turn_id, tool_use_id = action["value"].split()
    with baton(user) as member:
        session = member.session(session_id)
        turn = session.turn(turn_id)
        # `allow` answers the call that is pending now, which may be newer than the button.
        if (call := turn.pending) is None or call.tool_use_id != tool_use_id:
            raise ApiError(409, "not_pending", STALE)
        if action["action_id"] == "deny":
            session.deny(turn)
            return "Declined"
        if call.kind == "approval":
            session.allow(turn)
            return "Allowed"
        answers = {
            it["question"]: fields.get(str(number), {}).get("answer", {}).get("value") or "(none)"
            for number, it in enumerate(call.input["questions"], 1)
        }
        session.allow(turn, answers=answers)
        return "Answered"


def visible(value: Json) -> str:
    """JSON in which no character is invisible, or turns the text around."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return "".join(it if it.isprintable() or it == "\n" else json.dumps(it)[1:-1] for it in text)


def worded(number: int, question: Json) -> str:
    options = (f"• {it['label']}: {it['description']}" for it in question["options"])
    return "\n".join([f"{number}. {question['question']}", *options])


def field(number: int) -> Json:
    label = {"type": "plain_text", "text": f"Answer {number}"}
    element = {"type": "plain_text_input", "action_id": "answer"}
    return {"type": "input", "block_id": str(number), "label": label, "element": element}


def button(action: str, label: str, value: str) -> Json:
    text = {"type": "plain_text", "text": label}
    return {"type": "button", "action_id": action, "text": text, "value": value}
