"""How long the trail lasts, and what an erasure and a restore do to it."""

import time
from datetime import date

import pytest

from lambdas.runtime.times import timestamp
from lambdas.tenants import audit
from lambdas.tenants.audit import AuditItem
from lambdas.turns.queue import RefusedError

ARN = "arn:aws:iam::000000000000:role/backend"
DAY = 24 * 3600


def add(tenant="acme", days_ago=0, **fields):
    given = {"user": None, "principal": ARN, "session_id": "s", "correlation_id": "c", **fields}
    at = timestamp(time.time() - days_ago * DAY)
    audit.add(tenant, AuditItem(at=at, action="share", outcome="readers", role="user", **given))


def trail(tenant="acme", session_id=None):
    return [it for _, it in audit.newest_first(tenant, session_id, date.min, date.max, None, 1)]


def erase(user):
    list(audit.KIND.erase("acme", user))


def test_an_item_lasts_audit_days_even_if_the_table_is_late(here, monkeypatch):
    for days in (399, 401):
        add(days_ago=days, target=str(days))
    assert all("expires_at" in it for it in here.items())
    monkeypatch.setenv("BATON_AUDIT_DAYS", "0")
    add(days_ago=9000, target="for ever")
    backed_up = [it["target"] for _, it in audit.KIND.listed("acme", None, "")]
    assert [it.target for it in trail()] == backed_up[::-1] == ["399", "for ever"]
    assert trail(session_id="s") == trail()


def test_an_erasure_gives_a_person_one_pseudonym_in_every_place_and_another_in_each_tenant(here):
    name = "ann \ud800"
    for tenant in ("acme", "other"):
        add(tenant, 2, user=name, principal=f"token:{name}")
        add(tenant, 1, user="bob", people=[name, "*", "annabel"])
    untouched = trail("other")
    for user in (name, name, ARN):
        erase(user)
    shared, own = trail()
    assert (own.principal, shared.people) == (f"token:{own.user}", [own.user, "*", "annabel"])
    assert (own.user[:7], shared.user, shared.principal) == ("erased-", "bob", ARN)
    assert trail("other") == untouched

    erase(None)
    assert (trail()[1], trail()[0].principal, trail()[0].people[1]) == (own, ARN, "*")
    assert not any(it in str(trail()) for it in ("ann", "bob"))
    list(audit.KIND.erase("other", name))
    assert trail("other")[1].user not in (name, own.user)


@pytest.mark.parametrize(
    "change", [{"at": "2020-01-01T00:00:00.000Z"}, {"action": "x"}, {"target": "x" * 70_000}]
)
def test_a_restore_takes_only_what_is_an_item(here, change):
    add()
    [(item_id, data)] = audit.KIND.listed("acme", None, "")
    with pytest.raises(RefusedError, match="is not an audit item"):
        audit.KIND.restore("other", item_id, data | change)
    assert trail("other") == []
