"""After a compaction, tells the model what one CLI would have, and a new one does not know."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, HookMatcher

from lambdas.turns.transcript.entries import Entry
from lambdas.worker.transcript import remembered

_SKILLS = "You loaded these skills earlier. Keep to them, but do not carry them out again."
_DIRECTORY = "Your shell, and so any relative path, is in {}, whatever your environment says."
# The CLI's own limits, in characters. It moves a longer note than `_NOTE` to a file.
_EACH, _ALL, _NOTE = 20_000, 100_000, 9_000


def with_reminders(
    options: ClaudeAgentOptions,
    history: Callable[[], list[Entry]],
    carried: Callable[[], str | None],
) -> ClaudeAgentOptions:
    """`carried` gives the shell's directory, while the CLI takes it to be another."""
    earlier, start = remembered.skills_unknown_to_a_new_cli(history()), len(history())

    def notes() -> list[str]:
        known = remembered.skills_in(history()[start:])  # the CLI repeats these itself
        skills = {name: it for name, it in earlier.items() if not known.get(name)}
        return [*map(_DIRECTORY.format, filter(None, [carried()])), *_parts(skills)]

    def hook(number: int) -> Any:
        async def remind(event: Any, _call_id: object, _context: object) -> Any:
            if "agent_id" in event or number >= len(due := notes()):
                return {}
            output = {"hookEventName": "SessionStart", "additionalContext": due[number]}
            return {"hookSpecificOutput": output}

        return remind

    if not (count := len(notes())):
        return options
    hooks: Any = dict(options.hooks or {})  # the SDK passes on events that its types lack
    matcher = HookMatcher("compact", list(map(hook, range(count))))
    return replace(
        options, hooks=hooks | {"SessionStart": [*hooks.get("SessionStart", []), matcher]}
    )


def _parts(skills: dict[str, str]) -> list[str]:
    each = [f"### Skill: {name}\n{text[:_EACH]}" for name, text in reversed(skills.items())]
    text = "\n\n".join([_SKILLS, *each])[:_ALL] if each else ""
    return re.findall(rf"(?s).{{1,{_NOTE}}}(?:\n|\Z)|.{{{_NOTE}}}", text)  # at a line's end
