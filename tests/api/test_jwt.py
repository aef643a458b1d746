import time
import uuid

import pytest

from baton import ApiError, Client
from lambdas.service.access.admission import granted
from tests.kit.director import bash
from tests.kit.issuer import AUDIENCE, new_key
from tests.kit.rig import rigged

OPEN_TO_COLLEAGUES = {"session_access": "tenant"}
BAD_TOKENS = {
    "expired": {"exp": time.time() - 600},
    "never expiring": {"exp": None},
    "unsigned": {"algorithm": "none"},
    "signed by another key": {"key": new_key()},
    "signed with a shared secret": {"algorithm": "HS256", "key": "s" * 32},
    "for another audience": {"aud": "another-app"},
    "from another issuer": {"iss": "https://127.0.0.1:9"},
    "without a subject": {"sub": None},
}


@pytest.fixture(scope="module")
def rig(issuer, certificate):
    access = {"auth": "jwt", "jwt_issuer": issuer.url, "jwt_audience": AUDIENCE}
    with rigged(access=access, environment={"SSL_CERT_FILE": certificate}) as running:
        yield running


@pytest.mark.parametrize("case", BAD_TOKENS)
def test_a_bad_token_is_refused(rig, issuer, case):
    with pytest.raises(ApiError) as refusal:
        Client(rig.stack.url, token=issuer.token(**BAD_TOKENS[case])).create_session()
    assert refusal.value.status == 401


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer x"}, {"X-Tenant-Id": "a"}])
def test_a_request_without_a_token_is_refused(rig, headers):
    response = rig.http.get("/sessions", headers=headers)
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_holder_cannot_name_another_tenant(rig, issuer):
    with pytest.raises(ApiError, match="X-Tenant-Id is refused"):
        Client(rig.stack.url, token=issuer.token(), tenant="other").create_session()


def test_any_ordinary_subject_is_a_tenant_of_its_own(rig, issuer):
    subjects = ["auth0|abc", "auth0-abc", "auth0/abc", "zoë@example.com", "Zoë@example.com", "*"]
    clients = [Client(rig.stack.url, token=issuer.token(sub=subject)) for subject in subjects]
    sessions = [client.create_session() for client in clients]
    for client, session in zip(clients, sessions, strict=True):
        assert [each.session_id for each in client.sessions()] == [session.id]
    assert rig.complete(sessions[0], "hello").result == "hello"


def test_only_the_stream_takes_a_token_in_its_url_and_no_log_holds_it(rig, issuer):
    token = issuer.token()
    path = f"/sessions/{Client(rig.stack.url, token=token).create_session().id}"
    query = {"access_token": token, "wait": 0}
    assert rig.http.get(f"{path}/stream", params=query).status_code == 200
    assert rig.http.get(f"{path}/events", params=query).status_code == 401
    assert token not in rig.stack.log.read_text()


def refused(call, *arguments, **options):
    with pytest.raises(ApiError) as refusal:
        call(*arguments, **options)
    return refusal.value.status, refusal.value.code


def test_no_user_can_claim_another_name_or_decide_an_operators_call(rig, issuer):
    def caller(sub, **claims):
        token = issuer.token(sub=sub, org="team", **claims)
        operators = "cognito:groups:leads"
        rig.override(
            token,
            jwt_tenant_claim="org",
            jwt_operator_claim=operators,
            agents="guarded",
            **OPEN_TO_COLLEAGUES,
        )
        return Client(rig.stack.url, token=token)

    ann, bob = caller("ann"), caller("bob", **{"cognito:groups": ["leads-in-training"]})
    lead = caller("lee", **{"cognito:groups": ["staff", "leads"]})
    assert refused(bob.create_session, user="ann") == (403, "wrong_user")
    session = ann.create_session()
    rig.override(session, agent_module="tests.api.guarded_agent")
    assert session.info().user == "ann"
    waiting = rig.run(session, bash("true"), "done")
    as_bob = bob.session(session.id)
    assert refused(as_bob.send, "as ann") == (403, "wrong_user")
    assert refused(as_bob.set_metadata, {"vip": True}) == (403, "wrong_user")
    assert refused(as_bob.deny, waiting, "Do this instead.") == (403, "wrong_user")
    assert refused(as_bob.put_file, "orders.txt", b"") == (403, "wrong_user")
    for each in (session, as_bob):
        assert refused(each.allow, waiting, by="lee") == (403, "operator_required")
    [audit] = lead.session(session.id).allow(waiting, by="someone else").approvals
    assert (audit.by, audit.decision) == ("lee", "allow")


def test_an_import_is_its_users_and_no_other_may_add_to_it(rig, issuer):
    tokens = [issuer.token(sub=name, org="importers") for name in ("ann", "bob")]
    for token in tokens:
        rig.override(token, jwt_tenant_claim="org", agents="guarded", **OPEN_TO_COLLEAGUES)
    ann, bob = (Client(rig.stack.url, token=token) for token in tokens)
    entries = [{"type": "user", "uuid": text, "message": {"content": text}} for text in "ab"]
    session_id = ann.import_session(str(uuid.uuid4()), entries[:1]).session_id
    assert [each.session_id for each in ann.sessions(user="ann")] == [session_id]
    assert refused(bob.import_session, session_id, entries) == (403, "wrong_user")
    assert refused(bob.session(session_id).send, "as ann") == (403, "wrong_user")
    assert ann.import_session(session_id, entries).added == 1


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [({}, (404, "session_not_found")), (OPEN_TO_COLLEAGUES, (403, "wrong_user"))],
)
def test_no_colleague_directs_a_session_even_with_one_agent(rig, issuer, settings, refusal):
    tokens = [issuer.token(sub=name, org="plain") for name in "ab"]
    for token in tokens:
        rig.override(token, jwt_tenant_claim="org", **settings)
    ann, bob = (Client(rig.stack.url, token=token) for token in tokens)
    assert refused(bob.session(ann.create_session().id).send, "as ann") == refusal


def test_claims_grant_by_whole_values():
    claims = {"scope": "read baton:admin", "groups": ["a b"], "admin": True, "role": "x y"}
    assert granted(claims) == {
        *("scope:read", "scope:baton:admin", "groups:a b", "admin:true", "role:x y")
    }
