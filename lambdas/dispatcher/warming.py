"""Invokes a worker only to make it ready. A failure costs a cold start, so none is retried."""

import time
from contextlib import suppress

from lambdas.dispatcher.invoking import invoke
from lambdas.dispatcher.tenants import credentials_for
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import logger
from lambdas.tenants.fair_share_store import FairShare
from lambdas.turns.repository import TurnRepository
from lambdas.turns.wakeups import WakeUp, WorkRequest
from store_adapter import SessionStoreError

# By then the turn has probably been posted. Dropping late requests also keeps timers on time.
USEFUL_SECONDS = 10


def warm(wake_up: WakeUp) -> None:
    if time.time() > (wake_up.not_before or 0) + USEFUL_SECONDS:
        return
    with suppress(SessionStoreError):
        # These reads also open both connections that the turn's own wake-up will use.
        FairShare(wake_up.tenant).read()
        credentials = credentials_for(wake_up.tenant)
        session = store_for(wake_up.tenant, credentials).blocking.get(wake_up.session_id)
        ledger, _ = TurnRepository(session.records).oldest_unfinished()
        if not ledger.idle:  # the turn was quicker than this message
            return
        request = WorkRequest(
            tenant=wake_up.tenant,
            session_id=wake_up.session_id,
            turn_id="",
            correlation_id="",
            lease_token="warming",
            deadline=time.time() + USEFUL_SECONDS,
            credentials=credentials,
            warm=True,
        )
        logger.info("Worker warmed", fate=invoke(request)[0].name)
