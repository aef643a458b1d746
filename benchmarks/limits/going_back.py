"""The ways to go back to before a turn, and AG-UI's runs."""

import json
import uuid
from typing import Any

from benchmarks.limits.measuring import Meter


def rewind(meter: Meter, what: str, session_id: str, turn_id: str) -> None:
    path, name = f"/sessions/{session_id}", f"{what}: "
    with meter.undone(session_id):
        meter.request(f"{name}rewind", "POST", f"{path}/rewind", 200, json={"turn_id": turn_id})
    with meter.undone(session_id):
        edited = {"prompt": "Another", "replaces": turn_id}
        meter.request(f"{name}`replaces`", "POST", f"{path}/turns", 202, json=edited)


def edit(meter: Meter, what: str, session_id: str, turn_id: str) -> None:
    """Until the new turn is queued."""
    message = {"id": f"{turn_id}-prompt", "role": "user", "content": "Another"}
    with meter.undone(session_id):
        _run(meter, f"{what}: AG-UI edit", session_id, [message], until="RUN_STARTED")
        assert meter.rig.client.session(session_id).turn(turn_id).rewound


def history(meter: Meter, what: str, session_id: str) -> None:
    _run(meter, f"{what}: AG-UI history", session_id, [], until="RUN_FINISHED")


def _run(meter: Meter, name: str, session_id: str, messages: list[Any], until: str) -> None:
    body = {"threadId": session_id, "runId": str(uuid.uuid4()), "messages": messages}
    agent = meter.rig.stack.agents[0]
    with (
        meter.measure(name, "stream"),
        meter.http.stream("POST", f"/agui/{agent}", json=body) as reply,
    ):
        assert reply.status_code == 200, reply.read()
        events = (json.loads(it[6:]) for it in reply.iter_lines() if it.startswith("data: "))
        last = next(it for it in events if it["type"] in (until, "RUN_ERROR"))
    assert last["type"] == until, last
