"""The scheduler function, which starts the turn of a schedule that is due."""

from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_event_sources as sources
from constructs import Construct

from infra.data.schedules import SLOT_TIMEOUT
from infra.data_stack import DataStack
from infra.functions.base import baton_function
from infra.queues import WakeUpQueues
from infra.settings import Settings
from infra.sizes import SCHEDULER_MIB


def scheduler_function(
    scope: Construct, settings: Settings, data: DataStack, queues: WakeUpQueues
) -> lambda_.Function:
    function = baton_function(
        scope,
        "scheduler",
        settings,
        memory_size=SCHEDULER_MIB,
        timeout=SLOT_TIMEOUT,
    )
    data.storage.grant_read_write(function)
    queues.turns.grant_send_messages(function)
    function.add_event_source(
        sources.SqsEventSource(
            data.scheduling.slots, batch_size=1, max_concurrency=5, report_batch_item_failures=True
        )
    )
    return function
