"""Bodies too large for Lambda go to S3 first, and the request names the upload.

Uploads wait under a prefix that no head owns, so the sweep removes any that are never used.
With private sessions, only the user who began an upload can use it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from lambdas.runtime.times import timestamp
from lambdas.service.access.caller import Caller
from lambdas.service.files import room
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Upload

UPLOAD_SECONDS = 900


def begin(caller: Caller, size: int) -> Upload:
    upload_id, url = caller.sessions.begin_upload(size, UPLOAD_SECONDS, caller.scope)
    return Upload(upload_id=upload_id, url=url, expires_at=timestamp(time.time() + UPLOAD_SECONDS))


@contextmanager
def consumed(
    caller: Caller, upload_id: str, json_for: room.Room | None = room.IMPORT
) -> Iterator[bytes]:
    """An upload's content. If the block ends well, the upload is removed.

    `json_for` limits content that will be parsed. It is None for a file or an archive.
    """
    room.free()
    if (content := caller.sessions.read_upload(upload_id, caller.scope)) is None:
        detail = "There is no such upload: nothing was sent to its URL, or it was already used."
        raise ProblemError(404, "upload_not_found", detail)
    if json_for:
        json_for.require_parsable(content)
    with room.holding_json():
        yield content
    caller.sessions.discard_upload(upload_id, caller.scope)
