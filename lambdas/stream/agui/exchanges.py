"""What is stored about a thread, beside its session's turns."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from lambdas.service.access.caller import digest
from lambdas.service.turns import existing
from lambdas.stream.agui.run import RunRequest
from lambdas.turns.models import Stored, Turn
from lambdas.turns.reader import TurnReader
from store_adapter import Put, Records, encode


class MessageRecord(Stored):
    """A user message that became a turn. Ids are `encode`d, since the front end chooses them.

    For a turn that did not come from a run, the first three fields are empty.
    """

    message_id: str
    digest: str
    run_id: str
    turn_id: str
    ended_run_id: str | None = None
    """The first run that received the end of the turn."""
    detached: bool = False
    """A run ended while the turn still had work to do, so the user has not stopped it."""


class Exchange(NamedTuple):
    """A turn, and the record of the message that started it."""

    turn: Turn
    record: MessageRecord

    @property
    def from_run(self) -> bool:
        return bool(self.record.run_id)

    @property
    def history_id(self) -> str:
        """The user message's id in the history: the front end's own, unless that was hashed."""
        own = self.record.message_id
        return own if own and encode(own) == own else f"{self.turn.turn_id}-prompt"

    @property
    def message_ids(self) -> set[str]:
        return {self.record.message_id, self.history_id}


class Exchanges:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._reader = TurnReader(records)

    def get(self, turn_id: str) -> Exchange:
        [exchange] = self._with_records([existing(self._reader, turn_id)])
        return exchange

    def newest_first(self, page_size: int = 10) -> Iterator[Exchange]:
        turns = self._reader.turns(None, page_size=page_size, reverse=True)
        while page := list(islice(turns, page_size)):
            yield from self._with_records(page)

    def of_run(self, run: RunRequest) -> Exchange | None:
        """The exchange that this very run was for, if it has been sent before."""
        receipt = self._records.get(_receipt_name(run))
        return self.get(receipt.value) if receipt else None

    def add(self, turn: Turn, run: RunRequest, *, under_its_id: bool) -> Exchange:
        """A message whose id an earlier turn still has goes by its `history_id`."""
        record = MessageRecord(
            message_id=encode(run.message.id) if under_its_id else "",
            digest=run.digest,
            run_id=encode(run.run_id),
            turn_id=turn.turn_id,
        )
        self._records.commit(_put(record), Put(_receipt_name(run), turn.turn_id))
        return Exchange(turn, record)

    def add_run(self, exchange: Exchange, run: RunRequest) -> None:
        self._records.commit(Put(_receipt_name(run), exchange.turn.turn_id))

    def save(self, record: MessageRecord) -> None:
        self._records.commit(_put(record), touch=False)

    def _with_records(self, turns: Iterable[Turn]) -> Iterator[Exchange]:
        by_name = {_record_name(turn.turn_id): turn for turn in turns}
        found = self._records.get_many(by_name)
        for name, turn in by_name.items():
            blank = {"message_id": "", "digest": "", "run_id": "", "turn_id": turn.turn_id}
            yield Exchange(turn, MessageRecord(**found[name].value if name in found else blank))


def _put(record: MessageRecord) -> Put:
    return Put(_record_name(record.turn_id), record.stored())


def _record_name(turn_id: str) -> str:
    return f"agui/{turn_id}"


def _receipt_name(run: RunRequest) -> str:
    return f"agui-run/{digest(run.run_id, run.message.id, run.digest)}"
