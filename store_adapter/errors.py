"""Everything the store raises."""


class SessionStoreError(Exception):
    """The base of every error from this package."""


class ConfigurationError(SessionStoreError):
    """The table, the bucket, a permission or the credentials are missing. Retrying cannot help."""


class StoreUnavailableError(SessionStoreError):
    """AWS kept throttling or failing. The write may or may not have landed; try again."""


class InvalidInputError(SessionStoreError, ValueError):
    """An argument is wrong or past a limit. Nothing was stored."""


class TooLargeError(InvalidInputError):
    """There is more JSON than the caller has room for."""


class CorruptSessionError(SessionStoreError):
    """A record or object is missing or damaged, so the session cannot be read whole."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}. Restore it from a backup, or delete the session.")


class UnsupportedFormatError(SessionStoreError):
    """A newer release wrote this record."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}, which this release cannot read. Upgrade the store adapter.")


class SessionNotFoundError(SessionStoreError):
    """The session never existed, expired or was deleted."""


class SessionBusyError(SessionStoreError):
    """Someone else holds the session. `token` names their lease, which ends at `until`."""

    def __init__(self, message: str, *, token: str | None, until: float) -> None:
        super().__init__(message)
        self.token = token
        self.until = until


class LeaseLostError(SessionStoreError):
    """The lease ran out or was taken over, or its session is gone. Stop working on the session."""


class UnsavedTranscriptError(SessionStoreError):
    """The end of the transcript could not be stored. What came before it is intact."""


class RecordConflictError(SessionStoreError):
    """A record changed since it was read. Read it again and repeat the commit."""
