"""Logs and metrics. They carry ids and error codes, never prompts, results or credentials."""

import warnings
from enum import StrEnum

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit

NAMESPACE = "Baton"

logger = Logger()
metrics = Metrics(namespace=NAMESPACE)


class Metric(StrEnum):
    """The dashboard and the alarms are built from these names."""

    TURNS_ACCEPTED = "TurnsAccepted"
    TURNS_COMPLETED = "TurnsCompleted"
    TURNS_FAILED = "TurnsFailed"
    HAND_OVERS = "HandOvers"
    WORKER_CRASHES = "WorkerCrashes"
    UNSAVED_TRANSCRIPTS = "UnsavedTranscripts"
    DEAD_LETTERS = "DeadLetters"
    COST_USD = "CostUsd"
    GENERATIONS_PURGED = "GenerationsPurged"
    UNREADABLE_SESSIONS = "UnreadableSessions"


def count(metric: Metric, value: float = 1) -> None:
    metrics.add_metric(metric, MetricUnit.Count, value)


# Most invocations have nothing to count, and Powertools would warn about each one.
warnings.filterwarnings("ignore", "No application metrics to publish")
