"""A client program as one was written for release 1. Keep it as it is: that is the test.

Its arguments are the API's URL and the prompts that make the scripted model do each thing.
"""

import io
import json
import sys
import uuid

import baton
from baton import ApiError, BatonError, Client, Event, Session, Status, Turn
from baton.client import LOCAL_PORT, LOCAL_URL
from baton.errors import ApiError as SameError
from baton.session import Session as SameSession

url, prompts = sys.argv[1], json.loads(sys.argv[2])
assert (SameError, SameSession, LOCAL_URL) == (ApiError, Session, f"http://127.0.0.1:{LOCAL_PORT}")
assert issubclass(ApiError, BatonError)


def refusal(call):
    try:
        call()
    except ApiError as error:
        return error.status, error.code


with Client(url, tenant=str(uuid.uuid4()), retry_for=30) as client:
    session = client.create_session(idempotency_key="once")
    assert client.create_session(idempotency_key="once").id == session.id
    assert session.put_file("in.txt", b"one two", executable=True).size == 7

    turn = session.send(prompts["count"], idempotency_key="first")
    events = list(session.stream(turn))
    assert isinstance(turn, Turn)
    assert all(isinstance(event, Event) for event in events)
    assert [event.id for event in events] == list(range(1, len(events) + 1))
    assert {"turn", "tool_call", "tool_result", "text_delta"} <= {event.type for event in events}
    done = session.wait(turn, timeout=120)
    assert done.status is Status.COMPLETED
    assert done.status.final
    assert (done.result, done.error) == ("3 words", None)
    assert done.cost_usd > 0 < done.usage.output_tokens
    assert done.model_dump()["turn_id"] == turn.turn_id

    waiting = session.run(prompts["shell"], timeout=120)
    assert (waiting.status, waiting.pending.tool_name) == (Status.WAITING, "Bash")
    queued = session.send("never runs")
    assert session.cancel(queued).status is Status.CANCELLED
    waiting = session.wait(session.allow(waiting), timeout=120)
    assert waiting.pending.input == {"command": "rm in.txt"}
    assert session.wait(session.deny(waiting, "Keep it."), timeout=120).result == "finished"

    assert [(file.path, file.executable) for file in session.files()] == [
        ("in.txt", True),
        ("out.txt", False),
    ]
    session.download_file("out.txt", target := io.BytesIO(), progress=lambda done, total: None)
    assert target.getvalue() == session.get_file("in.txt") == b"one two"
    statuses = [turn.status for turn in session.turns()]
    assert statuses == [Status.COMPLETED, Status.COMPLETED, Status.CANCELLED]
    assert len(list(session.events(follow=False))) == session.info().last_event_id
    assert next(session.messages("context")).content[0]["text"] == prompts["count"]
    assert list(session.subagents()) == []

    assert (session.rename("A title").title, session.tag("a-tag").tag) == ("A title", "a-tag")
    fork = session.fork("A fork")
    fork.delete_file("out.txt")
    assert [file.path for file in fork.files()] == ["in.txt"]
    entries = list(session.transcript())
    imported = client.import_session(str(uuid.uuid4()), entries)
    assert imported.added == len(entries)
    assert list(client.session(imported.session_id).transcript()) == entries
    fork.delete()
    assert refusal(fork.info) == (404, "session_not_found")
    assert {each.session_id for each in client.sessions()} == {session.id, imported.session_id}

print(baton.__file__)
