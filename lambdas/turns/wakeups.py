"""Wake-ups: "look at this session". They carry no work, so a spare one is harmless."""

import math
import time
import uuid

from lambdas.runtime.settings import Queues
from lambdas.runtime.stores import Credentials, client
from lambdas.turns.models import Model
from store_adapter import explained
from store_adapter.keys import encode

LONGEST_DELAY = 900


class WakeUp(Model):
    tenant: str
    session_id: str
    first: str | None = None
    """Probably the oldest unfinished turn. Knowing it saves the dispatcher a request."""
    not_before: float | None = None
    """Set while the wake-up is on the timer queue."""
    timer_id: str | None = None
    """Timers with the same id become one wake-up. Otherwise each would set its own next timer."""
    retry_of: str | None = None
    """Set if it replaces a dead letter: the state in which that one left the session."""
    warm: bool = False
    """It asks only for a worker to be made ready."""
    offers_place: bool = False
    """The tenant's fair share sent it, and no dispatcher has handled it before."""

    def send(self) -> None:
        _send(
            QueueUrl=Queues.read().queue_url,
            MessageBody=self.but(not_before=None, timer_id=None).model_dump_json(),
            MessageGroupId=f"{encode(self.tenant)}/{self.session_id}",
            MessageDeduplicationId=self.timer_id or str(uuid.uuid4()),
        )

    def send_at(self, when: float) -> None:
        """A FIFO queue cannot delay one message, so this goes by way of a standard queue."""
        delay = min(math.ceil(when - time.time()), LONGEST_DELAY)
        if delay <= 0:
            self.send()
            return
        # A timer may fire up to a second early. The one that then replaces it must not be dropped.
        timer_id = f"{self.session_id}@{when}" if delay > 1 else None
        _send(
            QueueUrl=Queues.read().timer_queue_url,
            MessageBody=self.but(not_before=when, timer_id=timer_id).model_dump_json(),
            DelaySeconds=delay,
        )

    def send_warming(self) -> None:
        """By the timer queue, so it holds up neither the session nor a turn's dispatcher."""
        body = self.but(warm=True, not_before=time.time()).model_dump_json()
        _send(QueueUrl=Queues.read().timer_queue_url, MessageBody=body)


def _send(**message: object) -> None:
    with explained("sqs:SendMessage of a wake-up"):
        client("sqs").send_message(**message)


class WorkRequest(Model):
    """What the dispatcher hands to the worker."""

    tenant: str
    session_id: str
    turn_id: str
    correlation_id: str
    lease_token: str
    deadline: float
    credentials: Credentials
    check: bool = False
    """Call the tool of the job that the turn waits for, and do nothing else."""
    warm: bool = False
    """Load the session, and do nothing else. There is no turn."""
