"""A Claude Agent SDK `SessionStore` on DynamoDB and S3. See README.md in this folder."""

from .errors import (
    ConfigurationError,
    CorruptSessionError,
    InvalidInputError,
    LeaseLostError,
    RecordConflictError,
    SessionBusyError,
    SessionNotFoundError,
    SessionStoreError,
    StoreUnavailableError,
    UnsavedTranscriptError,
    UnsupportedFormatError,
)
from .listing import SessionInfo, SessionPage
from .records import Delete, Put, Record, Records
from .schema import create_resources
from .session import Session
from .store import DynamoDBSessionStore
from .sweep import SweepReport

__all__ = [
    "ConfigurationError",
    "CorruptSessionError",
    "Delete",
    "DynamoDBSessionStore",
    "InvalidInputError",
    "LeaseLostError",
    "Put",
    "Record",
    "RecordConflictError",
    "Records",
    "Session",
    "SessionBusyError",
    "SessionInfo",
    "SessionNotFoundError",
    "SessionPage",
    "SessionStoreError",
    "StoreUnavailableError",
    "SweepReport",
    "UnsavedTranscriptError",
    "UnsupportedFormatError",
    "create_resources",
]
