"""An agent as an MCP server, called by the official client and by the Claude CLI."""

import asyncio
import base64
import json
import re
import threading
import time
import uuid
from contextlib import asynccontextmanager
from functools import partial

import anyio
import httpx
import httpx2
import mcp
import pytest
from claude_agent_sdk import query
from mcp.client.auth.utils import build_protected_resource_metadata_discovery_urls
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import ProtectedResourceMetadata

from baton import Client
from baton.local.model import Reply
from lambdas.service.schemas import MAX_BODY_BYTES
from lambdas.stream.sse import RESERVE_SECONDS
from tests.kit.director import bash, call, cli_options, results
from tests.kit.rig import PATIENCE

pytestmark = pytest.mark.anyio

ANN, BOB = {"X-User-Id": "ann"}, {"X-User-Id": "bob"}


@asynccontextmanager
async def connected(url, headers=None, agent="default", mode="auto"):
    async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE) as http:
        transport = streamable_http_client(f"{url}/v1/mcp/{agent}", http_client=http)
        async with mcp.Client(transport, mode=mode) as client:
            yield client


def answer_in(result):
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def write(path):
    return call("Write", file_path=path, content="x")


def address(answer):
    return {name: answer[name] for name in ("session_id", "turn_id")}


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result
    return result.content[0].text


@pytest.fixture
def hurried(rig):
    """Calls as Lambda Web Adapter does when the invocation is nearly over, so no call waits."""
    function = rig.stack.functions["stream"]
    environment, _ = function.take({})
    context = {"deadline": (time.time() + RESERVE_SECONDS) * 1000}

    async def send(headers, tool="ask", meta=None, **arguments):
        headers = {**headers, "x-amzn-lambda-context": json.dumps(context)}
        async with connected(environment.url, headers) as client:  # its ids start anew
            return await client.call_tool(tool, arguments, meta=meta)

    yield send
    function.give_back(environment)


@pytest.fixture
def idle_tenant(rig):
    """A tenant whose turns stay queued, because their workers cannot be invoked."""
    tenant = rig.tenant()
    trap = rig.trap("dispatcher", "throttled", "Invoke", tenant, once=False)
    with Client(rig.stack.url, tenant=tenant) as client:
        yield client
        for each in client.sessions():
            client.session(each.session_id).delete()
    trap.unlink(missing_ok=True)


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_turn_reports_progress_and_gives_its_answer_and_files(rig, mode, version):
    heard, progress = threading.Event(), []

    async def note(count, _total, message):
        progress.append((count, message))
        if message == "running":
            heard.set()

    make = bash(r"mkdir d; echo é > 'd/a #1?.txt'; printf '\377' > b.png; echo x > gone")
    prompt = rig.plan(make, bash("rm gone"), lambda _: heard.wait(PATIENCE) and "Made.")
    async with connected(rig.stack.url, mode=mode) as client:
        assert client.protocol_version == version
        assert [it.name for it in (await client.list_tools()).tools] == ["ask", "check"]
        result = await client.call_tool("ask", {"prompt": prompt}, progress_callback=note)
        answer, (image, text) = answer_in(result), result.content[1:]
        assert (answer["status"], answer["result"]) == ("completed", "Made.")
        assert heard.is_set()
        assert [count for count, _ in progress] == list(range(1, len(progress) + 1))
        assert (await client.call_tool("check", address(answer))).content == result.content

        assert (image.name, image.mime_type, text.name) == ("b.png", "image/png", "d/a #1?.txt")
        rig.client.session(answer["session_id"]).put_file("b.png", b"a later one")
        assert httpx.get(text.uri).text == "é\n"
        assert (await client.read_resource(text.uri)).contents[0].text == "é\n"
        assert base64.b64decode((await client.read_resource(image.uri)).contents[0].blob) == b"\xff"
    assert not re.search(f"{prompt}|b.png", rig.stack.log.read_text())


