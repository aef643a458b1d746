"""Sessions that start with a history: forks and imports. Each is filled as a hidden draft."""

from lambdas.api.labels import label_entries
from lambdas.api.problems import ProblemError
from lambdas.api.schemas import Import
from lambdas.api.tenant import Tenant
from lambdas.files.snapshots import copy_files
from lambdas.turns.book import LEDGER, TurnBook, new_ledger
from lambdas.turns.entries import Entry, blocks
from store_adapter import Put, SessionHandle


def fork(
    tenant: Tenant, parent: SessionHandle, session_id: str, title: str | None, origin: str
) -> None:
    """Entries keep their uuids, so compactions and subagents still refer to the right ones."""
    ledger = TurnBook(parent.records).ledger()
    unfinished = ProblemError(
        409, "turn_unfinished", "Wait for the session's turns, or cancel them."
    )
    if ledger.unfinished:
        raise unfinished
    with tenant.sessions.draft(session_id) as child:
        for subpath in (None, *parent.subpaths()):
            child.append([_moved(entry, session_id) for entry in parent.load(subpath)], subpath)
        if title:
            child.append(label_entries(session_id, {"title": title}))
        copy_files(parent.records, child.records)
        child.records.commit(Put(LEDGER, new_ledger(ledger.workspace_id, origin).model_dump()))
        parent.records.verify()
        if (
            TurnBook(parent.records).ledger().turns != ledger.turns
        ):  # a turn began while we were copying
            raise unfinished


def import_session(tenant: Tenant, source: Import) -> tuple[int, bool]:
    """Returns how many entries were added, and whether the session is new."""
    if not any(entry.get("type") == "user" and blocks(entry) for entry in source.entries):
        raise ProblemError(422, "invalid_request", "entries: A session needs a user message.")
    # The main transcript goes last, so that it never names a subagent that is not stored.
    transcripts: dict[str | None, list[Entry]] = dict(
        [*source.subagents.items(), (None, source.entries)]
    )
    for entry in (entry for entries in transcripts.values() for entry in entries):
        if any(
            not isinstance(entry.get(name) or "", str) for name in ("type", "uuid", "parentUuid")
        ):
            detail = "entries: An entry's type, uuid and parentUuid must be strings."
            raise ProblemError(422, "invalid_request", detail)
    if existing := tenant.find(source.session_id):
        return _import_the_rest(tenant, existing, transcripts), False
    with tenant.sessions.draft(source.session_id) as session:
        for subpath, entries in transcripts.items():
            session.append(entries, subpath)
    return sum(map(len, transcripts.values())), True


def _import_the_rest(
    tenant: Tenant, session: SessionHandle, transcripts: dict[str | None, list[Entry]]
) -> int:
    """The local session may have gone on since the last import. So may the stored one."""
    news = {path: _unseen(entries, session.load(path)) for path, entries in transcripts.items()}
    if not any(news.values()):
        return 0
    with session.leased(30) as leased:
        if TurnBook(session.records).ledger().turns:
            detail = "This session has had turns here, so the two histories cannot be joined."
            raise ProblemError(409, "session_diverged", detail)
        for subpath, entries in news.items():
            leased.append(entries, subpath)
    return sum(map(len, news.values()))


def _unseen(entries: list[Entry], stored: list[Entry]) -> list[Entry]:
    """Everything from the first new uuid on. Entries with none can be placed by position only."""
    known = {None, *map(uuid_of, stored)}
    start = next(
        (i for i, entry in enumerate(entries) if uuid_of(entry) not in known), len(entries)
    )
    return entries[start:] if stored else entries


def uuid_of(entry: Entry) -> str | None:
    return entry.get("uuid") or None


def _moved(entry: Entry, session_id: str) -> Entry:
    return {**entry, "sessionId": session_id} if "sessionId" in entry else entry
