import time

import pytest

from baton import ApiError, Client
from tests.kit.issuer import AUDIENCE, new_key, oidc_issuer
from tests.kit.rig import rigged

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
def certificate(tmp_path_factory):
    return str(tmp_path_factory.mktemp("issuer") / "authority.pem")


@pytest.fixture(scope="module")
def issuer(certificate):
    with oidc_issuer(certificate) as running:
        yield running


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
