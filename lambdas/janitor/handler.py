"""Entry point: the store's own janitor, with Baton's logs and metrics."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from lambdas.runtime.metrics import Metric
from lambdas.runtime.telemetry import count, logger, metrics
from store_adapter import janitor


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, int]:
    report = janitor.handler(event, context)
    count(Metric.GENERATIONS_PURGED, report["purged"])
    count(Metric.UNREADABLE_SESSIONS, report["skipped"])
    logger.info("Tidied", function="janitor", extra=report)
    return report
