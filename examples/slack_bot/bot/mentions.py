"""A mention becomes a turn of its thread's session, posted as the person who wrote it."""

import html
import os
from contextlib import suppress

import httpx
from slack_bolt import BoltContext
from slack_sdk.errors import SlackApiError

from baton_client import ApiError, Session

from .services import Json, baton, cause, logger, secret, slack
from .thread import MAX_FILE_MIB, Thread, plain_name


class RefusedError(Exception):
    """Its text is for the thread."""


def on_mention(event: Json, context: BoltContext) -> None:
    if "bot_id" in event or "user" not in event:  # two bots could answer each other for ever
        return
    thread, user = Thread(event["channel"], event.get("thread_ts") or event["ts"]), event["user"]
    try:
        if not is_colleague(user, context):
            thread.whisper(user, "I work only for full members of the workspace that added me.")
            return
        start_turn(thread, event, event["text"].replace(f"<@{context.bot_user_id}>", ""))
    except (RefusedError, ApiError) as refusal:
        thread.say(f"{event['ts']}/refused", f"I could not start on that. {refusal}", to=user)
    except Exception as error:  # Bolt would log its text, and neither retry nor tell anyone
        logger.error("A mention failed: %s", cause(error))
        thread.say(f"{event['ts']}/failed", "Something went wrong. Please ask again.", to=user)


def is_colleague(user: str, context: BoltContext) -> bool:
    """Not a guest, or from another company. An event does not always name its writer's team."""
    person, ours = slack().users_info(user=user)["user"], context.authorize_result
    return bool(ours and person.get("team_id") == ours.team_id and not person.get("is_restricted"))


def start_turn(thread: Thread, event: Json, text: str) -> None:
    if not (text.strip() or event.get("files")):
        raise RefusedError("Write what you need after my name.")
    with baton() as operator, baton(event["user"]) as member:
        session = member.session(operator.create_session(key=thread.key, members=["*"]).id)
        # Slack sends an event again if our answer was late, and when its message is edited.
        if any(session.turns(idempotency_key=event["ts"])):
            return
        attached = [f"Attached: {copy_in(session, it['id'])}" for it in event.get("files", ())]
        prompt = "\n".join([html.unescape(text), *attached]).strip()
        session.send(prompt, idempotency_key=event["ts"])
    with suppress(SlackApiError):
        slack().reactions_add(channel=thread.channel, timestamp=event["ts"], name="eyes")


def copy_in(session: Session, file_id: str) -> str:
    """Gives the file's path in the workspace."""
    file = slack().files_info(file=file_id)["file"]  # in a shared channel, an event has only ids
    name, url = plain_name(file["name"]), file.get("url_private", "")
    # A linked file, such as one in Google Drive, has its own host's URL. That must get no token.
    if not url.startswith(os.environ.get("SLACK_FILES_URL", "https://files.slack.com/")):
        raise RefusedError(f"{name} is not stored in Slack. Upload a copy.")
    if file["size"] > MAX_FILE_MIB * 2**20:
        raise RefusedError(f"{name} is too large. I take files of up to {MAX_FILE_MIB} MiB.")
    headers = {"Authorization": f"Bearer {secret()['bot_token']}"}
    reply = httpx.get(url, headers=headers, follow_redirects=False, timeout=30)
    # Slack may refuse with a 200 and its sign-in page.
    is_page = reply.headers.get("content-type", "").startswith("text/html")
    if not reply.is_success or (is_page and len(reply.content) != file["size"]):
        raise RefusedError(f"Slack did not let me download {name}.")
    return session.put_file(f"uploads/{file_id}-{name}", reply.content).path
