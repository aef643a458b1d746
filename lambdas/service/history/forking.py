"""Copies a session. The fork stays hidden until it is complete."""

from collections.abc import Iterator
from functools import partial

from lambdas.files.copying import copied_files
from lambdas.service import members, turns
from lambdas.service.access.caller import Caller, digest
from lambdas.service.access.permissions import Permission
from lambdas.service.data import copies
from lambdas.service.history import family, past, rewinding
from lambdas.service.history.labels import label_entries
from lambdas.service.problems import ProblemError, key_reused
from lambdas.service.schemas import NewFork
from lambdas.service.sessions import profile_writes
from lambdas.turns.layout import LEDGER, new_ledger
from lambdas.turns.reader import TurnReader
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.transcript.shared import conversation_only
from store_adapter import Join, Line, Put, SessionHandle


def fork(caller: Caller, parent: SessionHandle, session_id: str, body: NewFork) -> None:
    """Entries keep their uuids, so compactions and subagents still refer to the right ones."""
    if body.before_turn is not None and body.after_turn is not None:
        raise ProblemError(422, "invalid_request", "Give before_turn or after_turn, not both.")
    point = ["after", body.after_turn] if body.after_turn else [*filter(None, [body.before_turn])]
    origin = digest("fork", parent.session_id, body.title, *point)
    if existing := caller.find(session_id):
        if caller.repository(existing).ledger().origin != origin:
            raise key_reused()
        return
    repository = caller.repository(parent)
    ledger, (parents, tools) = repository.ledger(), repository.profile()
    profile = caller.fork_profile(parents).but(forked_from=parent.session_id)
    if point:  # the session's user may have removed what it held then
        caller.require(Permission.DECIDE, parent)
    rewinding.require_idle(ledger)
    moment = _moment(repository, parent, body)
    own = new_ledger(ledger.workspace_id, profile, origin)
    family.join(parent, ledger)
    with caller.sessions.draft(session_id) as child:
        offered = [it.stored() for it in tools if caller.may(Permission.MANAGE, parent)]
        records = [Put(LEDGER, own.stored()), *profile_writes(profile, offered)]
        records += [Join(family.group(ledger)), *members.authors_of_fork(parent, profile.user)]
        records += copied_files(parent.records, child.records, moment.files)
        # The system prompt and the memory in the transcripts were made for the parent's user.
        moved = partial(_moved, session_id=session_id, whole=profile.user == parents.user)
        copies.fill(child, {path: moved(it) for path, it in moment.transcripts.items()}, records)
        if body.title:
            child.append(label_entries(session_id, {"title": body.title}))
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


def _moved(lines: list[Line], session_id: str, *, whole: bool) -> Iterator[Entry]:
    for line in lines:
        for entry in [line.entry] if whole else conversation_only([line.entry]):
            yield {**entry, "sessionId": session_id} if "sessionId" in entry else entry
