"""Importing a Claude Code session. `transcript.imported` says what of it the agent sees."""

import re

from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.data import copies
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_SUBAGENTS, Import, Imported
from lambdas.service.sessions import profile_for, profile_writes
from lambdas.turns.layout import LEDGER, new_ledger
from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.imported import sanitized
from store_adapter import Line, Put, SessionHandle, random_id

Transcripts = dict[str | None, list[Entry]]

MAX_ENTRIES = 100_000
"""Each takes time, however short it is."""


def import_session(caller: Caller, source: Import) -> tuple[Imported, bool]:
    """Also returns whether the session is new."""
    profile = profile_for(caller, source.agent, source.user, source.metadata)
    session_id = _id_for(caller, source.session_id)
    transcripts = {
        subpath: [{**entry, "sessionId": session_id} for entry in entries]
        for subpath, entries in transcripts_of(source).items()
    }
    if existing := caller.find(session_id):
        caller.require(Permission.DIRECT, existing)
        added = _append_new(caller, existing, transcripts)
        return Imported(session_id=session_id, added=added), False
    ledger = new_ledger(random_id(), profile)
    with caller.sessions.draft(session_id) as session:
        records = [Put(LEDGER, ledger.stored()), *profile_writes(profile, None)]
        copies.fill(session, transcripts, records)
    return Imported(session_id=session_id, added=sum(map(len, transcripts.values()))), True


def _id_for(caller: Caller, wanted: str) -> str:
    """A user who could choose an id would learn whether it is another user's, or could take it."""
    if not caller.confined:
        return caller.unless_deleted(wanted)
    existing = caller.find(wanted)
    is_own = existing is not None and caller.may(Permission.DIRECT, existing)
    return wanted if is_own else caller.new_session_id(["import", wanted])


def transcripts_of(source: Import) -> Transcripts:
    """What to store. The main transcript is last, so it never names a subagent that is not."""
    if len(source.entries) + sum(map(len, source.subagents.values())) > MAX_ENTRIES:
        detail = f"An import can take {MAX_ENTRIES:,} entries at most. Nothing was changed."
        raise ProblemError(413, "session_too_large", detail)
    for entries in (source.entries, *source.subagents.values()):
        links = (entry.get(name) for entry in entries for name in ("type", "uuid", "parentUuid"))
        if not all(isinstance(link or "", str) for link in links):
            raise _invalid("An entry's type, uuid and parentUuid must be strings.")
    main = [entry for entry in source.entries if not entry.get("isSidechain")]
    if not any(entry.get("type") == "user" and blocks(entry) for entry in main):
        raise _invalid("A session needs a user message. A subagent's transcript is not a session.")
    subagents = _sidechains(source.entries) | source.subagents
    if len(subagents) > MAX_SUBAGENTS:
        raise _invalid(f"A session may have {MAX_SUBAGENTS} subagents at most.")
    found: Transcripts = dict([*subagents.items(), (None, main)])
    return {subpath: sanitized(entries, source.session_id) for subpath, entries in found.items()}


def _sidechains(entries: list[Entry]) -> dict[str, list[Entry]]:
    """CLI 1.0 wrote its subagents into the main file, each as a chain with a root of its own."""
    chains: dict[str, list[Entry]] = {}
    agents: dict[str, str] = {}
    for entry in (entry for entry in entries if entry.get("isSidechain")):
        own = re.sub(r"[^A-Za-z0-9]", "", str(entry.get("agentId") or entry.get("uuid") or ""))
        agent = agents.get(entry.get("parentUuid") or "") or own[:64] or "unnamed"
        if entry.get("uuid"):
            agents[entry["uuid"]] = agent
        chains.setdefault(f"subagents/agent-{agent}", []).append(entry)
    return chains


def _append_new(caller: Caller, session: SessionHandle, transcripts: Transcripts) -> int:
    """The local session may have gone on since the last import. So may the stored one."""
    stored = session.lines(dict.fromkeys(transcripts))
    news = {path: _new_entries(entries, stored[path]) for path, entries in transcripts.items()}
    if not any(news.values()):
        return 0
    with session.leased(30) as leased:
        if caller.repository(session).ledger().turns:
            detail = "This session has had turns here, so the two histories cannot be joined."
            raise ProblemError(409, "session_diverged", detail)
        leased.append_all(news)
    return sum(map(len, news.values()))


def _new_entries(entries: list[Entry], stored: list[Line]) -> list[Entry]:
    """Everything from the first new uuid on. Entries with none can be placed by position only."""
    known = {None, "", *(line.uuid for line in stored)}
    new = (i for i, entry in enumerate(entries) if entry.get("uuid") not in known)
    return entries[next(new, len(entries)) :] if stored else entries


def _invalid(detail: str) -> ProblemError:
    return ProblemError(422, "invalid_request", f"entries: {detail}")
