"""`baton doctor`: a two-turn resume, with advice on whatever stops it."""

import secrets
import time
from contextlib import suppress
from typing import Annotated

import typer

from baton.cli.connection import connected
from baton.cli.terminal import one_line, say
from baton.client import Client
from baton.errors import ApiError, BatonError
from baton.session import Session

_ADVICE = {
    "model_access_denied": (
        "No model access. On Bedrock, invoke the model once as an administrator, which subscribes"
        " the account, and send Anthropic's use-case form. With an API key, check the key."
    ),
    "model_error": "Check that sonnet_model names a model that this account and region can use.",
    "model_timeout": "The worker cannot reach the model, or the model is overloaded.",
    "secret_unreadable": (
        "Missing secret. Create the one that anthropic_secret names, in this region, with the API"
        " key as its whole value."
    ),
    "misconfigured": "Missing permission, table or bucket. Deploy both stacks again.",
    "worker_crashed": (
        "If a call was denied, a permission is missing: deploy again, and look for a service"
        " control policy. Otherwise the worker's log has the traceback."
    ),
    "dispatch_failed": "The dispatcher's log says which call fails.",
    "forbidden": "Missing permission. Attach the stack's CallerPolicyArn to your user or role.",
    "missing_token": "This stack uses JWT auth. Give --token.",
    "queued": (
        "Nothing picked the turn up. Look in the dispatcher's log for a denied sts:AssumeRole, and"
        " at the account's Lambda concurrency."
    ),
    "running": "The model is slow or out of reach. The worker's log says how far it got.",
    "forgot": "The second turn did not repeat the first one's word. Read the agent's prompt.",
}


@connected
def doctor(
    client: Client, timeout: Annotated[float, typer.Option(help="Seconds to allow a turn.")] = 150
) -> None:
    """Check a stack with two small turns, and name what is wrong."""
    word, session = f"baton-{secrets.token_hex(3)}", None
    try:
        session = client.create_session()
        say(f"ok    {client.url} creates sessions", "green")
        _turn(session, f"The code word is {word}. Reply with OK and use no tool.", timeout)
        answer = _turn(session, "What was the code word in my first message? Use no tool.", timeout)
        if word not in answer:
            raise ApiError(200, "forgot", f"The answer was: {answer}")
        say("ok    the second turn resumed the first from the store", "green")
    except ApiError as error:
        say(f"FAIL  {error.code}: {one_line(str(error), 600)}", "red")
        say(f"      {_ADVICE.get(error.code, 'See docs/operations.md.')}")
        raise typer.Exit(1) from None
    finally:
        with suppress(BatonError):
            if session:
                session.delete()


def _turn(session: Session, prompt: str, timeout: float) -> str:
    started, turn = time.monotonic(), session.send(prompt)
    try:
        turn = session.wait(turn, timeout=timeout)
    except TimeoutError as error:
        raise ApiError(200, session.turn(turn.turn_id).status, str(error)) from None
    if turn.error:
        raise ApiError(200, turn.error.code, turn.error.message)
    say(
        f"ok    a turn ran in {time.monotonic() - started:.1f} s, for ${turn.cost_usd:.4f}", "green"
    )
    return turn.result or ""