async def test_a_long_turn_returns_early_and_check_goes_on(rig, hurried):
    go_on = threading.Event()
    prompt = rig.plan(write("a.txt"), lambda _: go_on.wait(PATIENCE) and "At last \ud83d")
    early = answer_in(await hurried({}, prompt=prompt))
    assert early["status"] in ("queued", "running")
    assert early["result"] is None
    go_on.set()
    async with connected(rig.stack.url) as client:
        assert answer_in(await client.call_tool("check", address(early)))["result"] == "At last ?"
    stage = {"x-amzn-request-context": json.dumps({"path": "/live/v1/mcp/default"})}
    late = await hurried(stage | {"Host": "api.example.test"}, "check", **address(early))
    files = f"https://api.example.test/live/v1/sessions/{early['session_id']}/files"
    assert late.content[1].uri.startswith(f"{files}/a.txt?sha256=")


async def test_only_a_person_decides_an_approval(rig, tmp_path):
    prompt = rig.plan(call("mcp__kit__deploy", log=str(log := tmp_path / "log")), "Deployed.")
    async with connected(rig.stack.url) as client:
        waiting = answer_in(await client.call_tool("ask", {"prompt": prompt}))
        assert (waiting["status"], waiting["pending"]["input"]) == ("waiting", {"log": str(log)})
        session = rig.client.session(waiting["session_id"])
        yes = answer_in(await client.call_tool("ask", {"prompt": "yes", "session_id": session.id}))
        assert (yes["status"], yes["pending"]) == ("queued", waiting["pending"])
        assert not log.exists()
        session.cancel(yes["turn_id"])
        session.allow(session.turn(waiting["turn_id"]))
        assert answer_in(await client.call_tool("check", address(waiting)))["result"] == "Deployed."


async def test_a_failed_turn_is_an_error_with_its_cause_and_its_ids(rig):
    async with connected(rig.stack.url) as client:
        result = await client.call_tool("ask", {"prompt": rig.plan(Reply("No.", status=400))})
    answer = result.structured_content
    turn = rig.client.session(answer["session_id"]).turn(answer["turn_id"])
    assert result.is_error
    assert (answer["status"], answer["error"]["code"]) == ("failed", turn.error.code)


@pytest.mark.parametrize("in_a_session", [False, True])
async def test_the_same_words_are_a_retry_until_their_turn_ends(idle_tenant, hurried, in_a_session):
    where = {"session_id": idle_tenant.create_session(user="ann").id} if in_a_session else {}
    backend = idle_tenant.headers

    async def yes(user, prompt="yes"):
        return address(answer_in(await hurried(backend | user, prompt=prompt, **where)))

    first = await yes(ANN)
    assert await yes(ANN) == first
    others = [await yes(ANN, "no"), await yes({} if in_a_session else BOB)]
    session = idle_tenant.session(first["session_id"])
    assert session.wait(session.cancel(first["turn_id"])).status == "cancelled"
    again = await yes(ANN)
    assert await yes(ANN) == again
    assert len({it["turn_id"] for it in (first, *others, again)}) == 4


async def test_people_whom_a_backend_does_not_name_never_share_a_session(idle_tenant, hurried):
    hello = partial(hurried, idle_tenant.headers, prompt="Hello")
    assert answer_in(await hello())["session_id"] != answer_in(await hello())["session_id"]


@pytest.mark.parametrize(
    ("name", "in_a_session"),
    [("baton/idempotencyKey", False), ("claudecode/toolUseId", True), ("Idempotency-Key", False)],
)
async def test_a_key_decides_what_is_a_retry(idle_tenant, hurried, name, in_a_session):
    where = {"session_id": idle_tenant.create_session(user="ann").id} if in_a_session else {}

    async def ask(key, user=ANN, prompt="yes"):
        meta, header = ({name: key}, {}) if "/" in name else (None, {name: key})
        headers = {**idle_tenant.headers, **user, **header}
        return await hurried(headers, meta=meta, prompt=prompt, **where)

    first, second, anothers = [answer_in(await ask(*it)) for it in (["1"], ["2"], ["1", {}])]
    assert len({it["turn_id"] for it in (first, second, anothers)}) == 3
    session = idle_tenant.session(first["session_id"])
    session.wait(session.cancel(first["turn_id"]))
    assert answer_in(await ask("1")) == first | {"status": "cancelled"}
    assert "idempotency_key_reused" in (await ask("1", prompt="no")).content[0].text


