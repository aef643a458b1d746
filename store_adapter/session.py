"""A session under lease: the safe way to run a turn."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from ._sessions import heads, leases, sweep
from ._sessions.heads import Fence, Head
from ._transcripts.batches import Entry
from ._transcripts.mirror import LeasedStore
from ._transcripts.views import Transcript
from .errors import InvalidInputError, SessionStoreError
from .keys import is_uuid
from .records import Records

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions

    from ._transcripts.mirror import PlainStore

# The SDK's own limit is 1 MiB a line, which one image in a tool result passes.
BUFFER_BYTES = 256 * 2**20


class Session:
    """What `DynamoDBSessionStore.open_session` yields.

    Attributes:
        session_id: The session's id.
        token: Names the lease, for a successor's `take_over`.
        history: The main transcript as it stood when the lease was taken.
        store: The `SessionStore` that `options` hands to the SDK.
        records: Records of your own, committed under the same lease.
    """

    def __init__(
        self,
        store: PlainStore,
        main: Transcript,
        head: Head,
        history: list[Entry],
        created: bool = False,
    ) -> None:
        self._fence = Fence.of_holder(head)
        self._created = created
        self._refused = False
        self._backend = store.transcripts.backend
        self._project_key = str(store.project_key)
        self._config_dirs: list[str] = []
        self.session_id = main.session_id
        self.token = str(head.lease)
        self.history = history
        self.store = LeasedStore(store, main, head, history)
        self.records = Records(
            self._backend, self._fence, store.transcripts.views.lock(main.address)
        )

    def options(self, options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
        """A copy of `options` that starts or resumes this session. Call it once for each query."""
        from claude_agent_sdk import ClaudeAgentOptions

        self._refused = not is_uuid(self.session_id)
        options = for_session(
            options or ClaudeAgentOptions(), self.session_id, resume=self.store.has_messages
        )
        # On a store miss the SDK falls back to local disk, so each query gets an empty one.
        self._config_dirs.append(tempfile.mkdtemp(prefix="claude-config-"))
        return replace(
            options,
            session_store=self.store,
            env={
                **options.env,
                "CLAUDE_CONFIG_DIR": self._config_dirs[-1],
                "CLAUDE_CODE_PROJECT_DIR_NAME": self._project_key,
            },
        )

    async def flush(self) -> None:
        """Wait until all that the SDK has handed over is stored, or raise."""
        await self.store.flush()

    async def close(self) -> None:
        """Flush and release the lease. Leaving the `open_session` block does this."""
        try:
            await self.flush()
        except SessionStoreError:
            with suppress(SessionStoreError):
                await run_sync(leases.revoke, replace(self._backend, retry_for=0), self._fence)
            raise
        else:
            await run_sync(self._release)
        finally:
            for directory in self._config_dirs:
                await run_sync(shutil.rmtree, directory, True)

    def _release(self) -> None:
        """A session that began only to have its id refused does not stay behind."""
        generation = self._fence.generation
        leases.release(self._backend, self._fence)
        if self._created and self._refused and not any(self._backend.query(generation.prefix)):
            heads.remove(self._backend, generation)
            sweep.purge_remains(self._backend, generation.address)


def for_session(
    options: ClaudeAgentOptions, session_id: str, *, resume: bool
) -> ClaudeAgentOptions:
    """`options` for a CLI that writes to this session alone, and mirrors each entry at once."""
    for name in ("continue_conversation", "fork_session"):
        if getattr(options, name):
            raise InvalidInputError(
                f"{name} would write outside this session's lease. Use it with the plain store."
            )
    if {options.resume, options.session_id} - {None, session_id}:
        raise InvalidInputError("Leave resume and session_id unset: the session chooses them.")
    if not is_uuid(session_id):
        raise InvalidInputError(f"The CLI needs a UUID as the session id, not {session_id!r}.")
    return replace(
        options,
        session_store_flush="eager",
        resume=session_id if resume else None,
        session_id=None if resume else session_id,
        max_buffer_size=max(options.max_buffer_size or 0, BUFFER_BYTES),
    )
