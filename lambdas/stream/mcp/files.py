"""A turn's files as MCP resources. Each one's URI is its address in the API."""

import base64
import mimetypes
import re
from urllib.parse import quote, unquote

from mcp import types

from lambdas.files.store import Files
from lambdas.service import audit
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.files import downloads
from lambdas.service.problems import ProblemError
from lambdas.stream.mcp.asking import session_of
from lambdas.turns.changed_files import ChangedFile

# A reply is built in memory, in several copies.
MAX_READ_BYTES = 4 * 2**20
_URI = re.compile(r".*?/v1/sessions/([^/]+)/files/([^?]+)(?:\?sha256=([0-9a-f]{64}))?")


def link(api: str, session_id: str, file: ChangedFile) -> types.ResourceLink:
    path = quote(file["path"], errors="surrogateescape")
    return types.ResourceLink(
        uri=f"{api}/sessions/{session_id}/files/{path}?sha256={file['sha256']}",
        name=unquote(path),
        size=file["size"],
        mime_type=_media_type(path),
    )


def read(caller: Caller, agent: str, uri: str) -> types.ReadResourceResult:
    if not (named := _URI.fullmatch(uri)):
        raise ProblemError(404, "file_not_found", "That is not a link that a tool gave.")
    session_id, path, sha256 = named.groups()
    with audit.refusals(caller, "mcp"):
        files = Files(session_of(caller, agent, Permission.READ, session_id).records)
    stored = downloads.version(files, unquote(path, errors="surrogateescape"), sha256)
    if stored.file.size > MAX_READ_BYTES:
        detail = f"The file is over {MAX_READ_BYTES // 2**20} MiB. Download it from its link."
        raise ProblemError(413, "result_too_large", detail)
    content, kind = files.read(stored), _media_type(path)
    try:
        text = types.TextResourceContents(uri=uri, mime_type=kind, text=content.decode())
    except UnicodeDecodeError:
        blob = base64.b64encode(content).decode()
        return types.ReadResourceResult(
            contents=[types.BlobResourceContents(uri=uri, mime_type=kind, blob=blob)]
        )
    return types.ReadResourceResult(contents=[text])


def _media_type(path: str) -> str | None:
    kind, compression = mimetypes.guess_type(path)
    return None if compression else kind
