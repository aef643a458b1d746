"""Both ends that a notification reaches: a webhook's receiver, and a rule on the event bus."""

import json
import secrets
from collections import defaultdict
from contextlib import contextmanager

from standardwebhooks import Webhook

from baton.local.notifications import DEFAULT_KEY, create_queue
from baton.local.serving import Response, serving


class Receiver:
    """`answers[session_id]` is a list of what to answer first: statuses, or functions."""

    def __init__(self):
        self.requests = []
        self.answers = defaultdict(list)

    def __call__(self, request):
        self.requests.append(request)
        planned = self.answers[json.loads(request.body)["data"]["session_id"]]
        answer = planned.pop(0) if planned else 204
        return answer() if callable(answer) else Response(answer)

    def posts(self, session_id, key=DEFAULT_KEY):
        """Every attempt, verified as a receiver would, with its `webhook-id` as "id"."""
        return [
            {**Webhook(key).verify(it.body, dict(it.headers)), "id": it.headers["webhook-id"]}
            for it in list(self.requests)
            if session_id.encode() in it.body
        ]


@contextmanager
def receiving():
    receiver = Receiver()
    with serving(receiver) as url:
        receiver.url = f"{url}/hooks"
        yield receiver


class Rule:
    """Collects Baton's events from the default bus, as a team's own rule would."""

    def __init__(self, emulator):
        self._sqs, bus, name = (
            emulator.client("sqs"),
            emulator.client("events"),
            secrets.token_hex(6),
        )
        self._url, arn = create_queue(self._sqs, name)
        bus.put_rule(Name=name, EventPattern=json.dumps({"source": ["baton"]}))
        bus.put_targets(Rule=name, Targets=[{"Id": "queue", "Arn": arn}])
        self._seen = {}

    def events(self, session_id):
        receive = {"QueueUrl": self._url, "MaxNumberOfMessages": 10, "VisibilityTimeout": 3600}
        while messages := self._sqs.receive_message(**receive).get("Messages"):
            self._seen |= {each["MessageId"]: json.loads(each["Body"]) for each in messages}
        return [it for it in self._seen.values() if it["detail"]["session_id"] == session_id]
