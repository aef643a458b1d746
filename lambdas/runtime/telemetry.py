"""Logs and metrics. They carry ids and error codes, never prompts, results or credentials."""

import warnings

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit

from lambdas.runtime.metrics import NAMESPACE, Metric

logger = Logger()
metrics = Metrics(namespace=NAMESPACE)


def count(metric: Metric, value: float = 1) -> None:
    metrics.add_metric(metric, MetricUnit.Count, value)


# Most invocations have nothing to count, and Powertools would warn about each one.
warnings.filterwarnings("ignore", "No application metrics to publish")
