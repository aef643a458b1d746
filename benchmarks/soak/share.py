"""Watches how many of each tenant's sessions run a CLI at the same moment."""

from collections import Counter
from contextlib import suppress

import psutil

from baton.local.stack import STORAGE
from lambdas.tenants.fair_share_store import SHARE
from tests.kit.rig import Rig


def running(rig: Rig) -> Counter[str]:
    found = []
    for environment in rig.stack.functions["worker"].environments():
        with suppress(psutil.NoSuchProcess):
            if (job := environment.invocation) and psutil.Process(
                environment.process.pid
            ).children():
                found.append((environment, job))
    # Looking takes time. Count only those that still ran when the last one was found.
    jobs = (job.event for environment, job in found if environment.invocation is job)
    return Counter({job["session_id"]: job["tenant"] for job in jobs}.values())


def left_over(rig: Rig) -> list[dict[str, object]]:
    """The places and tickets that are stored now."""
    scan = rig.stack.emulator.client("dynamodb").get_paginator("scan")
    items = (it for page in scan.paginate(TableName=STORAGE.table_name) for it in page["Items"])
    return [it for it in items if it["pk"]["S"].startswith(SHARE.prefix)]
