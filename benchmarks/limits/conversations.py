"""Long conversations, made of copies of ten real turns."""

import json
import random
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from baton.local.serving import Response, serving
from benchmarks import recording
from benchmarks.limits import copying, going_back
from benchmarks.limits.measuring import Meter, measured_stack
from benchmarks.metered import stored
from infra.sizes import STREAM_MIB
from lambdas.runtime.settings import Traces
from lambdas.runtime.stores import store_for
from lambdas.service.data import copies
from lambdas.service.data.copies import SessionCopy
from lambdas.service.files.room import BACKUP, HISTORY, IMPORT, INHERITED, REDACTION, RESTORE
from lambdas.service.schemas import MAX_SUBAGENTS
from lambdas.turns.layout import LEDGER, turn_name
from tests.kit.rig import eventually

MIB = 2**20
_TURNS = 10
_UUID = re.compile(r'(?<=[Uu]uid": ")[0-9a-f]{8}')
_TURN_NUMBER = re.compile(r'(?<=")0000[01]\d(?=-[0-9a-f]{12}")')


class Conversations:
    def __init__(self, meter: Meter) -> None:
        self._meter, rig, dice = meter, meter.rig, random.Random(1)
        session = rig.session()
        for _ in range(_TURNS):
            rig.complete(session, *recording.three_tools(dice)[:3], copying.SECRET + " is it." * 90)
        self._ten: Any = meter.http.get(f"/backup/sessions/{session.id}").json()

    def size_of(self, turns: int, of: str = "") -> int:
        """The size that gives a session that many turns, in tens."""
        late = self._copy(1000)  # whose numbers have more digits
        return turns // _TURNS * len(json.dumps(late.get(of, late), separators=(",", ":")))

    def entries(self, size: int) -> list[Any]:
        """A transcript of about `size` bytes of JSON."""
        count = size // len(json.dumps(self._copy(1)["transcript"]))
        return [entry for number in range(count) for entry in self._copy(number)["transcript"]]

    def session(
        self, size: int, subagents: int = 0, of: str = "", tenant: str = "default"
    ) -> tuple[str, str]:
        """A session with nearly `size` bytes of JSON, in all or `of` one part, and its last turn.

        That turn has added the later half of the transcript, so a rewind cuts much and keeps much.
        """
        ten, session_id = self._ten, str(uuid.uuid4())
        count = size // self.size_of(_TURNS, of)
        events, records = list[Any](), dict(ten["records"])
        with self._meter.rig.inside():
            session, _ = store_for(tenant).blocking.create(session_id)
            for number in range(count):
                part = self._copy(number)
                session.append(part["transcript"])
                if not of or number == count - 1:  # the emulator slows with every record
                    events += part["events"]
                    records |= part["records"]
            session.append_all(_subagents(ten["transcript"], subagents))
            last = records[turn_name(f"{count * _TURNS:06d}")]["value"]
            last["history_length"] = count // 2 * len(ten["transcript"])
            totals = {"turns": count * _TURNS, "events": len(events)}
            records[LEDGER] = {**records[LEDGER], "value": records[LEDGER]["value"] | totals}
            fields = {"turn_id": last["turn_id"], "tracked": True}
            empty = {"files": [], "removed": [], "fields": fields}
            rest = {"events": events, "records": records, "directories": {"undo/00": empty}}
            copies.write(session, SessionCopy(**ten | rest | {"transcript": []}), {})
        return session_id, last["turn_id"]

    def _copy(self, number: int) -> Any:
        """The ten turns, as if `number` such tens had come before them."""
        ten, events = self._ten, len(self._ten["events"])
        turns = [it for name, it in ten["records"].items() if name.startswith("turn/")]
        text = json.dumps([ten["transcript"], ten["events"], turns])
        text = _UUID.sub(f"{number:08x}", text)
        text = _TURN_NUMBER.sub(lambda it: f"{int(it[0]) + number * _TURNS:06d}", text)
        transcript, log, turns = json.loads(text)
        chained = [it for it in transcript if "parentUuid" in it]
        if number:
            chained[0]["parentUuid"] = f"{number - 1:08x}{chained[-1]['uuid'][8:]}"
        for event in log:
            event["id"] += number * events
        for turn in (it["value"] for it in turns):
            turn["events_after"] += number * events
            turn["last_event_id"] += number * events
            turn["history_length"] += number * len(transcript)
        records = {turn_name(it["value"]["turn_id"]): it for it in turns}
        return {"transcript": transcript, "events": log, "records": records}


