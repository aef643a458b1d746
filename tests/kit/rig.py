"""The stack that `baton serve` runs, with a scripted model and ways to look in and interfere."""

import json
import secrets
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from baton import Client
from baton.local.model import scripted_model
from baton.local.stack import STORAGE, Options, local_stack
from lambdas.runtime.settings import Access, Limits
from tests.kit.director import Director
from tests.kit.isolation import ROOT

PATIENCE = 120


def eventually(condition):
    """Wait for `condition` to give something true, and return that."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.05)
    return value


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def lines(path):
    return path.read_text().split() if path.exists() else []


def said(session):
    """The texts of a session's user messages."""
    users = (message for message in session.messages() if message.type == "user")
    return [block["text"] for message in users for block in message.content if "text" in block]


class Rig:
    def __init__(self, stack, director, directory):
        self.stack = stack
        self.director = director
        self.plan = director.plan
        self.directory = directory
        self.client = Client(stack.url)
        self.http = httpx.Client(base_url=f"{stack.url}/v1", timeout=40)

    def session(self):
        return self.client.create_session()

    def run(self, session, *steps):
        return session.run(self.plan(*steps), timeout=PATIENCE)

    def complete(self, session, *steps):
        turn = self.run(session, *steps)
        assert turn.status == "completed", turn
        return turn

    def replace_workers(self):
        self.stack.functions["worker"].wait_until_idle()
        self.stack.functions["worker"].recycle()

    def busy_worker(self):
        """The one worker process that is running a CLI."""
        workers = map(psutil.Process, self.stack.functions["worker"].pids())
        [worker] = [each for each in workers if each.children()]
        return worker

    def trap(self, function, action, *match, once=True):
        """Before an AWS call whose text holds all of `match`: kill, down or denied.

        Returns a file. It is gone once a single-use trap has sprung; unlink it to lift a trap.
        """
        draft = self.directory / f"trap-{secrets.token_hex(4)}.draft"
        draft.write_text(
            json.dumps({"function": function, "action": action, "match": match, "once": once})
        )
        return draft.rename(draft.with_suffix(".json"))

    def calls(self):
        files = self.directory.glob("calls-*.jsonl")
        whole = (line for file in files for line in file.read_text().split("\n")[:-1])
        return [json.loads(line) for line in whole]

    def sent_timers(self, session_id):
        sent = (each["params"] for each in self.calls() if each.get("operation") == "SendMessage")
        return [it for it in sent if "DelaySeconds" in it and session_id in it["MessageBody"]]

    def items(self, session_id):
        scan = self.stack.emulator.client("dynamodb").get_paginator("scan")
        found = (
            item for page in scan.paginate(TableName=STORAGE.table_name) for item in page["Items"]
        )
        return [item for item in found if session_id in item["pk"]["S"] + item["sk"]["S"]]

    def objects(self, session_id):
        listing = self.stack.emulator.client("s3").list_objects_v2(Bucket=STORAGE.bucket_name)
        return [each["Key"] for each in listing.get("Contents", []) if session_id in each["Key"]]


@contextmanager
def rigged(*, limits=None, access=None, environment=None, instrumented=True, **options):
    director = Director()
    with tempfile.TemporaryDirectory() as directory, scripted_model(director) as model_url:
        site = {"PYTHONPATH": f"{ROOT}:{ROOT}/tests/kit/site", "RIG_DIRECTORY": directory}
        chosen = Options(
            model_url=model_url,
            limits=Limits(**(limits or {})),
            access=Access(**(access or {})),
            environment={**(site if instrumented else {}), **(environment or {})},
            **options,
        )
        with local_stack(chosen) as stack:
            yield Rig(stack, director, Path(directory))
