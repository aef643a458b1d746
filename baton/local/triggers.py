"""Event source mappings, locally. MiniStack's own would run one message at a time."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from baton.local.functions import Function, FunctionError

_IDLE_SECONDS = 0.5


class QueueTrigger:
    """Gives each message to the function, several at a time, and deletes it on success."""

    def __init__(
        self, sqs: Any, queues: dict[str, str], function: Function, concurrency: int
    ) -> None:
        """`queues` maps each URL to its ARN."""
        self._sqs = sqs
        self._queues = queues
        self._function = function
        self._slots = threading.Semaphore(concurrency)
        self._pool = ThreadPoolExecutor(concurrency)
        self.nudge = threading.Event()

    def poll(self) -> None:
        for url, arn in self._queues.items():
            while self._slots.acquire(blocking=False):
                try:
                    messages = self._sqs.receive_message(QueueUrl=url).get("Messages")
                except (BotoCoreError, ClientError):
                    messages = None
                if not messages:
                    self._slots.release()
                    break
                self._pool.submit(self._deliver, url, arn, messages[0])

    def drain(self) -> None:
        self._pool.shutdown()

    def _deliver(self, url: str, arn: str, message: dict[str, Any]) -> None:
        receipt = {"QueueUrl": url, "ReceiptHandle": message["ReceiptHandle"]}
        try:
            self._function.invoke({"Records": [{"body": message["Body"], "eventSourceARN": arn}]})
            self._sqs.delete_message(**receipt)
        except FunctionError:
            # Lambda would leave the message for its whole visibility timeout.
            self._sqs.change_message_visibility(**receipt, VisibilityTimeout=1)
        finally:
            self._slots.release()
            self.nudge.set()


class StreamTrigger:
    """Gives the table's REMOVE records to the function."""

    def __init__(self, streams: Any, arn: str, function: Function) -> None:
        self._streams = streams
        self._function = function
        [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
        self._iterator = streams.get_shard_iterator(
            StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="LATEST"
        )["ShardIterator"]

    def poll(self) -> None:
        with suppress(BotoCoreError, ClientError, FunctionError):  # the same records come again
            page = self._streams.get_records(ShardIterator=self._iterator)
            removed = [
                {"eventName": "REMOVE", "dynamodb": {"Keys": record["dynamodb"]["Keys"]}}
                for record in page["Records"]
                if record["eventName"] == "REMOVE"
            ]
            if removed:
                self._function.invoke({"Records": removed})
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