@contextmanager
def _stack() -> Iterator[tuple[Meter, Conversations]]:
    with (
        serving(lambda _request: Response(200, b"")) as collector,
        measured_stack(traces=Traces(otlp_endpoint=collector)) as meter,
    ):
        yield meter, Conversations(meter)


def conversations() -> Meter:
    with _stack() as (meter, made):
        most = HISTORY.size_with(STREAM_MIB)
        session_id, turn_id = made.session(most, of="transcript")
        going_back.edit(meter, what := f"A transcript of {most // MIB} MiB", session_id, turn_id)
        most = INHERITED.size_with(STREAM_MIB)
        fork = meter.rig.client.session(made.session(most, of="transcript")[0]).fork()
        going_back.history(meter, f"A fork with a transcript of {most // MIB} MiB", fork.id)

        session_id, _ = made.session(REDACTION.size)
        copying.redact(meter, f"A conversation of {REDACTION.api_mib} MiB", session_id)

        session_id, turn_id = made.session(RESTORE.size * 95 // 100)  # the client adds spaces
        _reads(meter, what := f"A conversation of {RESTORE.api_mib} MiB", session_id, turn_id)
        going_back.history(meter, what, session_id)
        _trace(meter, what, session_id, turn_id)
        copying.restore(meter, what, copying.back_up(meter, what, session_id))
        imported = _import(
            meter, what := f"An import of {IMPORT.api_mib} MiB", made.entries(IMPORT.size)
        )
        meter.request(f"{what}: inherited", "GET", f"/sessions/{imported}/inherited", 200)
    return meter


def largest() -> Meter:
    with _stack() as (meter, made):
        session_id, turn_id = made.session(HISTORY.size, of="transcript")
        what = f"A transcript of {HISTORY.api_mib} MiB"
        going_back.rewind(meter, what, session_id, turn_id)
        copying.fork(meter, what, session_id)

        session_id, _ = made.session(BACKUP.size - MIB, of="transcript")
        copying.back_up(meter, what := f"A transcript of {BACKUP.api_mib} MiB", session_id)
        with meter.measure(f"{what}: purge", "janitor"):
            session = stored(meter.rig, session_id)
            session.delete()
            eventually(lambda: not session.records.get(LEDGER))
            meter.settle()
    return meter


def subagents() -> Meter:
    with _stack() as (meter, made):
        session_id, turn_id = made.session(MIB, MAX_SUBAGENTS)
        what = f"{MAX_SUBAGENTS:,} subagents"
        going_back.rewind(meter, what, session_id, turn_id)
        copying.fork(meter, what, session_id)
        copying.restore(meter, what, copying.back_up(meter, what, session_id))
        copying.redact(meter, what, session_id)
        entries = made.entries(MIB)
        _import(meter, f"{what}: import", entries, subagents=_subagents(entries, MAX_SUBAGENTS))
    return meter


def _subagents(entries: list[Any], count: int) -> dict[Any, list[Any]]:
    said = [it for it in entries if it["type"] in ("user", "assistant")][:8]
    return {f"subagents/agent-{number}": said for number in range(count)}


def _reads(meter: Meter, what: str, session_id: str, turn_id: str) -> None:
    for name, path in {
        "messages": "messages?limit=1000",
        "messages, `view=context`": "messages?view=context",
        "a turn's messages": f"turns/{turn_id}/messages",
        "transcript": "transcript",
        "events": "events?limit=1000",
        "turns": "turns?limit=1000",
    }.items():
        meter.request(f"{what}: {name}", "GET", f"/sessions/{session_id}/{path}", 200)


def _trace(meter: Meter, what: str, session_id: str, turn_id: str) -> None:
    detail = {"id": "1", "tenant": "default", "session_id": session_id, "turn_id": turn_id}
    body = {"detail-type": "turn.completed", "detail": detail}
    event = {"Records": [{"messageId": "1", "body": json.dumps(body)}]}
    with meter.measure(f"{what}: trace", "tracer"):
        reply = meter.rig.stack.functions["tracer"].invoke(event)
    assert not reply["batchItemFailures"]


def _import(meter: Meter, name: str, entries: list[Any], **more: Any) -> str:
    source = {"session_id": str(uuid.uuid4()), "entries": entries, **more}
    body = meter.upload(json.dumps(source).encode())
    return str(meter.request(name, "POST", "/sessions/import", 201, json=body).json()["session_id"])
