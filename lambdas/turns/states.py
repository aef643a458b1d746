"""A turn's states and the changes between them."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def final(self) -> bool:
        return not NEXT[self]

    @property
    def at_rest(self) -> bool:
        """Nothing more will happen unless a person acts."""
        return self.final or self is Status.WAITING


NEXT: dict[Status, set[Status]] = {
    # A steering turn completes with the one that it joined, without running itself.
    Status.QUEUED: {Status.RUNNING, Status.COMPLETED, Status.CANCELLED, Status.FAILED},
    Status.RUNNING: {Status.WAITING, Status.COMPLETED, Status.FAILED, Status.CANCELLED},
    # An answer, a cancel and a timeout all go through a worker, which closes the pending call.
    Status.WAITING: {Status.RUNNING},
    Status.COMPLETED: set(),
    Status.FAILED: set(),
    Status.CANCELLED: set(),
}
