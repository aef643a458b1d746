"""Follows a turn's stream as a phone on a bad network does: it drops, and reconnects."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

DROP_CHANCE = 0.2
LONGEST_SECONDS = 20


class Follower:
    """
    Attributes:
        events: What arrived for each turn, as it arrived.
    """

    def __init__(self, url: str, tenant: str, session_id: str, dice: random.Random) -> None:
        base = f"{url}/v1/sessions/{session_id}/turns"
        self._http = httpx.Client(base_url=base, headers={"X-Tenant-Id": tenant}, timeout=60)
        self._dice = dice
        self.events: dict[str, list[dict[str, Any]]] = {}
        self.drops = 0

    def connect(self, turn_id: str) -> Iterator[dict[str, Any]]:
        """The events of one connection, from where the last one ended."""
        seen = self.events.setdefault(turn_id, [])
        headers = {"Last-Event-ID": str(seen[-1]["id"])} if seen else {}
        with (
            suppress(httpx.TransportError),
            self._http.stream("GET", f"/{turn_id}/stream", headers=headers) as reply,
        ):
            if reply.is_server_error:
                time.sleep(0.2)
                return
            hang_up = time.monotonic() + LONGEST_SECONDS
            for line in reply.raise_for_status().iter_lines():
                if time.monotonic() > hang_up:
                    return
                if line.startswith("data: "):
                    seen.append(json.loads(line.removeprefix("data: ")))
                    yield seen[-1]
                    if self._dice.random() < DROP_CHANCE:
                        self.drops += 1
                        return
