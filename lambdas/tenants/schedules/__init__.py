"""A tenant's schedules. The record is the truth; an entry in EventBridge Scheduler only wakes it.

An entry is made before its record and removed after it, so a crash leaves at worst an entry with
no record, which removes itself when it next fires.

Small index items beside the records list a session's schedules, and a user's follow-ups.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from lambdas.runtime import dynamodb
from lambdas.runtime.settings import DEFAULT_AGENT, PROJECT, SchedulerTarget
from lambdas.runtime.stores import client, store_for
from lambdas.tenants.schedules import timing
from lambdas.turns.models import Failure, Model, Prompt, Stored
from store_adapter import SessionNotFoundError, encode, explained

MAX_SCHEDULES = 100
SCHEDULED_TIME = "<aws.scheduler.scheduled-time>"
PARTITION_PREFIX = "#schedules/"
"""No namespace starts with "#", so no tenant's credentials reach these."""

_PREFIX = "schedule/"
_NEW = "attribute_not_exists(pk)"
_COUNTED = "attribute_exists(pk) AND attribute_not_exists(uncounted)"


class TooManySchedulesError(Exception):
    pass


class LastRun(Stored):
    """`at` is the slot's time, or the request's. With an `error`, no turn was started."""

    at: str
    session_id: str | None = None
    turn_id: str | None = None
    error: Failure | None = None


class Schedule(Stored):
    schedule_id: str
    tenant: str
    digest: str
    """Of the request that made it."""
    cron: str | None = None
    at: str | None = None
    timezone: str = "UTC"
    prompt: Prompt
    agent: str = DEFAULT_AGENT
    user: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    session_id: str | None = None
    arranged_by_turn: str | None = None
    """Set for a follow-up: the turn whose tool asked for it."""
    paused: bool = False
    last_run: LastRun | None = None

    def next_after(self, now: datetime) -> datetime | None:
        if self.paused:
            return None
        if self.cron:
            return timing.next_slot(self.cron, self.timezone, now)
        at = datetime.fromisoformat(str(self.at))
        return at if at > now else None

    def counts(self, now: datetime) -> bool:
        """Toward the tenant's limit. Follow-ups have limits of their own, in their session."""
        return not self.arranged_by_turn and (not self.at or datetime.fromisoformat(self.at) > now)

    @property
    def has_yet_to_run(self) -> bool:
        """A follow-up is not counted: it must be due before its session could expire."""
        has_run = self.at and self.last_run and self.last_run.at >= self.at
        return not (self.arranged_by_turn or has_run)

    @property
    def entry(self) -> str:
        """Its name in Scheduler. Two requests that race for one id have an entry each."""
        parts = [encode(self.tenant), self.schedule_id, self.digest]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:40]


class Slot(Model):
    """What Scheduler sends when a schedule is due. It holds ids and times, and no prompt."""

    namespace: str
    schedule_id: str
    entry: str
    entered_at: float
    at: str = SCHEDULED_TIME


