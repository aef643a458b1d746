"""The staff's desk: a webhook receiver that opens a ticket for whatever a person should see."""

import json
from asyncio import to_thread

from standardwebhooks import Webhook, WebhookVerificationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from baton import ApiError, AsyncClient, Turn

from .shop import Account


def ticket_for(turn: Turn, agent: str, session_id: str) -> str | None:
    if (call := turn.pending) and call.kind == "approval":
        command = f"baton approve {session_id} --call {call.tool_use_id}"
        return f"Refund {json.dumps(call.input)}? To allow it: {command}"
    if turn.error:
        return f"A turn of {session_id} failed with {turn.error.code}."
    return turn.result if agent == "digest" else None


def desk(baton_url: str, key: str, database: str) -> Starlette:
    webhook = Webhook(key)

    async def receive(request: Request) -> Response:
        try:
            about = webhook.verify(await request.body(), dict(request.headers))["data"]
        except (WebhookVerificationError, ValueError):  # the second: a malformed signature
            return Response("The signature is wrong or stale.", 401)
        customer, session_id = about["tenant"], about["session_id"]
        # A notification holds only ids, and may be late: the turn says how things stand now.
        try:
            async with AsyncClient(baton_url, tenant=customer, retry_for=5) as client:
                turn = await client.session(session_id).turn(about["turn_id"])
        except ApiError as error:
            if error.status == 404:  # deleted or erased since
                return Response(status_code=204)
            raise  # a 500, so Baton sends it again
        if text := ticket_for(turn, about["agent"], session_id):
            # Repeats, and late notifications of one turn, all find it in the same state.
            state = f"{session_id}/{turn.turn_id}/{turn.pending and turn.pending.tool_use_id}"
            if await to_thread(Account(customer, database).open_ticket, text, key=state):
                print(f"{customer!r}: {text!r}", flush=True)
        return Response(status_code=204)

    return Starlette(routes=[Route("/hooks", receive, methods=["POST"])])
