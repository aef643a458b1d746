"""A follow-up's schedule: made from the record that a tool left, and removed with a rewind."""

import time
from datetime import UTC, datetime

from lambdas.runtime.times import timestamp
from lambdas.service import turns
from lambdas.service.access.caller import Caller
from lambdas.tenants import follow_ups
from lambdas.tenants.follow_ups import FollowUp
from lambdas.tenants.schedules import Schedule
from lambdas.tenants.schedules.store import Schedules
from store_adapter import SessionHandle


def create_schedule(caller: Caller, session_id: str, schedule_id: str) -> None:
    """Safe to repeat. The session names the user, so a tool cannot act as another."""
    schedules, session = Schedules(caller.tenant), caller.find(session_id)
    if session is None or not (follow_up := due(caller, session, schedule_id)):
        return
    repository, now = caller.repository(session), datetime.now(UTC)
    profile, turn = repository.profile()[0], turns.existing(repository, follow_up.turn_id)
    schedule = schedules.get(schedule_id) or schedules.create(
        Schedule(
            schedule_id=schedule_id,
            tenant=caller.tenant,
            digest=session.records.generation,
            at=timestamp(int(max(follow_up.at, now.timestamp() + 1))),
            prompt=str(follow_up.prompt),
            agent=profile.agent,
            user=profile.acts_for(turn),
            session_id=session_id,
            arranged_by_turn=follow_up.turn_id,
        ),
        now,
    )
    # A purge or a rewind that came meanwhile found no schedule to remove.
    session = caller.find(session_id) or caller.find_deleted(session_id)
    if session is None or _is_rewound(caller, session, follow_up.turn_id):
        delete(caller, schedule)


def resume(caller: Caller, session: SessionHandle) -> None:
    """After an undelete: what fell due meanwhile does not run, and the rest get schedules."""
    for schedule_id, follow_up in follow_ups.all_pending(session.records).items():
        if follow_up.at > time.time():
            create_schedule(caller, session.session_id, schedule_id)
        elif not (it := Schedules(caller.tenant).get(schedule_id)) or it.last_run:
            follow_ups.finish(session.records, schedule_id)


def due(caller: Caller, session: SessionHandle, schedule_id: str) -> FollowUp | None:
    """The follow-up, unless it has run, was deleted, or its turn was rewound."""
    follow_up = follow_ups.pending(session.records, schedule_id)
    if follow_up and _is_rewound(caller, session, follow_up.turn_id):
        follow_ups.finish(session.records, schedule_id)
        return None
    return follow_up


def finish(caller: Caller, schedule: Schedule) -> None:
    """If it is a follow-up, free its place in its session."""
    if schedule.arranged_by_turn and schedule.session_id:
        session = caller.find(schedule.session_id) or caller.find_deleted(schedule.session_id)
        if session:
            follow_ups.finish(session.records, schedule.schedule_id)


def delete(caller: Caller, schedule: Schedule) -> None:
    finish(caller, schedule)
    Schedules(caller.tenant).delete(schedule)


def remove_rewound(caller: Caller, session: SessionHandle) -> None:
    """Call it after a rewind. One that a crash leaves here is still never run."""
    for schedule in Schedules(caller.tenant).of_session(session.session_id):
        if schedule.arranged_by_turn and _is_rewound(caller, session, schedule.arranged_by_turn):
            delete(caller, schedule)


def _is_rewound(caller: Caller, session: SessionHandle, turn_id: str) -> bool:
    turn = caller.repository(session).turn(turn_id)
    return turn is None or turn.rewound