@pytest.mark.parametrize("in_a_session", [False, True])
async def test_retries_that_race_start_one_turn(idle_tenant, hurried, in_a_session):
    where = {"session_id": idle_tenant.create_session(user="ann").id} if in_a_session else {}
    ask = partial(hurried, {**idle_tenant.headers, **ANN}, prompt="yes", **where)
    answers = await asyncio.gather(*(ask() for _ in range(4)))
    assert len({answer_in(it)["turn_id"] for it in answers}) == 1


async def test_a_client_that_leaves_does_not_cancel_its_turn(rig, idle_tenant):
    async def leave(*_):
        scope.cancel()

    async with connected(rig.stack.url, idle_tenant.headers) as client:
        with anyio.CancelScope() as scope:
            await client.call_tool("ask", {"prompt": "Hello"}, progress_callback=leave)
    [session] = idle_tenant.sessions()
    [turn] = idle_tenant.session(session.session_id).turns()
    assert (turn.status, turn.cancel_requested) == ("queued", False)


async def test_a_private_session_stays_its_users(rig, new_team):
    team = new_team()
    ann, bob, rae = map(team.person, ("ann", "bob", "rae"))
    prompt = rig.plan(write("secret.txt"), "Hers.")
    async with connected(rig.stack.url, ann.headers) as client:
        result = await client.call_tool("ask", {"prompt": prompt})
    turn, link = address(answer_in(result)), result.content[1].uri
    post = {"prompt": "Hello", "session_id": turn["session_id"]}
    ann.ok("PATCH", f"/sessions/{turn['session_id']}", {"shared_with": ["rae"]})
    async with connected(rig.stack.url, bob.headers) as client:
        assert "session_not_found" in await refusal(client, "check", **turn)
        assert "session_not_found" in await refusal(client, "ask", **post)
        with pytest.raises(mcp.MCPError, match="session_not_found"):
            await client.read_resource(link)
    async with connected(rig.stack.url, rae.headers) as client:
        assert answer_in(await client.call_tool("check", turn))["result"] == "Hers."
        assert "wrong_user" in await refusal(client, "ask", **post)
    assert ann.headers["Authorization"].split()[1] not in rig.stack.log.read_text()


async def test_a_refusal_names_its_cause_and_starts_nothing(rig):
    tenant = rig.tenant(agents="default,writer", tenant_budget_usd=0)
    backend, secret = Client(rig.stack.url, tenant=tenant), f"secret-{uuid.uuid4()}"
    own, writers = backend.create_session().id, backend.create_session(agent="writer").id
    async with connected(rig.stack.url, {"X-Tenant-Id": tenant}, agent="nobody") as client:
        assert "has: default, writer" in await refusal(client, "ask", prompt=secret)
    async with connected(rig.stack.url, {"X-Tenant-Id": tenant}) as client:
        for tool, arguments, cause in [
            ("ask", {"prompt": secret}, "budget_exhausted"),
            ("ask", {"prompt": secret, "session_id": own}, "budget_exhausted"),
            ("ask", {"prompt": secret, "session_id": writers}, "agent is 'writer'"),
            ("ask", {"prompt": secret, "session_id": "new"}, "There is no session 'new'"),
            ("ask", {"prompt": " "}, "prompt: Text should not be empty"),
            ("ask", {"prompt": [secret]}, "prompt: Input should be a valid string"),
            ("ask", {"prompt": secret, "decision": "allow"}, "decision: Extra"),
            ("check", {"session_id": own}, "turn_id: Field required"),
            ("check", {"session_id": own, "turn_id": "1"}, "has no turn '1'"),
            ("check", {"session_id": writers, "turn_id": "1"}, "agent is 'writer'"),
            ("approve", {}, "no tool 'approve'"),
        ]:
            assert cause in await refusal(client, tool, **arguments)
        with pytest.raises(mcp.MCPError, match=r"body_too_large: .* 4 MiB"):
            await client.call_tool("ask", {"prompt": secret + "x" * MAX_BODY_BYTES})
    for message in ({"params": secret}, {"id": 1, "method": "tools/call", "params": {"x": secret}}):
        assert '"error"' in rig.http.post("/mcp/default", json={"jsonrpc": "2.0", **message}).text
    assert [[*backend.session(it.session_id).turns()] for it in backend.sessions()] == [[], []]
    assert secret not in rig.stack.log.read_text()


