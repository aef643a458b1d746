"""A session from the real CLI, as the appends that the SDK made in each turn."""

import argparse
import json
import random
import re
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from claude_agent_sdk import InMemorySessionStore, SessionKey, SessionStoreEntry, query

from baton.local.model import scripted_model
from tests.kit.director import Director, bash, call, cli_options

TURNS = 40

Append = list[SessionStoreEntry]
Recording = list[list[Append]]


class _Recorder(InMemorySessionStore):
    def __init__(self) -> None:
        super().__init__()
        self.turns: Recording = []

    async def append(self, key: SessionKey, entries: Append) -> None:
        self.turns[-1].append(list(entries))
        await super().append(key, entries)


def three_tools(dice: random.Random) -> list[Any]:
    """A turn's steps. Its text is Python's own source, so that it compresses as real work does."""
    library = sorted(Path(argparse.__file__).parent.glob("[a-z]*.py"))
    source = dice.choice([path for path in library if path.stat().st_size > 30_000])
    text, start = source.read_text(), dice.randrange(1, 500)
    return [
        bash(f"sed -n {start},{start + 40}p {source}"),
        call("Write", file_path=f"notes-{dice.getrandbits(32)}.py", content=text[9000:10_000]),
        bash(f"grep -n -m 15 'def ' {source}"),
        text[20_000:20_600],
    ]


async def record(directory: Path, flush: Literal["eager", "batched"]) -> Recording:
    director, store, dice, session_id = Director(), _Recorder(), random.Random(1), str(uuid.uuid4())
    with scripted_model(director) as url:
        options = cli_options(url, directory, session_store=store, session_store_flush=flush)
        for turn in range(TURNS):
            store.turns.append([])
            which: Any = {"resume" if turn else "session_id": session_id}
            prompt = director.plan(*three_tools(dice))
            async for _ in query(prompt=prompt, options=replace(options, **which)):
                pass
    return store.turns


def copy(append: Append, number: float) -> Append:
    """The same entries under other uuids."""

    def renamed(match: re.Match[str]) -> str:
        return str(uuid.uuid5(uuid.UUID(match[0]), str(number)))

    text = re.sub(r'(?<=[Uu]uid": ")[0-9a-f-]{36}', renamed, json.dumps(append))
    return list(json.loads(text))


def wider(recording: Recording, times: int) -> Recording:
    """As many appends, each `times` as large. The additions come from other turns."""
    appends = [append for turn in recording for append in turn]
    dice = random.Random(2)
    return [
        [
            own + [e for _ in range(1, times) for e in copy(dice.choice(appends), dice.random())]
            for own in turn
        ]
        for turn in recording
    ]
