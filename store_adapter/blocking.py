"""The store for code that is not async, such as an API's handlers: `store.blocking`."""

import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, groupby

from ._aws import items
from ._aws.backend import groups
from ._aws.envelope import MAX_BYTES
from ._sessions import creating, heads, listing, sweep
from ._sessions.heads import Fence, Head
from ._sessions.listing import SessionPage
from ._transcripts.transcripts import Transcripts
from .errors import SessionNotFoundError
from .handle import SessionHandle
from .keys import DELETED, OBJECT_ID, Address, Generation, encode, new_object_id
from .records import Change, Records


@dataclass(frozen=True)
class BlockingStore:
    """The sessions of one project."""

    _transcripts: Transcripts
    _namespace: str
    _project: str
    _place: str = ""

    @property
    def deleted(self) -> "BlockingStore":
        """The sessions that were deleted with `keep_for`: to find, list, read and undelete."""
        return replace(self, _place=DELETED)

    def find(self, session_id: str) -> SessionHandle | None:
        backend = self._transcripts.backend
        if (head := heads.read(backend, self._address(session_id))) is None:
            return None
        return self._handle(session_id, head)

    def get(self, session_id: str) -> SessionHandle:
        if found := self.find(session_id):
            return found
        raise SessionNotFoundError(f"There is no session {session_id[:64]!r}.")

    def create(self, session_id: str, *changes: Change) -> tuple[SessionHandle, bool]:
        """The session, and whether this call created it with `changes` applied."""
        backend, address = self._transcripts.backend, self._address(session_id)
        records, created = creating.create(backend, address, session_id, *changes)
        return SessionHandle(self._transcripts, session_id, records.fence), created

    @contextmanager
    def draft(
        self, session_id: str, *, mtime: int | None = None, active_at: int | None = None
    ) -> Iterator[SessionHandle]:
        """A new session that takes many writes to fill. It appears when the block ends well.

        A copy of an older session may keep that one's times.
        """
        times = {name: at for name, at in (("mtime", mtime), ("listed_at", active_at)) if at}
        transcripts = self._transcripts
        with creating.draft(
            transcripts.backend, self._address(session_id), session_id, times
        ) as records:
            yield SessionHandle(
                Transcripts(records.backend, transcripts.views), session_id, records.fence
            )

    def recent(
        self,
        limit: int = 20,
        cursor: str | None = None,
        *,
        group: str | None = None,
        record: str | None = None,
    ) -> SessionPage:
        """A page of the project or of a group, newest first, each session with its `record`."""
        backend = self._transcripts.backend
        return listing.recent(
            backend, self._namespace, self._project, limit, cursor, group, record, self._place
        )

    def ids(self, group: str | None = None, after: str = "") -> Iterator[str]:
        """Ids as they are in keys, in order, so that no write hides one. Some may have expired."""
        backend, project = self._transcripts.backend, (self._namespace, self._project)
        found = listing.everyone(backend, *project, group, self._place, after)
        return (session for session, _ in groupby(address.session for address, _ in found))

    def erase(self, group: str | None = None) -> Iterator[int]:
        """Delete and purge the sessions of the project or of a group, even damaged or deleted.

        It works as it is iterated, and gives the size of each batch that is done.
        """
        backend = self._transcripts.backend

        def remove(member: tuple[Address, str]) -> None:
            address, generation = member
            # The id may have passed to a session that is not in the group.
            same = "attribute_not_exists(#gen) OR #gen = :gen" if generation else ""
            for place in ("", DELETED):
                backend.write(items.delete(address.at(place).head_key, same, gen=generation))
            sweep.purge_remains(backend, address.at(""))

        project = backend, self._namespace, self._project
        deleted = listing.everyone(*project, None, DELETED) if group is None else ()
        found = chain(listing.everyone(*project, group), deleted)
        with ThreadPoolExecutor(16) as pool:
            for batch in groups(found, 100):
                yield len(list(pool.map(remove, batch)))

    def begin_upload(self, size: int, seconds: int, owner: str | None = None) -> tuple[str, str]:
        """An id, and a presigned URL that takes `size` bytes. The sweep removes what is unused.

        The upload can be read only under the same `owner`.
        """
        backend = self._transcripts.backend
        upload_id = new_object_id(backend.clock())
        key = self._upload_key(upload_id, owner)
        return upload_id, backend.presign("put_object", key, seconds, ContentLength=size)

    def read_upload(self, upload_id: str, owner: str | None = None) -> bytes | None:
        key = self._existing_upload(upload_id, owner)
        return self._transcripts.backend.get_object(key, MAX_BYTES) if key else None

    def attach_upload(self, upload_id: str, to: Records, owner: str | None = None) -> str | None:
        """Copy an upload inside S3, to be an attachment of that session."""
        backend, key = self._transcripts.backend, self._existing_upload(upload_id, owner)
        if key is None:
            return None
        attachment = new_object_id(backend.clock())
        backend.copy_object(key, to.fence.generation.object_key(attachment))
        return attachment

    def discard_upload(self, upload_id: str, owner: str | None = None) -> None:
        self._transcripts.backend.delete_objects([self._upload_key(upload_id, owner)])

    def discard_uploads(self, owner: str | None = None) -> None:
        """Remove one owner's unused uploads, or with None everyone's."""
        backend = self._transcripts.backend
        own = self._uploads(owner).prefix
        prefix = own[: own.rindex("/", 0, -1) + 1] if owner is None else own
        backend.delete_objects(backend.list_objects(prefix))

    def _handle(self, session_id: str, head: Head) -> SessionHandle:
        held = head.holder(self._transcripts.backend.clock()) is not None
        return SessionHandle(self._transcripts, session_id, Fence(head.generation), held=held)

    def _existing_upload(self, upload_id: str, owner: str | None) -> str | None:
        key = self._upload_key(upload_id, owner) if re.fullmatch(OBJECT_ID, upload_id) else None
        return key if key and key in self._transcripts.backend.list_objects(key) else None

    def _upload_key(self, upload_id: str, owner: str | None) -> str:
        return self._uploads(owner).object_key(upload_id)

    def _uploads(self, owner: str | None) -> Generation:
        """A generation that no head owns."""
        digest = "0" * 16 if owner is None else hashlib.sha256(ascii(owner).encode()).hexdigest()
        return Generation(self._address("uploads"), digest[:16])

    def _address(self, session_id: str) -> Address:
        return Address(self._namespace, self._project, encode(session_id), self._place)
