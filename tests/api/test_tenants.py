"""A tenant reaches only its own data."""

import json
import zlib

import pytest

from baton import ApiError, Client
from baton.local.stack import STORAGE
from tests.kit.rig import eventually


def test_a_similar_name_is_another_tenant(rig):
    """test_permissions.py walks every route as another tenant."""
    session = Client(rig.stack.url, tenant="acme").create_session()
    for tenant in ("acme2", "acm", "ACME", "acme/", "acme/baton", "*", None):
        headers = {"X-Tenant-Id": tenant} if tenant else {}
        for method in ("GET", "DELETE"):
            response = rig.http.request(method, f"/sessions/{session.id}", headers=headers)
            assert (response.status_code, response.json()["code"]) == (404, "session_not_found")
        assert session.id not in rig.http.get("/sessions", headers=headers).text
    assert session.info().session_id == session.id


def test_keys_and_uploads_belong_to_their_tenant(rig):
    ours, theirs = (Client(rig.stack.url, tenant=name) for name in ("ours", "theirs"))
    mine, other = (each.create_session(idempotency_key="same") for each in (ours, theirs))
    assert mine.id != other.id
    upload = rig.http.post("/uploads", json={"size": 1}).json()
    rig.http.put(upload["url"], content=b"x").raise_for_status()
    stolen = rig.http.put(
        f"/sessions/{mine.id}/files/x?upload_id={upload['upload_id']}",
        headers={"X-Tenant-Id": "ours"},
    )
    assert stolen.json()["code"] == "upload_not_found"


def forgeries(record, pointer):
    """A workspace's record with `pointer` in each place that names an object."""
    value = json.loads(zlib.decompress(record["value"]["B"].split(b":", 2)[2]))
    [[file, [_, *span]]] = value["recent"]
    for change in ({"recent": [[file, [pointer, *span]]]}, {"manifests": [[pointer, ""]]}):
        body = zlib.compress(json.dumps(value | change).encode())
        yield {**record, "value": {"B": b"zlib-json:%08x:%b" % (zlib.crc32(body), body)}}
    yield {**record, "attachments": {"S": pointer}}


def test_a_record_that_points_outside_its_prefix_is_neither_served_nor_purged(rig):
    victim, attacker = (Client(rig.stack.url, tenant=name).create_session() for name in "va")
    for session in (victim, attacker):
        session.put_file("file", session.id.encode() * 200_000)
    [target] = rig.objects(victim.id)
    [record] = [item for item in rig.items(attacker.id) if "attachments" in item]
    pointers = (target, f"../../../../{target}", f"/{target}")
    for forged in (each for pointer in pointers for each in forgeries(record, pointer)):
        rig.stack.emulator.client("dynamodb").put_item(TableName=STORAGE.table_name, Item=forged)
        for attempt in (lambda: attacker.get_file("file"), attacker.fork):
            with pytest.raises(ApiError, match="malformed"):
                attempt()
    attacker.delete(purge=True)
    eventually(lambda: not rig.items(attacker.id))
    rig.stack.functions["janitor"].invoke({})
    assert victim.get_file("file") == victim.id.encode() * 200_000
