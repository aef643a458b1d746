"""Readies a worker for a session whose user is about to send a turn."""

from lambdas.service.access.caller import Caller
from lambdas.tenants.warming import claim
from lambdas.turns.wakeups import WakeUp
from store_adapter import SessionHandle


def warm(caller: Caller, session: SessionHandle) -> None:
    """A session with a running turn has a worker already, and warming would start a second."""
    idle = caller.repository(session).ledger(consistent=False).idle
    if idle and claim(caller.tenant, session.session_id):
        WakeUp(tenant=caller.tenant, session_id=session.session_id).send_warming()
