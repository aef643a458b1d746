"""Copies a session. The fork stays hidden until it is complete."""

from lambdas.files.copying import copy_files
from lambdas.service import turns
from lambdas.service.access.caller import Caller, digest
from lambdas.service.history import past, rewinding
from lambdas.service.history.labels import label_entries
from lambdas.service.problems import ProblemError, key_reused
from lambdas.service.schemas import NewFork
from lambdas.service.sessions import profile_writes
from lambdas.turns.layout import LEDGER, new_ledger
from lambdas.turns.reader import TurnReader
from lambdas.turns.transcript.entries import Entry
from store_adapter import Join, Put, SessionHandle


def forks_group(parent_id: str) -> str:
    """The group that a session's direct forks are in."""
    return f"forks/{parent_id}"


def fork(caller: Caller, parent: SessionHandle, session_id: str, body: NewFork) -> None:
    """Entries keep their uuids, so compactions and subagents still refer to the right ones."""
    if body.before_turn is not None and body.after_turn is not None:
        raise ProblemError(422, "invalid_request", "Give before_turn or after_turn, not both.")
    point = ["after", body.after_turn] if body.after_turn else filter(None, [body.before_turn])
    origin = digest("fork", parent.session_id, body.title, *point)
    if existing := caller.find(session_id):
        if caller.repository(existing).ledger().origin != origin:
            raise key_reused()
        return
    repository = caller.repository(parent)
    ledger, (profile, tools) = repository.ledger(), repository.profile()
    profile = caller.fork_profile(profile)
    rewinding.require_idle(ledger)
    moment = _moment(repository, parent, body)
    own = new_ledger(ledger.workspace_id, profile, origin)
    with caller.sessions.draft(session_id) as child:
        live = Put(LEDGER, own.stored(), format=2)
        described = profile_writes(profile, [tool.stored() for tool in tools])
        child.records.commit(live, *described, Join(forks_group(parent.session_id)))
        for subpath, entries in moment.transcripts.items():
            child.append([_moved(entry, session_id) for entry in entries], subpath)
        if body.title:
            child.append(label_entries(session_id, {"title": body.title}))
        copy_files(parent.records, child.records, moment.files)
        parent.records.verify()
        if repository.ledger().events != ledger.events:
            detail = "A turn or a rewind came while the session was being copied. Try again."
            raise ProblemError(409, "turn_unfinished", detail)


def _moment(reader: TurnReader, parent: SessionHandle, body: NewFork) -> past.Moment:
    if body.before_turn is not None:
        return past.before(parent, turns.existing(reader, body.before_turn))
    if body.after_turn is not None:
        return past.after(parent, turns.existing(reader, body.after_turn))
    return past.now(parent)


def _moved(entry: Entry, session_id: str) -> Entry:
    return {**entry, "sessionId": session_id} if "sessionId" in entry else entry
