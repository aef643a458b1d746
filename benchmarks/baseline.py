"""The obvious store: one S3 object for each append; a load lists them and gets each one."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from claude_agent_sdk import SessionKey, SessionListSubkeysKey, SessionStoreEntry

PARALLEL_GETS = 16


class ObjectPerAppend:
    def __init__(self, s3: Any, bucket: str) -> None:
        self._s3 = s3
        self._bucket = bucket

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        name = f"{key['session_id']}/main/{time.time_ns()}"
        self._s3.put_object(Bucket=self._bucket, Key=name, Body="\n".join(map(json.dumps, entries)))

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        with ThreadPoolExecutor(PARALLEL_GETS) as pool:
            parts = pool.map(self._get, self._list(f"{key['session_id']}/main/"))
            return [entry for part in parts for entry in part] or None

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        return self._list(f"{key['session_id']}/subagents/")

    def _list(self, prefix: str) -> list[str]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix
        )
        return [each["Key"] for page in pages for each in page.get("Contents", [])]

    def _get(self, name: str) -> list[SessionStoreEntry]:
        body = self._s3.get_object(Bucket=self._bucket, Key=name)["Body"].read()
        return [json.loads(line) for line in body.splitlines()]
