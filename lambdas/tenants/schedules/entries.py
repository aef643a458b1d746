"""A schedule's entry in EventBridge Scheduler, which only wakes it."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from lambdas.runtime.settings import SchedulerTarget
from lambdas.runtime.stores import client
from lambdas.tenants.schedules import Schedule, Slot, timing
from store_adapter import encode, explained


def remove_entry(name: str) -> None:
    scheduler = client("scheduler")
    with (
        explained("scheduler:DeleteSchedule"),
        suppress(scheduler.exceptions.ResourceNotFoundException),
    ):
        scheduler.delete_schedule(Name=name, GroupName=SchedulerTarget.read().schedule_group)


def create_entry(schedule: Schedule) -> None:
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
