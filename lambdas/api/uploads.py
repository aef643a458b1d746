"""Bodies too large for Lambda go to S3 first, and the request names the upload.

Uploads wait under a prefix that no head owns, so the sweep removes any that are never used.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lambdas.api.problems import ProblemError
from lambdas.api.schemas import Upload
from lambdas.api.tenant import Tenant
from lambdas.turns.files import MAX_FILE_BYTES
from lambdas.turns.models import timestamp
from store_adapter.keys import OBJECT_ID, Generation, new_object_id

UPLOAD_SECONDS = 900


def begin(tenant: Tenant, size: int) -> Upload:
    backend = tenant.store.backend
    upload_id = new_object_id(backend.clock())
    target = {"Bucket": backend.bucket, "Key": _key(tenant, upload_id), "ContentLength": size}
    return Upload(
        upload_id=upload_id,
        url=backend.s3.generate_presigned_url("put_object", target, UPLOAD_SECONDS),
        expires_at=timestamp(backend.clock() + UPLOAD_SECONDS),
    )


@contextmanager
def consumed(tenant: Tenant, upload_id: str) -> Iterator[bytes]:
    """An upload's content. If the block ends well, the upload is removed."""
    backend = tenant.store.backend
    key = _key(tenant, upload_id) if re.fullmatch(OBJECT_ID, upload_id) else None
    if key is None or key not in backend.list_objects(key):
        detail = "There is no such upload: nothing was sent to its URL, or it was already used."
        raise ProblemError(404, "upload_not_found", detail)
    yield backend.get_object(key, MAX_FILE_BYTES)
    backend.delete_objects([key])


def _key(tenant: Tenant, upload_id: str) -> str:
    return Generation(tenant.transcript("uploads").address, "0" * 16).object_key(upload_id)
