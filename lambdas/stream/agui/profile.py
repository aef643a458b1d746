"""What a run sets on its session: the thread's id, `forwardedProps` and the front end's tools."""

from typing import Any

from lambdas.runtime.telemetry import logger
from lambdas.service.access.caller import digest
from lambdas.service.schemas import MAX_METADATA_BYTES, MAX_NAME_CHARACTERS, Labels, json_bytes
from lambdas.stream.agui.run import RunRequest
from lambdas.turns.layout import PROFILE, TOOLS
from lambdas.turns.models import Profile
from store_adapter import Put, RecordConflictError, SessionHandle, despite

Tools = list[dict[str, Any]]

FORWARDED_PROPS = "forwardedProps"
_RUN_TOOLS = "agui-tools"
"""The record that holds a digest of each client tool that a run set."""


def configure(session: SessionHandle, run: RunRequest, tools: Tools, *, had_runs: bool) -> None:
    """Change only what runs own, so that the backend's tools and metadata stay."""
    despite(RecordConflictError, call=lambda: _configure(session, run, tools, had_runs), seconds=3)


def _configure(session: SessionHandle, run: RunRequest, tools: Tools, had_runs: bool) -> None:
    found = session.records.get_many([PROFILE, TOOLS, _RUN_TOOLS])
    stored = {PROFILE: {}, TOOLS: [], **{name: it.value for name, it in found.items()}}
    # Runs that left no `_RUN_TOOLS` are from a release in which a run replaced every tool.
    replaced = stored.get(_RUN_TOOLS, [digest(it) for it in stored[TOOLS] if had_runs])
    kept = [it for it in stored[TOOLS] if digest(it) not in replaced]
    added = [it for it in tools if it["name"] not in {tool["name"] for tool in kept}]
    Labels.model_validate({"tools": [*kept, *added]})
    profile = Profile(**stored[PROFILE])
    profile = profile.but(metadata=_with_props(profile.metadata, run.forwarded_props))
    if run.thread_id != session.session_id and len(run.thread_id) <= MAX_NAME_CHARACTERS:
        profile = profile.but(thread_id=run.thread_id)
    wanted = {PROFILE: profile.stored(), TOOLS: kept + added, _RUN_TOOLS: list(map(digest, added))}
    if writes := [
        Put(name, value, found[name].revision if name in found else None)
        for name, value in wanted.items()
        if value != stored.get(name)
    ]:
        session.records.commit(*writes)


def _with_props(metadata: dict[str, Any], props: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in metadata.items() if name != FORWARDED_PROPS}
    merged = {**others, FORWARDED_PROPS: props} if props else others
    if json_bytes(merged) <= MAX_METADATA_BYTES:
        return merged
    logger.warning("forwardedProps were left out: the session's metadata would be too large")
    return others