async def test_the_claude_cli_holds_a_conversation_with_the_agent(
    rig, director, model_url, tmp_path
):
    def again(request):
        session_id = re.search(r'"session_id":"(.+?)"', results(request)[-1])[1]
        return call("mcp__baton__ask", prompt=inner, session_id=session_id)

    inner = rig.plan(write("notes.txt"), "From the agent.")
    outer = director.plan(call("mcp__baton__ask", prompt=inner), again, "done")
    server = {"type": "http", "url": f"{rig.stack.url}/v1/mcp/default"}
    allowed = {"mcp_servers": {"baton": server}, "allowed_tools": ["mcp__baton__ask"]}
    async for _ in query(prompt=outer, options=cli_options(model_url, tmp_path, **allowed)):
        pass
    first, second = results(director.requests[outer][-1])
    assert '"result":"From the agent."' in first
    assert "/files/notes.txt" in first
    assert '"turn_id":"000002-' in second
    [session_id] = {*re.findall(r'"session_id":"(.+?)"', first + second)}
    assert len([*rig.client.session(session_id).turns()]) == 2


def test_the_issuer_is_published_without_a_token_and_only_under_jwt_auth(rig, issuer):
    server = f"{rig.stack.url}/v1/mcp/{(agent := rig.tenant())}"
    by_path, at_the_root = build_protected_resource_metadata_discovery_urls(None, server)
    assert httpx.get(by_path).json()["code"] == "route_not_found"
    rig.override(agent, auth="jwt", jwt_issuer=issuer.url, jwt_audience=server)
    for url, resource in [(by_path, server), (at_the_root, rig.stack.url)]:
        reply = httpx.get(url, headers={"User-Agent": agent})
        ProtectedResourceMetadata.model_validate(metadata := reply.json())
        assert (metadata["resource"], metadata["authorization_servers"]) == (resource, [issuer.url])
    refused = httpx.post(server, json={})
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "Send a token" in refused.json()["error"]["message"]
    assert httpx.get(f"{at_the_root}/v1/sessions", headers={"User-Agent": agent}).status_code == 401


def test_a_page_needs_an_allowed_origin_and_no_stream_is_on_offer(rig):
    path, ping = f"/mcp/{(agent := rig.tenant())}", {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for foreign in ({"Origin": "http://example.test"}, {"Host": "example.test"}):
        assert rig.http.post(path, json=ping, headers=foreign).status_code == 403
    assert rig.http.get(path).status_code == 405
    rig.override(agent, cors_origins=rig.stack.url)
    origin = {"Origin": rig.stack.url}
    allowed = rig.http.options(path, headers=origin).headers["Access-Control-Allow-Headers"]
    assert {"Mcp-Method", "Mcp-Name", "Mcp-Protocol-Version"} <= {*re.split(", ?", allowed)}
    reply = rig.http.post(path, json=ping, headers=origin)
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, rig.stack.url)
