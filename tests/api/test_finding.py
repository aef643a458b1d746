"""Sessions for an agent and a user, and finding them again."""

import pytest

from baton import ApiError, Client
from tests.api.people import Person
from tests.kit.director import call
from tests.kit.rig import PATIENCE, eventually

TOOL = {"name": "locate", "description": "Where the user is.", "input_schema": {"type": "object"}}


def taking(properties):
    return {**TOOL, "input_schema": {"type": "object", "properties": properties}}


@pytest.fixture(scope="module")
def tenant(rig):
    return rig.tenant(agents="support,writer")


@pytest.fixture
def client(rig, tenant):
    return Client(rig.stack.url, tenant=tenant)


def ids(found):
    return [each.session_id for each in found]


def test_a_session_shows_its_profile_and_a_fork_keeps_it(client):
    session = client.create_session(agent="writer", user="zoë", metadata={"plan": 1}, tools=[TOOL])
    for info in (session.info(), session.fork().info()):
        assert (info.agent, info.user, info.metadata) == ("writer", "zoë", {"plan": 1})
        assert [dict(tool) for tool in info.tools] == [TOOL]
    assert session.set_metadata({"plan": 2}).metadata == {"plan": 2}
    changed = session.set_tools([])
    assert (changed.tools, changed.metadata, changed.user) == ([], {"plan": 2}, "zoë")
    assert len(list(client.sessions(user="zoë"))) == 2


def test_the_first_agent_is_the_default_and_an_unknown_one_is_named(client):
    assert [agent.name for agent in client.agents()] == ["support", "writer"]
    assert client.create_session().info().agent == "support"
    with pytest.raises(ApiError, match="support, writer") as refusal:
        client.create_session(agent="nobody")
    assert (refusal.value.status, refusal.value.code) == (422, "unknown_agent")


def test_only_an_operator_names_a_version_and_a_fork_keeps_it(rig):
    tenant = rig.tenant(agents="support,writer", agent_versions='{"support": ["v7", "v8"]}')
    backend = Person(rig, {"X-Tenant-Id": tenant})
    fork = backend.ok("POST", backend.new_session(version="v8") + "/fork")
    assert backend.ok("GET", f"/sessions/{fork['session_id']}")["version"] == "v8"
    for caller, body, refusal in [
        (backend, {"version": "v9"}, (422, "unknown_version")),
        (backend, {"version": "v8", "agent": "writer"}, (422, "unknown_version")),
        (backend.acting(user="ann"), {"version": "v8"}, (403, "operator_required")),
    ]:
        assert caller.refusal("POST", "/sessions", body) == refusal


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"metadata": {"x": "y" * 16 * 1024}}, "16 KiB"),
        ({"tools": [{**TOOL, "name": f"t{n}"} for n in range(65)]}, "at most 64"),
        ({"tools": [TOOL, TOOL]}, "a name of its own"),
        ({"tools": [{**TOOL, "name": "a b"}]}, "tools.0.name"),
        ({"tools": [{**TOOL, "input_schema": {"type": "string"}}]}, '"type": "object"'),
        ({"tools": [{**TOOL, "input_schema": {"type": "object", "required": 1}}]}, "JSON Schema"),
        ({"tools": [taking({"$filter": {}})]}, "no property named '$filter'"),
        ({"tools": [taking({"a" * 65: {}})]}, "1 to 64 ASCII letters"),
    ],
)
def test_a_profile_past_its_limits_is_refused_by_name(rig, session, body, cause):
    for method, path in (("POST", "/sessions"), ("PATCH", f"/sessions/{session.id}")):
        response = rig.http.request(method, path, json=body)
        assert response.status_code == 422
        assert cause in response.json()["detail"]


def test_the_model_is_offered_a_tool_whose_schema_came_from_javascript(rig):
    point = {"type": "array", "items": [{"type": "number"}, {"$ref": "#/properties/at/items/0"}]}
    properties = {
        "name": {"type": "string", "pattern": r"^\p{L}+$"},
        "year": {"type": "string", "pattern": r"^(?<year>\d{4})$"},
        "at": point | {"additionalItems": False},
        "default": {"type": "object", "default": {"items": [1]}, "properties": {"$a": point}},
    }
    session = rig.client.create_session(tools=[taking(properties)])
    session.run(prompt := rig.plan())
    offered = {it["name"]: it for it in rig.director.requests[prompt][-1]["tools"]}
    items = [{"type": "number"}, {"$ref": "#/properties/at/prefixItems/0"}]
    converted = {"type": "array", "prefixItems": items}
    assert offered["mcp__client__locate"]["input_schema"]["properties"] == properties | {
        "at": converted | {"items": False},
        "default": properties["default"] | {"properties": {"$a": converted}},
    }


def test_filters_combine_and_page(rig, client, tenant):
    user = "a/b #1"
    made = [client.create_session(agent=it, user=user) for it in ("support", "writer") * 3]
    client.create_session(user="a/b #2").tag("vip")
    made[0].tag("vip")
    newest_first = [each.id for each in reversed(made)]
    assert ids(client.sessions(user=user)) == newest_first
    assert ids(client.sessions(user=user, tag="vip")) == [made[0].id]
    assert len(ids(client.sessions(tag="vip"))) == 2
    query, seen = {"user": user, "agent": "writer", "limit": 2}, []
    while query.get("cursor", True):
        page = rig.http.get("/sessions", params=query, headers={"X-Tenant-Id": tenant}).json()
        seen += [each["session_id"] for each in page["items"]]
        query["cursor"] = page["cursor"]
    assert seen == newest_first[::2]


def test_a_waiting_turn_is_listed_until_it_is_answered_or_deleted(rig):
    client = Client(rig.stack.url, tenant=(name := rig.tenant()))
    answered, deleted, _idle = (client.create_session(user="u") for _ in range(3))
    gated = call("mcp__kit__deploy", log="/dev/null")
    turns = [rig.run(session, gated, "done") for session in (answered, deleted)]
    assert [(it.session_id, it.pending) for it in client.waiting()] == [
        *((deleted.id, turns[1].pending), (answered.id, turns[0].pending))
    ]
    assert ids(client.sessions(user="u"))[:2] == [deleted.id, answered.id]
    assert answered.id not in ids(rig.client.waiting())
    answered.wait(answered.deny(turns[0]), timeout=PATIENCE)
    deleted.delete(purge=True)
    assert list(client.waiting()) == []
    eventually(lambda: not rig.items(deleted.id))
    assert not rig.items(f"{name}/baton/#waiting")


def test_turns_are_listed_from_either_end_with_their_prompts(rig, session):
    waiting = rig.run(session, call("mcp__kit__deploy", log="/dev/null"))
    behind = [session.cancel(session.send(f"prompt {n}")) for n in range(3)]
    assert list(session.turns(order="desc")) == [*reversed(behind), waiting]
    prompts = [e.data["prompt"] for e in session.events(follow=False) if "prompt" in e.data]
    assert prompts == [waiting.prompt, "prompt 0", "prompt 1", "prompt 2"]
    with pytest.raises(ApiError) as refusal:
        session.send("now", when_busy="reject")
    assert (refusal.value.status, refusal.value.code) == (409, "turn_unfinished")
    session.delete(purge=True)
