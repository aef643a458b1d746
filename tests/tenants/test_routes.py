"""The tenant's routes on the local stack, where no turn needs to run."""

from datetime import UTC, datetime

import pytest

from baton import Client
from lambdas.tenants.secrets import MAX_SECRETS, MAX_VALUE_BYTES
from tests.kit.issuer import AUDIENCE, oidc_issuer
from tests.kit.rig import eventually
from tests.tenants.agents import SETTINGS
from tests.tenants.kit import refused, traces


def paths(client, **whose):
    return [file.path for file in client.memory(**whose)]


def names(client, **whose):
    return [secret.name for secret in client.secrets(**whose)]


def test_a_budget_is_set_shown_and_deleted(rig):
    client = Client(rig.stack.url, tenant=rig.tenant(tenant_budget_usd=20))
    default = client.budget()
    assert (default.limit_usd, default.period, default.spent_usd) == (20, "month", 0)
    assert default.resets_at.endswith("-01T00:00:00.000Z")
    own = client.set_budget(0, "day")
    assert (own.limit_usd, own.period) == (0, "day")
    assert datetime.fromisoformat(own.resets_at) > datetime.now(UTC)
    assert refused(client.create_session().send, "hi") == (402, "budget_exhausted")
    client.delete_budget()
    assert client.budget().limit_usd == 20


