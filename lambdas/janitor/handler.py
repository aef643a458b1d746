"""Entry point: erasures, and the store's own janitor, with Baton's logs and metrics."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from lambdas.runtime.metrics import Metric
from lambdas.runtime.telemetry import count, logger, metrics
from lambdas.tenants import erasure
from lambdas.tenants.schedules.store import remove_with_sessions
from store_adapter import SessionStoreError, janitor

# An erasure leaves this much of the invocation to the purges that came with it, or to the sweep.
_RESERVE_MS = 300_000


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, int]:
    due = "Records" not in event or any(map(erasure.is_order, event["Records"]))
    failures = _erase(context) if due else []
    report = janitor.handler(event, context)
    count(Metric.GENERATIONS_PURGED, report["purged"])
    count(Metric.UNREADABLE_SESSIONS, report["skipped"])
    logger.info("Tidied", function="janitor", extra=report)
    remove_with_sessions(event.get("Records", []))
    if failures:
        raise failures[0]
    return report


def _erase(context: LambdaContext) -> list[SessionStoreError]:
    """An order that fails stays for the next try, and holds up no other."""
    failures = []
    for order in erasure.outstanding():
        try:
            finished = order.carry_out(lambda: context.get_remaining_time_in_millis() < _RESERVE_MS)
        except SessionStoreError as error:
            logger.error("Erasure failed", order=order.id, tenant=order.tenant, error=str(error))
            failures.append(error)
        else:
            logger.info("Erasure", order=order.id, tenant=order.tenant, finished=finished)
            if not finished:
                break
    return failures
