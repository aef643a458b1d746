"""The real handler, between a stand-in for Slack and the local stack. Each test has a thread."""

import ast
import copy
import json
import os
import secrets
import shutil
import time
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlencode

import httpx
import pytest
from slack_sdk.signature import SignatureVerifier

from baton.local.oauth import OAuthProvider
from baton.local.serving import Response, serving
from baton.testing import deployed

from ..bot.handler import handler
from .fake_slack import ADA, BOB, BOT, CHANNEL, SIGNING_SECRET, TEAM, TOKEN, FakeSlack

EXAMPLE = Path(__file__).parents[1]
# Read, since importing app.py would load the CDK.
[ROUTES] = (
    ast.literal_eval(it.value)
    for it in ast.parse((EXAMPLE / "app.py").read_text()).body
    if isinstance(it, ast.Assign) and it.targets[0].id == "ROUTES"
)
CONTEXT = SimpleNamespace(
    function_name="bot",
    invoked_function_arn="arn:aws:lambda:us-east-1:000000000000:function:bot",
    aws_request_id="request",
    log_stream_name="log",
    get_remaining_time_in_millis=lambda: 120_000,
)


class Tracker(OAuthProvider):
    def __call__(self, request):
        if request.target != "/issues":
            return super().__call__(request)
        author = self.user_of(request.headers["Authorization"].removeprefix("Bearer "))
        self.issues.append((author, json.loads(request.body)["title"]))
        return Response(201, f"Filed by {author}.".encode())


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    # Away from sandbox/, whose libraries no test uses and the stack would install.
    definition = shutil.copy(EXAMPLE / "agent/definition.py", tmp_path_factory.mktemp("agent"))
    slack, tracker, lazy = FakeSlack(), Tracker(), []

    def lambda_service(request):
        lazy.append(json.loads(request.body))
        return Response(202)

    with (
        serving(slack) as slack.url,
        serving(tracker) as tracker.url,
        serving(lambda_service) as lambda_url,
        deployed(definition, env={"TRACKER_URL": tracker.url}) as stack,
    ):
        aws = stack._stack.emulator
        keys = json.dumps({"bot_token": TOKEN, "signing_secret": SIGNING_SECRET})
        aws.client("secretsmanager").create_secret(Name="slack", SecretString=keys)
        aws.client("dynamodb").create_table(
            TableName="posted",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        environment = aws.environment | {
            "AWS_ENDPOINT_URL_LAMBDA": lambda_url,
            "BATON_URL": stack.url,
            "SLACK_SECRET": "slack",
            "POSTED_TABLE": "posted",
            "SLACK_API_URL": f"{slack.url}/api/",
            "SLACK_FILES_URL": f"{slack.url}/files/",
        }
        yield SimpleNamespace(
            slack=slack, tracker=tracker, lazy=lazy, stack=stack, aws=aws, environment=environment
        )


@pytest.fixture
def chat(world):
    world.lazy.clear()
    world.tracker.issues = []
    return Chat(world)


class Chat:
    """One thread, in a tenant of its own, in which Ada and Bob have connected the tracker."""

    def __init__(self, world):
        self.world, self.slack, self.model = world, world.slack, world.stack.model
        self.ts, self.tenant = self.slack.new_ts(), f"slack-{secrets.token_hex(4)}"
        self.posts, self.whispers = self.slack.threads[self.ts], self.slack.whispers[self.ts]
        self.operator = world.stack.client(self.tenant)
        for user in (ADA, BOB):
            self.operator.put_connection("tracker", **world.tracker.issue(user), user=user)
        self._started = False
        self._sqs, bus = world.aws.client("sqs"), world.aws.client("events")
        self._queue = self._sqs.create_queue(QueueName=self.tenant)["QueueUrl"]
        queue = self._sqs.get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])
        ours = {"tenant": [self.tenant], "key": [{"prefix": "slack/"}]}
        bus.put_rule(
            Name=self.tenant, EventPattern=json.dumps({"source": ["baton"], "detail": ours})
        )
        bus.put_targets(
            Rule=self.tenant, Targets=[{"Id": "q", "Arn": queue["Attributes"]["QueueArn"]}]
        )

    def invoke(self, event):
        """As Lambda would, with only the function's variables and the routes that app.py grants."""
        send, refused = httpx.Client.send, []

        def checked(client, request, **options):
            method, path = request.method, request.url.path
            granted = any(method == verb and fnmatchcase(path, route) for verb, route in ROUTES)
            if path.startswith("/v1/") and not granted:
                refused.append((method, path))
            return send(client, request, **options)

        environment = self.world.environment | {"BATON_TENANT": self.tenant}
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch.object(httpx.Client, "send", checked),
        ):
            reply = handler(copy.deepcopy(event), CONTEXT)
        assert refused == []
        return reply

    def request(self, body, *, key=SIGNING_SECRET, age=0):
        """A signed request, as a function URL passes it on."""
        timestamp = str(int(time.time()) - age)
        signature = SignatureVerifier(key).generate_signature(timestamp=timestamp, body=body)
        kind = "json" if body.startswith("{") else "x-www-form-urlencoded"
        headers = {"x-slack-request-timestamp": timestamp, "x-slack-signature": signature}
        headers["content-type"] = f"application/{kind}"
        return {"requestContext": {"http": {"method": "POST"}}, "headers": headers, "body": body}

    def send(self, body):
        assert self.invoke(self.request(body))["statusCode"] == 200
        self.run_lazy()

    def run_lazy(self):
        while self.world.lazy:
            self.invoke(self.world.lazy.pop(0))

    def event(self, user, text, **fields):
        place = {"ts": self.slack.new_ts(), "thread_ts": self.ts}
        place, self._started = place if self._started else {"ts": self.ts}, True
        event = {"type": "app_mention", "channel": CHANNEL, "user": user, **place, **fields}
        event["text"] = f"<@{BOT}> {text}"
        return json.dumps({"type": "event_callback", "team_id": TEAM, "event": event})

    def mention(self, user, text, **fields):
        self.send(self.event(user, text, **fields))

    def press(self, user, message, label, **fields):
        buttons = message["blocks"][-1]["elements"]
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user},
            "channel": {"id": CHANNEL},
            "message": message,
            "actions": [it for it in buttons if it["text"]["text"] == label],
            **fields,
        }
        self.send(urlencode({"payload": json.dumps(payload)}))

    def notification(self):
        """The next one on EventBridge."""
        [message] = self._sqs.receive_message(QueueUrl=self._queue, WaitTimeSeconds=20)["Messages"]
        self._sqs.delete_message(QueueUrl=self._queue, ReceiptHandle=message["ReceiptHandle"])
        return json.loads(message["Body"])

    def reply(self):
        """Deliver the next notification, twice. Gives what the bot posted."""
        before, notification = len(self.posts), self.notification()
        self.invoke(notification)
        self.invoke(notification)
        return copy.deepcopy(self.posts[before:])

    def turns(self):
        sessions = (self.operator.session(it.session_id) for it in self.operator.sessions())
        return [turn for session in sessions for turn in session.turns()]
