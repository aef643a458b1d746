"""A session's backup, restore, fork and redaction."""

import json

from baton_client import Client
from baton_client.backups import Backups, Json
from benchmarks.limits.measuring import Meter

SECRET = "correct-horse-battery"


def back_up(meter: Meter, what: str, session_id: str) -> bytes:
    reply = meter.request(f"{what}: backup", "GET", f"/backup/sessions/{session_id}", 303)
    return meter.http.get(reply.headers["Location"]).content


def restore(meter: Meter, what: str, text: bytes) -> None:
    """Into another tenant."""
    backup: Json = json.loads(text)
    api = Backups(Client(meter.rig.stack.url))
    for pack in backup["packs"]:
        pack["upload_id"] = api.put_pack(api.get_pack(pack.pop("url")))
    body = meter.upload(json.dumps(backup).encode())
    path = f"/backup/sessions/{backup['session_id']}?namespace=restored"
    meter.request(f"{what}: restore", "PUT", path, 201, json=body)


def fork(meter: Meter, what: str, session_id: str, **point: str) -> str:
    name = " ".join([f"{what}: fork", *(f"`{it}`" for it in point)])
    reply = meter.request(name, "POST", f"/sessions/{session_id}/fork", 201, json=point)
    return str(reply.json()["session_id"])


def redact(meter: Meter, what: str, session_id: str) -> None:
    path = f"/sessions/{session_id}/redact"
    reply = meter.request(f"{what}: redact", "POST", path, 200, json={"text": SECRET})
    assert reply.json()["replaced"]
