"""The movable clock. It has a stack of its own, since time cannot be moved back."""

from datetime import datetime, timedelta

import pytest

from baton import BatonError
from tests.kit.director import bash
from tests.kit.rig import rigged


@pytest.mark.slow
def test_a_days_timers_and_schedules_run_when_the_clock_is_moved():
    with rigged() as rig:
        session, start = rig.session(), rig.stack.now()
        waiting = rig.run(session, bash("true"), "went on")
        schedule = rig.client.create_schedule(rig.plan("woke"), at=start + timedelta(hours=30))

        rig.stack.advance(timedelta(hours=23))
        assert session.turn(waiting.turn_id).status == "waiting"
        rig.stack.advance(timedelta(hours=2))  # past the approval's timeout
        turn = session.turn(waiting.turn_id)
        assert (turn.result, turn.failed_attempts) == ("went on", 0)
        assert datetime.fromisoformat(turn.finished_at) > start + timedelta(hours=25)
        assert rig.client.schedule(schedule.schedule_id).last_run is None
        assert rig.director.requests[turn.prompt][-1].cached_bytes == 0

        rig.stack.advance(timedelta(hours=5))
        run = rig.client.schedule(schedule.schedule_id).last_run
        assert rig.client.session(run.session_id).turn(run.turn_id).result == "woke"
        *_, last = session.stream(session.send(rig.plan("streamed")))
        assert last.data["status"] == "completed"
        with pytest.raises(BatonError, match="only moves forward"):
            rig.stack.advance(timedelta(hours=-1))
