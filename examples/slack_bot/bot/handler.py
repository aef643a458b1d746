"""The entry point, for Slack's requests and for Baton's notifications."""

import re
from functools import cache

from aws_lambda_powertools.utilities.typing import LambdaContext
from slack_bolt import Ack, App
from slack_bolt.adapter.aws_lambda import SlackRequestHandler

from .buttons import on_press
from .mentions import on_mention
from .replies import on_notification
from .services import IDEMPOTENCY, Json, cause, logger, secret, slack


def handler(event: Json, context: LambdaContext) -> Json | None:
    IDEMPOTENCY.register_lambda_context(context)  # a post that a timeout cuts off may be retried
    if event.get("source") != "baton":
        return dict(bolt().handle(event, context))  # type: ignore[no-untyped-call]
    try:
        on_notification(event["detail"])
    except Exception as error:  # Lambda logs what is raised, and tries twice more
        raise RuntimeError(f"A reply failed: {cause(error)}") from None
    return None


@cache
def bolt() -> SlackRequestHandler:
    """Bolt checks the signature and answers at once. A second invocation runs the `lazy` part."""
    app = App(
        client=slack(),
        signing_secret=secret()["signing_secret"],
        process_before_response=True,
        logger=logger,
    )
    app.event("app_mention")(ack=acknowledge, lazy=[on_mention])
    app.action(re.compile("allow|deny"))(ack=acknowledge, lazy=[on_press])
    return SlackRequestHandler(app)


def acknowledge(ack: Ack) -> None:
    ack()
