"""The secrets and tokens that an invocation has read, which are kept out of all that it stores."""

import hashlib
import json
import threading
from contextlib import suppress
from typing import TypeVar, cast

from lambdas.authoring import DefinitionError
from lambdas.authoring.context import current_call, required
from lambdas.turns.redactor import Redactor
from lambdas.worker.agent.hosted import definition
from lambdas.worker.interfaces import Vault

T = TypeVar("T")

# Replacing anything shorter would damage ordinary text, and a user's file most of all.
_SHORTEST, _SHORTEST_IN_FILES = 8, 16
NONE_READ = ""


class AgentCredentials:
    """`secret` and `token` block.

    Attributes:
        redactor: For the conversation. None until something has been read.
        tokens: The last that was given for each connection.
        asked_by_tools: The connections whose token a tool has asked for itself.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self.tokens: dict[str, str] = {}
        self.asked_by_tools: set[str] = set()
        self.were_in_a_file = False
        self._hiding = threading.Lock()
        self._values: set[str] = set()
        self._in_files: Redactor | None = None
        self.redactor: Redactor | None = None

    def secret(self, name: str) -> str | None:
        if value := self._vault.secret(name):
            self._hide(value)
        return value

    def token(self, name: str) -> str:
        """It looks each time, since another session's refresh may have ended the last one."""
        if (oauth := definition().connections.get(name)) is None:
            raise DefinitionError(f"CONNECTIONS has no {name!r}.")
        token = self._vault.token(name, oauth, lambda it: required(it, self.secret(it)))
        self._hide(token)
        self.tokens[name] = token
        with suppress(RuntimeError):
            current_call()
            self.asked_by_tools.add(name)
        return token

    @property
    def digest(self) -> str:
        """Of all that have been read so far."""
        with self._hiding:
            read = json.dumps(sorted(self._values))
            return hashlib.sha256(read.encode()).hexdigest() if self._values else NONE_READ

    def redacted(self, value: T) -> T:
        """JSON without them. A tool's error, or a server's, may quote one."""
        return cast(T, self.redactor.value(value)) if self.redactor else value

    def scrubbed(self, content: bytes) -> bytes:
        """A file without them."""
        clean = self._in_files.content(content) if self._in_files else content
        self.were_in_a_file |= clean != content
        return clean

    def _hide(self, value: str) -> None:
        with self._hiding:
            if len(value.strip()) >= _SHORTEST and value not in self._values:
                self._values.add(value)
                long = [it for it in self._values if len(it) >= _SHORTEST_IN_FILES]
                self.redactor = Redactor(*self._values)
                self._in_files = Redactor(*long) if long else None
