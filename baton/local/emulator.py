"""MiniStack on loopback, and an environment that can reach nothing else."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any, TextIO

import botocore.session
import urllib3
from botocore.config import Config
from botocore.loaders import Loader

from baton.local.serving import listening
from baton_client import BatonError

REGION = "us-east-1"
_ONE_AT_A_TIME = threading.Lock()  # a botocore session is not safe to share
_CONFIG = Config(
    proxies={}, retries={"total_max_attempts": 1}, max_pool_connections=32, user_agent="baton"
)


def built_environment(home: Path) -> dict[str, str]:
    """For child processes: none of the surrounding credentials, settings or home directory."""
    home.mkdir(parents=True, exist_ok=True)
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def loopback_client(service: Any, url: str) -> Any:
    """A boto3 client that reads no `AWS_*` variable and no file in the home directory."""
    with _ONE_AT_A_TIME:
        return _session().create_client(
            service,
            region_name=REGION,
            endpoint_url=url,
            aws_access_key_id="local",
            aws_secret_access_key="local",
            config=_CONFIG,
        )


@cache  # a session and its parsed models are most of the cost of a client
def _session() -> botocore.session.Session:
    defaults = botocore.session.Session.SESSION_VARIABLES
    unset: Any = {name: (None, None, spec[2], spec[3]) for name, spec in defaults.items()}
    unset["config_file"] = unset["credentials_file"] = (None, None, os.devnull, None)
    session = botocore.session.Session(unset)
    models = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    session.register_component("data_loader", models)
    return session


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Emulator:
    url: str
    environment: dict[str, str]
    _subscribers: dict[str, list[threading.Event]] = field(default_factory=dict)

    def client(self, service: str) -> Any:
        return loopback_client(service, self.url)

    def call(self, target: str, **parameters: Any) -> dict[str, Any]:
        """A call in AWS's JSON protocol, for polls, where boto3 would be most of the cost.

        Raises urllib3's `HTTPError`.
        """
        headers = {"X-Amz-Target": target, "Content-Type": "application/x-amz-json-1.0"}
        reply = self._connections.urlopen("POST", "/", json.dumps(parameters).encode(), headers)
        if reply.status != HTTPStatus.OK:
            raise urllib3.exceptions.HTTPError(f"{target} failed: {reply.data!r}")
        return dict(reply.json())

    @cached_property
    def _connections(self) -> urllib3.HTTPConnectionPool:
        return urllib3.connection_from_url(self.url, maxsize=32, retries=False, timeout=60)

    def subscribe(self, subject: str) -> threading.Event:
        """An event that each write sets. `subject` is "dynamodb", "scheduler" or a queue's URL."""
        self._subscribers.setdefault(subject, []).append(written := threading.Event())
        return written

    def relay(self, announcements: TextIO) -> None:
        """Notify the subscribers of each write that MiniStack announces, until it stops."""
        with announcements, suppress(ConnectionError):
            for subject in announcements:
                for written in self._subscribers.get(subject.rstrip(), ()):
                    written.set()


@contextmanager
def ministack(
    directory: Path,
    *,
    persist: bool = False,
    port: int | None = None,
    extra: dict[str, str] | None = None,
) -> Iterator[Emulator]:
    """With `persist`, the data in `directory` is loaded now and saved when the block ends."""
    listener = listening(port or 0)
    port = listener.getsockname()[1]
    url, base = f"http://127.0.0.1:{port}", built_environment(directory / "home")
    settings = {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "LOG_LEVEL": "WARNING",
        "PERSIST_STATE": str(int(persist)),
        "S3_PERSIST": str(int(persist)),
        "STATE_DIR": str(directory / "state"),
        "S3_DATA_DIR": str(directory / "s3"),
        "TMPDIR": base["HOME"],
        # MiniStack tidies up containers when it starts and stops. Ours has none.
        "DOCKER_HOST": f"unix://{directory}/no-docker",
    }
    log, script = directory / "ministack.log", Path(__file__).with_name("ministack_main.py")
    ours, theirs = socket.socketpair()
    with listener, theirs, log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", str(script), str(listener.fileno())],
            env={**base, **settings, **(extra or {})},
            pass_fds=[listener.fileno()],
            stdin=theirs.fileno(),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C must reach it last, after the functions
        )
    with ours, process:
        try:
            if not (announcements := ours.makefile(encoding="utf-8")).readline():
                raise BatonError(f"MiniStack did not start: {log.read_text()[-1000:]}")
            emulator = Emulator(url, {**base, "AWS_ENDPOINT_URL": url})
            threading.Thread(target=emulator.relay, args=[announcements], daemon=True).start()
            yield emulator
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