@pytest.mark.parametrize(
    ("method", "path", "body", "cause"),
    [
        ("GET", "/usage?from=2031-02-30", None, "from"),
        ("GET", "/usage?to=yesterday", None, "to"),
        ("GET", "/usage?from=2031-02-02&to=2031-02-01", None, "is after"),
        ("GET", "/usage?group_by=week", None, "group_by"),
        ("GET", "/usage?cursor=x", None, "cursor"),
        ("PUT", "/budget", {"limit_usd": -1}, "limit_usd"),
        ("PUT", "/budget", {"limit_usd": 1e300}, "limit_usd"),
        ("PUT", "/budget", {"limit_usd": True}, "limit_usd"),
        ("PUT", "/budget", {"limit_usd": 1, "period": "week"}, "period"),
        ("PUT", "/secrets/..%2Fshared", {"value": "hush"}, "name"),
        ("PUT", "/secrets/a:1", {"value": "hush"}, "name"),
        ("PUT", "/secrets/a", {"value": ""}, "value"),
        ("PUT", "/secrets/a", {"value": ["hush"]}, "value"),
        ("PUT", "/secrets/a", {"value": "{{hush}}"}, "{{"),
        ("PUT", "/secrets/a", {"value": "hush" + "é" * (MAX_VALUE_BYTES // 2)}, "4,096 bytes"),
        ("GET", "/memory?agent=nobody", None, "no agent"),
        ("GET", "/memory?user=", None, "user"),
        ("PUT", "/memory/a%2F..%2F..%2Fb", {}, "path"),
        ("POST", "/erase", {"tenant": "another"}, "own tenant"),
        ("POST", "/erase", {"tenant": "bad-input", "user": ""}, "user"),
        ("POST", "/erase", {"tenant": "bad-input", "user": None}, "leave it out"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rig, method, path, body, cause):
    reply = rig.http.request(method, path, json=body, headers={"X-Tenant-Id": "bad-input"})
    assert reply.status_code == 422, reply.text
    assert cause in reply.json()["detail"]
    assert "hush" not in reply.text


def test_secrets_are_named_and_limited(rig):
    client = Client(rig.stack.url, tenant=rig.tenant())
    wanted = [f"key.{number:02}" for number in range(MAX_SECRETS)]
    for name in wanted:
        client.put_secret(name, "one")
    assert refused(client.put_secret, "more", "two") == (409, "too_many_secrets")
    client.put_secret(wanted[0], "two")
    client.delete_secret(wanted[1])
    assert refused(client.delete_secret, wanted.pop(1)) == (404, "secret_not_found")
    assert names(client) == wanted


def test_each_agent_and_user_has_a_memory_of_limited_size(rig):
    tenant = rig.tenant(**SETTINGS, max_memory_mib=1)
    client, ann = Client(rig.stack.url, tenant=tenant), {"user": "a/n n&?é"}
    assert paths(client, **ann) == []
    assert refused(client.get_memory, "x", **ann) == (404, "file_not_found")
    assert traces(rig, tenant) == []
    client.put_memory("topics/tea ☕.md", b"\xff green", **ann)
    client.put_memory("MEMORY.md", b"ours", agent="team")
    assert client.get_memory("topics/tea ☕.md", agent="notes", **ann) == b"\xff green"
    assert paths(client) == paths(client, agent="team", **ann) == paths(client, user="bob") == []
    assert refused(client.put_memory, "big", bytes(2**20), **ann) == (413, "memory_too_large")
    client.delete_memory("topics/tea ☕.md", **ann)
    assert (paths(client, **ann), paths(client, agent="team")) == ([], ["MEMORY.md"])
    assert list(client.sessions()) == []


def test_another_tenant_gets_nothing_and_changes_nothing(rig):
    name = rig.tenant()
    ours, theirs = Client(rig.stack.url, tenant=f"{name}2"), Client(rig.stack.url, tenant=name)
    session = ours.create_session(user="ann")
    rig.complete(session)
    ours.set_budget(5)
    ours.put_secret("key", "value")
    ours.put_memory("a", b"x", user="ann")

    assert (theirs.usage().items, theirs.usage().total.turns) == ([], 0)
    assert (theirs.budget().limit_usd, theirs.budget().spent_usd) == (None, 0)
    assert names(theirs) == paths(theirs, user="ann") == []
    assert refused(theirs.get_memory, "a", user="ann")[0] == 404
    assert refused(theirs.delete_memory, "a", user="ann")[0] == 404
    assert refused(theirs.delete_secret, "key")[0] == 404
    assert refused(theirs.erase, f"{name}2") == (422, "wrong_tenant")
    theirs.delete_budget()
    theirs.put_secret("key", "theirs")
    theirs.erase(name)
    eventually(lambda: names(theirs) == [])

    assert [row.user for row in ours.usage("2000-01-01", group_by="user").items] == ["ann"]
    assert (ours.budget().limit_usd, session.info().user) == (5, "ann")
    assert (names(ours), paths(ours, user="ann")) == (["key"], ["a"])


def test_under_jwt_a_user_reaches_their_own_memory_and_an_operator_the_rest(rig, tmp_path):
    authority, tenant = str(tmp_path / "authority.pem"), rig.tenant()
    with oidc_issuer(authority) as issuer:
        access = {"jwt_issuer": issuer.url, "jwt_audience": AUDIENCE, "jwt_tenant_claim": "org"}
        access |= {"auth": "jwt", "jwt_operator_claim": "role:boss"}

        def caller(sub, **claims):
            token = issuer.token(sub=sub, org=tenant, **claims)
            rig.override(token, {"SSL_CERT_FILE": authority}, **access)
            return Client(rig.stack.url, token=token)

        ann, bob, boss = caller("ann"), caller("bob"), caller("lee", role="boss")
        for call, *arguments in [
            (ann.usage,),
            (ann.budget,),
            (ann.set_budget, 1000),
            (ann.delete_budget,),
            (names, ann),
            (ann.put_secret, "a", "b"),
            (ann.delete_secret, "a"),
            (ann.erase, tenant),
        ]:
            assert refused(call, *arguments) == (403, "operator_required")
        ann.put_memory("mine", b"x")
        boss.put_memory("ours", b"x")
        assert paths(ann) == paths(ann, user="ann") == paths(boss, user="ann") == ["mine"]
        assert (paths(bob), paths(boss)) == ([], ["ours"])
        assert refused(bob.get_memory, "mine", user="ann") == (403, "wrong_user")
        assert refused(bob.put_memory, "mine", b"y", user="ann") == (403, "wrong_user")
        assert boss.set_budget(3).limit_usd == 3
        assert refused(boss.put_secret, "a", "b", shared=True) == (403, "iam_required")
        assert refused(names, boss, shared=True) == (403, "iam_required")