class Schedules:
    def __init__(self, namespace: str) -> None:
        self._partition = PARTITION_PREFIX + namespace
        self._count_key = {"pk": self._partition, "sk": "count"}
        self._table = store_for(namespace, retry_seconds=5).backend

    @classmethod
    def of(cls, tenant: str) -> "Schedules":
        return cls(encode(tenant))

    def get(self, schedule_id: str) -> Schedule | None:
        item = self._table.get(self._key(schedule_id))
        return _schedule(item) if item else None

    def all(self, after: str | None = None) -> Iterator[Schedule]:
        return map(_schedule, self._query(_PREFIX, after))

    def of_session(self, session_id: str, after: str | None = None) -> Iterator[Schedule]:
        return self._indexed(_session_index(session_id), after)

    def follow_ups_of(self, user: str, after: str | None = None) -> Iterator[Schedule]:
        return self._indexed(_user_index(user), after)

    def create(self, schedule: Schedule) -> Schedule:
        """Returns the schedule that has this id, which an earlier request may have made."""
        stored = self._create(schedule)
        self._pin_session(stored)
        return stored

    def _create(self, schedule: Schedule) -> Schedule:
        _create_entry(schedule)
        if self._insert(schedule):
            return schedule
        existing = self.get(schedule.schedule_id)
        if existing is None:
            self._uncount_past()
            if self._insert(schedule):
                return schedule
            existing = self.get(schedule.schedule_id)
        if existing is None or existing.entry != schedule.entry:
            remove_entry(schedule.entry)
        if existing is None:
            raise TooManySchedulesError
        return existing

    def pause(self, schedule_id: str, paused: bool) -> Schedule | None:
        """A paused schedule has no entry, so nothing runs for it."""
        self._update(schedule_id, "SET paused = :paused", paused=paused)
        settled, schedule = None, self.get(schedule_id)
        # Another request may change the record meanwhile, and reach Scheduler before this one.
        while schedule and schedule.paused != settled:
            settled = schedule.paused
            if schedule.paused:
                remove_entry(schedule.entry)
            else:
                _create_entry(schedule)
            schedule = self.get(schedule_id)
        if schedule:
            self._pin_session(schedule)
        return schedule

    def replace_prompt(self, schedule: Schedule, prompt: Prompt) -> None:
        text = stored_json(schedule.but(prompt=prompt).stored())
        self._update(schedule.schedule_id, "SET schedule = :text", text=text)

    def record_run(self, schedule: Schedule, run: LastRun) -> None:
        """A slot that is delivered late does not hide a newer one."""
        self._update(
            schedule.schedule_id,
            "SET last_run = :run, last_at = :at",
            " AND (attribute_not_exists(last_at) OR last_at <= :at)",
            run=stored_json(run.stored()),
            at=run.at,
        )
        self._pin_session(schedule)

    def delete(self, schedule: Schedule) -> None:
        key, indexes = self._key(schedule.schedule_id), self._index_keys(schedule)
        unlisted = [dynamodb.delete(each) for each in indexes]
        # A schedule only ever stops counting, so if neither of these holds, it is gone.
        if not self._table.transact(dynamodb.delete(key, _COUNTED), self._count(-1), *unlisted):
            self._table.transact(dynamodb.delete(key, "attribute_exists(uncounted)"), *unlisted)
        remove_entry(schedule.entry)
        self._pin_session(schedule)

    def erase(self, user: str | None) -> None:
        """Remove one user's schedules, or with None the tenant's. Safe to repeat."""
        for schedule in self.all():
            if user is None or schedule.user == user:
                self.delete(schedule)
        self._table.write(dynamodb.delete(self._count_key, "schedules = :zero", zero=0))

    def _pin_session(self, changed: Schedule) -> None:
        """A session does not expire while a schedule has yet to run in it."""
        if changed.session_id is None or changed.arranged_by_turn:
            return
        sessions, pinned = store_for(changed.tenant, retry_seconds=5).blocking, None
        # Another request may change the session's schedules meanwhile, and reach its head first.
        while pinned != (
            pinned := any(it.has_yet_to_run for it in self.of_session(changed.session_id))
        ):
            with suppress(SessionNotFoundError):
                sessions.get(changed.session_id).pin(pinned)

    def _insert(self, schedule: Schedule) -> bool:
        item = {**self._key(schedule.schedule_id), "schedule": stored_json(schedule.stored())}
        also = [dynamodb.put(each) for each in self._index_keys(schedule)]
        if schedule.counts(datetime.now(UTC)):
            return self._table.transact(dynamodb.put(item, _NEW), self._count(1), *also)
        return self._table.transact(dynamodb.put({**item, "uncounted": True}, _NEW), *also)

    def _uncount_past(self) -> None:
        """One-off schedules stop counting once their time has passed. Only the limit needs this."""
        for item in self._query(_PREFIX, None):
            if "uncounted" not in item and not _schedule(item).counts(datetime.now(UTC)):
                key = {"pk": item["pk"], "sk": item["sk"]}
                mark = dynamodb.update(key, "SET uncounted = :yes", _COUNTED, yes=True)
                self._table.transact(mark, self._count(-1))

    def _query(self, prefix: str, after: str | None) -> Iterator[dict[str, Any]]:
        key = dynamodb.typed({"pk": self._partition, "sk": f"{prefix}{after}"})
        start: Any = {"ExclusiveStartKey": key} if after else {}
        return self._table.query(self._partition, prefix, **start)

    def _indexed(self, index: str, after: str | None) -> Iterator[Schedule]:
        ids = (item["sk"].removeprefix(index) for item in self._query(index, after))
        return filter(None, map(self.get, ids))

    def _index_keys(self, schedule: Schedule) -> list[dict[str, str]]:
        indexes = [_session_index(schedule.session_id)] if schedule.session_id else []
        if schedule.arranged_by_turn and schedule.user:
            indexes.append(_user_index(schedule.user))
        return [{"pk": self._partition, "sk": each + schedule.schedule_id} for each in indexes]

    def _key(self, schedule_id: str) -> dict[str, str]:
        return {"pk": self._partition, "sk": _PREFIX + schedule_id}

    def _count(self, change: int) -> dynamodb.Action:
        return dynamodb.update(
            self._count_key,
            "ADD schedules :change",
            "attribute_not_exists(schedules) OR schedules <= :room",
            change=change,
            room=MAX_SCHEDULES - change,
        )

    def _update(self, schedule_id: str, expression: str, also: str = "", **values: Any) -> None:
        condition = f"attribute_exists(pk){also}"
        self._table.write(dynamodb.update(self._key(schedule_id), expression, condition, **values))


