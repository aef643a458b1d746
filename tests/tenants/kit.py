"""Turns without a model: a session's turns, changed as the api and a worker would change them."""

import json
import re
import uuid

import pytest

from baton import ApiError
from baton.local.stack import STORAGE
from lambdas.runtime.stores import Credentials, store_for
from lambdas.tenants.repository import repository_for
from lambdas.turns import changes, layout
from lambdas.turns.models import Posting, Profile, Usage
from lambdas.turns.states import Status
from lambdas.turns.wakeups import WorkRequest
from lambdas.worker.stored.budget import BudgetCheck
from store_adapter import Join, Put, encode, random_id

CREDENTIALS = Credentials(
    aws_access_key_id="test", aws_secret_access_key="test", aws_session_token="test"
)


class Desk:
    """One session."""

    def __init__(self, tenant="acme", agent=None, user=None):
        self.tenant, self.id = tenant, str(uuid.uuid4())
        ledger = Put(
            layout.LEDGER,
            layout.new_ledger(random_id(), Profile(agent=agent or "default", user=user)).stored(),
        )
        groups = [Join(layout.user_group(user))] if user else []
        self.handle, _ = store_for(tenant).blocking.create(self.id, ledger, *groups)
        self.repository = repository_for(tenant, self.id, self.handle.records)

    def accept(self, **options):
        return self.repository.accept(Posting("hi", "request", **options), limit=100)[0]

    def start(self):
        return self.repository.apply(changes.start, self.accept().turn_id, history_length=0)

    def finish(self, turn, usd, tokens=0):
        facts = {"cost_usd": usd, "usage": Usage(input_tokens=tokens)}
        return self.repository.apply(changes.finish, turn.turn_id, Status.COMPLETED, **facts)

    def spend(self, usd, tokens=0):
        return self.finish(self.start(), usd, tokens)

    def job(self, turn_id):
        ids = {"session_id": self.id, "turn_id": turn_id, "correlation_id": "", "lease_token": ""}
        return WorkRequest(tenant=self.tenant, deadline=0, credentials=CREDENTIALS, **ids)

    def budget_check(self, turn):
        return BudgetCheck(self.job(turn.turn_id), self.repository.ledger())


def refused(call, *arguments, **options):
    with pytest.raises(ApiError) as refusal:
        call(*arguments, **options)
    return refusal.value.status, refusal.value.code


def traces(rig, tenant):
    """All that the table and the bucket hold of a tenant, apart from its usage and its trail."""
    scan = rig.stack.emulator.client("dynamodb").get_paginator("scan")
    found = (it for page in scan.paginate(TableName=STORAGE.table_name) for it in page["Items"])
    kept = re.compile(r"/#usage$|^#(audit|rates)/")
    texts = (json.dumps(it, default=str) for it in found if not kept.search(it["pk"]["S"]))
    return [text for text in texts if encode(tenant) in text] + rig.objects(encode(tenant))
