"""The janitor's part in an erasure, against a real table, bucket and Parameter Store."""

import itertools
import json
import time
from datetime import date

import pytest

from baton.local.processes.bootstrap import LambdaContext
from lambdas.runtime.stores import store_for
from lambdas.tenants import erasure, sharing, usage
from lambdas.tenants.budget import BudgetStore
from lambdas.tenants.erasure import ErasureOrder
from lambdas.tenants.memories import Memories, files_of
from lambdas.tenants.secrets import Secrets
from lambdas.turns.models import Usage
from store_adapter import ConfigurationError
from store_adapter import janitor as stores_janitor
from tests.kit.world import noise
from tests.tenants.kit import Desk


@pytest.fixture
def janitor(here, monkeypatch):
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "baton")
    monkeypatch.setattr(stores_janitor, "default_client", here.emulator.client)
    from lambdas.janitor.handler import handler

    return lambda event=None, seconds=900: handler(
        event or {}, LambdaContext("janitor", time.time() + seconds)
    )


def populate(tenant, *users):
    store = store_for(tenant)
    for user in users:
        desk = Desk(tenant, user=user)
        desk.spend(1)
        desk.handle.records.attach(b"file")
        files_of(Memories(store).create("notes", user)[0]).put("a", noise(50_000).encode())


def stored(world):
    """The notifier, which does not run here, empties the outbox."""
    items = (it for it in world.items() if not it["pk"]["S"].endswith("/#outbox"))
    return [json.dumps(item, default=str) for item in items] + world.objects()


def costs(tenant="acme"):
    sums = usage.report([tenant], date.min, date.max, "user")
    return {key.user: it.cost_usd for key, it in sums}


def not_usage(things):
    return [it for it in things if "/#usage" not in it]


def test_erasing_a_user_takes_all_of_theirs_and_nothing_else(here, janitor):
    populate("acme", "annabel", None)
    populate("acme2", "ann")
    others = not_usage(stored(here))
    populate("acme", "ann", "ann")
    ErasureOrder.place("acme", "ann")
    janitor()
    assert not_usage(stored(here)) == others
    assert (costs(), costs("acme2")) == ({None: 3, "annabel": 1}, {"ann": 1})


def test_erasing_a_tenant_leaves_only_anonymous_usage_and_its_budget(here, janitor):
    populate("acme2", "bob")
    for owner in ("acme", "acme2", None):
        Secrets(owner).put("key", "value")
    others = not_usage(stored(here))
    populate("acme", "zelda", None)
    BudgetStore(store_for("acme")).set(5, "day")
    _, url = store_for("acme").blocking.begin_upload(1, 60)
    key = url.partition("?")[0].partition(f"{here.name}/")[2]
    here.s3.put_object(Bucket=here.name, Key=key, Body=b"x")
    ErasureOrder.place("acme", None)
    janitor()
    assert [it for it in not_usage(stored(here)) if "#budget/acme" not in it] == others
    assert BudgetStore(store_for("acme")).limit() == (5, "day")  # or an operator could lift it so
    assert "zelda" not in str(stored(here))
    assert costs() == {None: 2}
    assert [Secrets(owner).names() for owner in ("acme", "acme2", None)] == [[], ["key"], ["key"]]


def test_an_erasure_that_is_cut_off_anywhere_is_finished_by_the_next_run(here, janitor):
    """Each run gets a little further before the janitor loses the store for good."""
    populate("acme", "zelda")
    ErasureOrder.place("acme", "zelda")
    for allowed in itertools.count(2, 2):
        calls = itertools.count()
        here.faults.choose = lambda _, n=allowed, c=calls: "denied" if next(c) >= n else None
        try:
            janitor()
            break
        except ConfigurationError:
            pass
    here.faults.script()
    assert allowed > 4
    assert not_usage(stored(here)) == []
    assert "zelda" not in str(stored(here))
    assert costs() == {None: 1}


def test_an_erasure_that_runs_out_of_time_calls_the_janitor_again(here, janitor):
    populate("acme", "zelda")
    first = ErasureOrder.place("acme", "zelda")
    keys = {"pk": {"S": erasure.ORDERS.of()}, "sk": {"S": first.id}}
    inserted = {"Records": [{"eventName": "INSERT", "dynamodb": {"Keys": keys}}]}
    janitor(inserted, seconds=10)
    [rest] = erasure.outstanding()
    assert rest == first._replace(id=rest.id) != first
    janitor(inserted)
    assert not_usage(stored(here)) == []


def test_a_worker_that_writes_after_an_erasure_leaves_no_name_and_no_object(here, janitor):
    desk = Desk(user="zelda")
    turn = desk.start()
    tab = desk.budget_check(turn)
    ErasureOrder.place("acme", "zelda")
    janitor()
    desk.handle.records.attach(b"late")
    tab.abandon(desk.handle.records, turn, 2, Usage())
    assert not_usage(stored(here)) == []
    assert "zelda" not in str(stored(here))
    assert costs() == {None: 2}
    Desk(user="zelda").spend(1)
    assert costs() == {None: 2, "zelda": 1}


def test_erasing_a_user_takes_their_name_from_shares_and_their_unused_uploads(here, janitor):
    sessions = store_for("acme").blocking
    shared = Desk(user="ann").handle
    readers = ["*", "zelda", "bob"]
    sharing.update_profile(shared.records, lambda it: it.but(user="ann", shared_with=readers))
    before = shared.info()
    for owner in ("zelda", "bob"):
        key = sessions.begin_upload(1, 60, owner=owner)[1].partition("?")[0]
        here.s3.put_object(Bucket=here.name, Key=key.partition(f"{here.name}/")[2], Body=b"x")
    for user in ("zelda", "*"):
        ErasureOrder.place("acme", user)
    janitor()
    assert shared.records.get("profile").value == {"user": "ann", "shared_with": ["*", "bob"]}
    assert list(sessions.ids(sharing.reader_group("zelda"))) == []
    assert "zelda" not in str(stored(here))
    assert (shared.info(), len(here.objects())) == (before, 1)
