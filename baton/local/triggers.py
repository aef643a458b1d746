"""Event source mappings, locally. MiniStack's own would run one message at a time."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from baton.local.emulator import REGION
from baton.local.functions import Function, FunctionError

Filter = Callable[[dict[str, Any]], bool]

_IDLE_SECONDS = 0.5


@dataclass(frozen=True)
class FailedDelivery:
    """Its message stays out of sight, and blocks its group, until its visibility timeout."""

    queue_url: str
    record: dict[str, Any]
    error: FunctionError


class QueueTrigger:
    """Gives each message to the function, several at a time, and deletes it on success."""

    def __init__(
        self,
        sqs: Any,
        queues: dict[str, str],
        function: Function,
        concurrency: int,
        failed: Callable[[FailedDelivery], None],
    ) -> None:
        """`queues` maps each URL to its ARN."""
        self._sqs = sqs
        self._queues = queues
        self._function = function
        self._failed = failed
        self._slots = threading.Semaphore(concurrency)
        self._pool = ThreadPoolExecutor(concurrency)

    def poll(self, nudge: Callable[[], None]) -> None:
        """`nudge` is called as each delivery ends: the function may have sent more."""
        for url, arn in self._queues.items():
            while self._slots.acquire(blocking=False):
                if not (message := self._receive(url)):
                    self._slots.release()
                    break
                delivery = self._pool.submit(self._deliver, url, _record(message, arn))
                delivery.add_done_callback(lambda _: nudge())

    def drain(self) -> None:
        self._pool.shutdown()

    def _receive(self, url: str) -> dict[str, Any] | None:
        with suppress(BotoCoreError, ClientError):
            reply = self._sqs.receive_message(QueueUrl=url, MessageSystemAttributeNames=["All"])
            return next(iter(reply.get("Messages", [])), None)
        return None

    def _deliver(self, url: str, record: dict[str, Any]) -> None:
        try:
            reply = self._function.invoke({"Records": [record]})
            if reply and reply.get("batchItemFailures"):
                raise FunctionError("BatchItemFailure", "The function reported a failure")
            self._sqs.delete_message(QueueUrl=url, ReceiptHandle=record["receiptHandle"])
        except FunctionError as error:
            self._failed(FailedDelivery(url, record, error))
        finally:
            self._slots.release()


def _record(message: dict[str, Any], arn: str) -> dict[str, Any]:
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
        "messageAttributes": {},
        "md5OfBody": message["MD5OfBody"],
        "eventSource": "aws:sqs",
        "eventSourceARN": arn,
        "awsRegion": REGION,
    }


class StreamTrigger:
    """Gives the function the table's records that are `wanted`, as the stack's filters do."""

    def __init__(self, streams: Any, arn: str, function: Function, wanted: Filter) -> None:
        self._wanted = wanted
        self._streams = streams
        self._function = function
        [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
        self._iterator = streams.get_shard_iterator(
            StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="LATEST"
        )["ShardIterator"]

    def poll(self) -> None:
        with suppress(BotoCoreError, ClientError, FunctionError):  # the same records come again
            page = self._streams.get_records(ShardIterator=self._iterator)
            wanted = [
                {"eventName": record["eventName"], "dynamodb": {"Keys": record["dynamodb"]["Keys"]}}
                for record in page["Records"]
                if self._wanted(record)
            ]
            if wanted:
                self._function.invoke({"Records": wanted})
            self._iterator = page["NextShardIterator"]


@contextmanager
def polling(poll: Callable[[], None], nudge: threading.Event | None = None) -> Iterator[None]:
    """Call `poll` twice a second, and at once whenever `nudge` is set."""
    wake, stopping = nudge or threading.Event(), threading.Event()

    def loop() -> None:
        while not stopping.is_set():
            wake.clear()
            poll()
            wake.wait(_IDLE_SECONDS)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        wake.set()
        thread.join()
