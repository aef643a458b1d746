"""A session's files: restored before a turn, and saved after each tool call."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lambdas.files import disk, snapshots
from lambdas.files.ignoring import Ignored
from lambdas.files.limits import MAX_SPILL_BYTES, is_output, newest_spills
from lambdas.files.models import WorkspaceFullError
from lambdas.files.snapshots import Snapshot
from lambdas.files.store import Files, workspace_of
from lambdas.files.trees import Tree
from lambdas.runtime.settings import Limits
from lambdas.runtime.telemetry import logger
from lambdas.turns.models import Turn
from lambdas.worker.files.directory import Incoming, Saved, SavedDirectory
from lambdas.worker.files.scratch import CONFIG, Scratch
from lambdas.worker.interfaces import Scrub
from store_adapter import Change, Put, Records

_SPILL_FOLDERS = ("claude-*", "projects", "*", "*", "tool-results")
_STATE_FOLDERS = [(CONFIG, it) for it in ("tasks", "plans", "agent-memory")]


class SessionFiles:
    """The workspace, and the CLI's files: its tasks, its plans and the output that it spilled."""

    def __init__(self, records: Records, scratch: Scratch, limits: Limits) -> None:
        self._records = records
        self._max_snapshots = limits.max_snapshots
        self._snapshot: Snapshot | None = None
        self._workspace = SavedDirectory(
            workspace_of(records, limits), scratch.workspace, scratch.index
        )
        self._spills = SavedDirectory(
            Files(records, "spill"),
            scratch.temporary,
            walk=_walk_spills,
            trim=newest_spills,
            deletes=lambda path: not is_output(path),
        )

    def snapshot(self, turn: Turn) -> list[Change]:
        """Changes for the commit that starts an invocation. They keep what `restore` will give."""
        with ThreadPoolExecutor() as pool:
            areas = pool.map(lambda it: (it.files.area, it.stored().tree), self.directories)
            self._snapshot, changes = snapshots.begin(
                self._records, turn, areas, self._max_snapshots
            )
        return changes

    def restore(self, ignored: Ignored | None, scrub: Scrub) -> None:
        self._workspace.ignored = ignored
        self._workspace.scrub = self._spills.scrub = scrub
        self._workspace.restore()
        self._spills.restore()

    @property
    def directories(self) -> list[SavedDirectory]:
        return [self._workspace, self._spills]

    def checkpoint(self) -> Saved:
        """Store what has changed. Raises `WorkspaceFullError`, having stored none of it."""
        self.save_spills()
        return self._save(self._workspace)

    def save_spills(self) -> None:
        self._save(self._spills)

    def accept(self, incoming: Incoming) -> Saved:
        return self._save(self._workspace, incoming)

    def _save(self, directory: SavedDirectory, incoming: Incoming | None = None) -> Saved:
        """The turn's snapshot is brought up to date in the same commit."""
        if (snapshot := self._snapshot) is None:
            return directory.checkpoint(incoming=incoming)
        tried: list[tuple[Tree, Snapshot]] = []

        def snapshot_writes(found: Tree, saved: Tree) -> list[Put]:
            tried.append((saved, updated := snapshot.with_save(directory.files.area, found, saved)))
            return updated.writes(snapshot)

        saved = directory.checkpoint(snapshot_writes, incoming)
        if tried and tried[-1][0] is directory.stored().tree:
            self._snapshot = tried[-1][1]
        return saved


def _walk_spills(root: Path, max_names: int, _ignored: Ignored | None) -> disk.Statuses:
    """The newest that fit. A turn is not failed for what a tool has left among them."""
    try:
        found = disk.walk(root, max_names, only=_SPILL_FOLDERS)
    except (WorkspaceFullError, PermissionError) as error:
        logger.warning("Spilled tool output was not saved", cause=type(error).__name__)
        found = {}
    state = (it for only in _STATE_FOLDERS for it in disk.walk(root, max_names, only=only).items())
    kept, room = {}, MAX_SPILL_BYTES
    for path, it in (*state, *sorted(found.items(), key=lambda it: it[1].modified, reverse=True)):
        if it.kind == "file" and it.mode & 0o400 and it.size <= room:
            kept[path] = it
            room -= it.size
    return kept
