"""Every route in OpenAPI, called by each kind of caller. A new route needs no edit here."""

import json
import re
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from lambdas.api.app import PERMISSIONS
from lambdas.api.openapi import document
from lambdas.service.access.permissions import Permission
from lambdas.stream.routes import ROUTES as STREAM_ROUTES

ANYONE, OPERATOR, STAFF, READ, DECIDE, POST, MANAGE, DIRECT = Permission
REFUSALS = ("session_not_found", "wrong_user", "operator_required", "iam_required")


class Route(NamedTuple):
    method: str
    path: str
    permission: Permission | None
    query: dict


def routes():
    streamed = {it.path: getattr(it, "permission", None) for it in STREAM_ROUTES}
    for path, operations in json.loads(document())["paths"].items():
        for method, operation in operations.items():
            permission = PERMISSIONS.get(operation["operationId"]) or streamed.get(path)
            parameters = (it for it in operation.get("parameters", []) if it["in"] == "query")
            query = {
                it["name"]: "0" for it in parameters if it.get("required") or it["name"] == "wait"
            }
            for it in operation.get("parameters", []):
                if it["in"] == "path" and "enum" in it["schema"]:
                    path = path.replace(f"{{{it['name']}}}", it["schema"]["enum"][0])
            yield Route(method.upper(), path.removeprefix("/v1"), permission, query)


ROUTES = list(routes())

# The first pattern that matches a route gives the permissions that it may declare.
EXPECTED = {
    r"POST /sessions/\{session_id\}/fork": {READ},
    r"(PATCH|DELETE) /sessions/\{session_id\}|POST .*/restore|DELETE .*/remembered/.*": {MANAGE},
    r"GET .*/rewind|POST .*/(cancel|approval)": {DECIDE},
    r"POST .*/(turns|result|rewind|warm)|(PUT|DELETE) /sessions/.*/(files/.*|archive|feedback)": {
        POST
    },
    r"GET /sessions/\{session_id\}.*": {READ},
    r"\w+ /sessions/\{session_id\}.*": {DIRECT, OPERATOR, STAFF},
    r"\w+ /(audit|usage|feedback|failures|budget|secrets|erase).*|(POST|PATCH) /schedules.*": {
        OPERATOR
    },
    r"GET /backup/.*": {OPERATOR, STAFF},
    r"\w+ /backup/.*": {STAFF},
    r".*": {ANYONE, OPERATOR, STAFF},
}


def test_every_route_declares_a_permission_that_suits_it():
    for method, path, permission, _ in ROUTES:
        route = f"{method} {path}"
        allowed = next(it for pattern, it in EXPECTED.items() if re.fullmatch(pattern, route))
        assert permission in allowed, route


def walk(caller, new_session):
    """The refusals that a caller gets under each permission. None stands for being let in."""
    outcomes, session = defaultdict(lambda: defaultdict(list)), new_session()
    for method, path, permission, query in ROUTES:
        url = re.sub(r"\{\w+\}", "x", path.replace("/sessions/{session_id}", session))
        reply = caller.send(method, url, params=query)
        assert reply.status_code < 500, (method, path, reply.text)
        code = reply.json()["code"] if reply.is_error else None
        assert code != "route_not_found", (method, path)
        made_up_id = code == "session_not_found" and "{session_id}" not in path
        refusal = code if code in REFUSALS and not made_up_id else None
        outcomes[permission][refusal].append(f"{method} {path}")
        if (method, url, reply.status_code) == ("DELETE", session, 204):
            session = new_session()
    return outcomes


def assert_refused(caller, new_session, refusals):
    """The caller gets `refusals`, by permission, and is let in to every other route."""
    for permission, outcomes in walk(caller, new_session).items():
        outcomes.pop(refusals.get(permission), None)
        assert not outcomes, f"{permission} should give {refusals.get(permission)}"


AS_A_USER = {OPERATOR: "operator_required", STAFF: "operator_required"}
HIDDEN = dict.fromkeys((READ, DECIDE, POST, MANAGE, DIRECT), "session_not_found")


def test_in_a_tenant_only_its_user_and_operators_direct_a_session(new_team):
    team, other = new_team(session_access="tenant"), new_team(session_access="tenant")
    owner = team.person("ann")
    for caller, refusals in [
        (owner, AS_A_USER),
        (team.person("bob"), AS_A_USER | {POST: "wrong_user", DIRECT: "wrong_user"}),
        (team.person("lee", role="operator"), {STAFF: "iam_required"}),
        (team.backend, {}),
        (other.person("ann", role="operator"), HIDDEN | {STAFF: "iam_required"}),
    ]:
        assert_refused(caller, owner.new_session, refusals)


def test_a_private_session_is_hidden_from_strangers_and_read_only_to_its_readers(new_team):
    team = new_team(session_access="user", jwt_staff_claim="role:staff")
    owner = team.person("ann")

    def new_session():
        session = owner.new_session()
        owner.ok("PATCH", session, {"shared_with": ["rae"]})
        return session

    as_a_reader = AS_A_USER | dict.fromkeys((DECIDE, POST, MANAGE, DIRECT), "wrong_user")
    staff = team.person("sam", role="staff", org="the vendor").acting(tenant=team.tenant)
    for caller, refusals in [
        (owner, AS_A_USER),
        (team.person("rae"), as_a_reader),
        (team.person("bob"), AS_A_USER | HIDDEN),
        (team.person("lee", role="operator"), {STAFF: "iam_required"}),
        (staff, {}),
        (staff.acting(user="rae"), as_a_reader),
        (team.backend.acting(user="ann"), AS_A_USER),
        (team.backend.acting(user="bob"), AS_A_USER | HIDDEN),
    ]:
        assert_refused(caller, new_session, refusals)


def test_a_member_posts_and_decides_and_only_operators_do_more(new_team):
    private, open_ = new_team(session_access="user"), new_team(session_access="tenant")
    only_operators = {MANAGE: "operator_required", DIRECT: "operator_required"}
    for team, name, refusals in [
        (private, "ann", only_operators),
        (private, "bob", HIDDEN),
        (open_, "bob", {POST: "wrong_user", DIRECT: "operator_required"}),
    ]:
        new_session = partial(team.backend.new_session, members=["ann"])
        assert_refused(team.person(name), new_session, AS_A_USER | refusals)
