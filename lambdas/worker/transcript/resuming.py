"""What a new CLI is given of a stored transcript. No I/O."""

from operator import is_not
from typing import NamedTuple

from lambdas.turns.transcript import marks
from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.lineage import attachment
from lambdas.worker.transcript import recovery, refusals, remembered, results

# The CLI would count on from the total in a "cost-state". Each one must start at zero.
_HIDDEN = ("cost-state", marks.AHEAD, marks.JOB, marks.STOPPED)


class Shown(NamedTuple):
    entries: list[Entry]
    withholds: bool
    """It lacks some content, which the model's endpoint had refused."""


def main_transcript(history: list[Entry], workspace: str, version: str | None) -> Shown:
    shown = without_unsigned([it for it in history if it.get("type") not in _HIDDEN])
    shown = _without_other_system_prompts(shown, version)
    allowed = refusals.withholding(shown)
    entries = recovery.with_deferral_in_reach(remembered.with_shell_unmoved(allowed, workspace))
    return Shown(entries, any(map(is_not, allowed, shown)))


def without_unsigned(entries: list[Entry]) -> list[Entry]:
    """A redaction removes the signatures of later thoughts, and the endpoint would refuse those."""

    def cleaned(entry: Entry) -> Entry:
        content = blocks(entry)
        kept = [it for it in content if it.get("type") != "thinking" or it.get("signature")]
        if len(kept) == len(content):
            return entry
        message = {**entry["message"], "content": kept}
        return {**entry, "message": message} if kept else results.dropped(entry)

    return list(map(cleaned, entries))


def _without_other_system_prompts(history: list[Entry], version: str | None) -> list[Entry]:
    """Drop another version's last one and all before it. The CLI then records the agent's anew."""
    places = [place for place, entry in enumerate(history) if attachment(entry, "prompt_snapshot")]
    last = max((it for it in places if history[it].get(marks.VERSION) != version), default=-1)
    gone = {place for place in places if place <= last}
    return [results.dropped(it) if place in gone else it for place, it in enumerate(history)]