def remove_with_sessions(stream_records: Iterable[dict[str, Any]]) -> None:
    """Delete the schedules of each session that these records of the table's stream purge."""
    for record in stream_records:
        keys = record["dynamodb"]["Keys"]
        namespace, _, project = keys["pk"]["S"].partition("/")
        is_head = project in (PROJECT, f"{PROJECT}/#.deleted") and not namespace.startswith("#")
        if record["eventName"] != "REMOVE" or not is_head:
            continue
        schedules, session_id = Schedules(namespace), keys["sk"]["S"]
        for schedule in schedules.of_session(session_id):
            # Its head may only have moved: it was deleted, or restored, or both since.
            live = store_for(schedule.tenant).blocking
            if not any(store.find(session_id) for store in (live, live.deleted, live)):
                schedules.delete(schedule)


def remove_entry(name: str) -> None:
    scheduler = client("scheduler")
    with (
        explained("scheduler:DeleteSchedule"),
        suppress(scheduler.exceptions.ResourceNotFoundException),
    ):
        scheduler.delete_schedule(Name=name, GroupName=SchedulerTarget.read().schedule_group)


def _create_entry(schedule: Schedule) -> None:
    if (due := schedule.next_after(datetime.now(UTC))) is None:
        return
    scheduler, target, cron = client("scheduler"), SchedulerTarget.read(), schedule.cron
    slot = Slot(
        namespace=encode(schedule.tenant),
        schedule_id=schedule.schedule_id,
        entry=schedule.entry,
        entered_at=time.time(),
    )
    with explained("scheduler:CreateSchedule"), suppress(scheduler.exceptions.ConflictException):
        scheduler.create_schedule(
            Name=schedule.entry,
            GroupName=target.schedule_group,
            Description=cron or schedule.at,
            ScheduleExpression=timing.cron_expression(cron) if cron else timing.at_expression(due),
            ScheduleExpressionTimezone=schedule.timezone if cron else "UTC",
            FlexibleTimeWindow={"Mode": "OFF"},
            ActionAfterCompletion="NONE" if cron else "DELETE",
            Target={
                "Arn": target.slot_queue_arn,
                "RoleArn": target.schedule_role_arn,
                "Input": slot.model_dump_json(),
                "DeadLetterConfig": {"Arn": target.slot_dead_letters_arn},
            },
        )


def _session_index(session_id: str) -> str:
    return f"session/{encode(session_id)}/"


def _user_index(user: str) -> str:
    return f"user/{encode(user)}/"


def _schedule(item: dict[str, Any]) -> Schedule:
    """What changes has an attribute of its own, so that a run and a pause never collide."""
    fields = json.loads(item["schedule"])
    if "paused" in item:
        fields["paused"] = item["paused"]
    if "last_run" in item:
        fields["last_run"] = json.loads(item["last_run"])
    return Schedule(**fields)


def stored_json(value: object) -> str:
    """Escapes only what JSON or UTF-8 cannot hold, so that an item is no larger than it need be."""
    text = json.dumps(value, default=dict, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()
