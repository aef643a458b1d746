"""Refuses a call that the agent's definition does not grant, whatever the CLI's rules would say.

The CLI's rules still apply to the calls that pass. They alone are not enough, because a plugin
can add to them, and a plugin's hook can overrule them.
"""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lambdas.authoring import plugins
from lambdas.authoring.permissions import FILE_TOOLS, READ_ONLY_TOOLS, Permissions, needs_grant

_PATH_FIELDS = {"NotebookEdit": ["notebook_path"], "Grep": ["path"], "Glob": ["path", "pattern"]}
_SHELL_SYNTAX = re.compile(r"[;&|<>`$(){}\\\r\n]")
_PLAIN_URL = re.compile(r"https?://[\w.:-]+([/?#].*)?")


def reason_for(tool: str) -> str:
    """What the model is told."""
    if tool in FILE_TOOLS:
        return "That path is outside the workspace, or protected."
    return f"This agent is not allowed to use {tool}."


@dataclass(frozen=True)
class Confinement:
    permissions: Permissions
    plugins: list[Path]
    writable: list[Path]
    readable: list[Path]
    """Besides the plugins and those that are `writable`."""

    def refuses(self, tool: str, input: dict[str, Any], cwd: str) -> bool:
        if tool in FILE_TOOLS:
            return self._refuses_path(tool, input, cwd)
        if not needs_grant(tool) or self.permissions.includes(tool):
            return False
        if patterns := self.permissions.patterns_for(tool):
            return not (
                self._cli_has_last_word or any(_matches(tool, input, it) for it in patterns)
            )
        # With no rule, the CLI runs only the commands that read the workspace.
        may_grant = any(plugins.may_grant(it, self.permissions) for it in self.plugins)
        return tool != "Bash" or may_grant

    @property
    def _cli_has_last_word(self) -> bool:
        return not any(map(plugins.has_deciding_hooks, self.plugins))

    def _refuses_path(self, tool: str, input: dict[str, Any], cwd: str) -> bool:
        fields, reads = _PATH_FIELDS.get(tool, ["file_path"]), tool in READ_ONLY_TOOLS
        parts = [str(input.get(field) or "").strip() for field in fields]
        if any("\0" in part for part in parts):
            return True
        target = Path(os.path.realpath(Path(cwd, *map(os.path.expanduser, parts))))
        roots = [*self.writable, *([*self.readable, *self.plugins] if reads else ())]
        if any(target.is_relative_to(root.resolve()) for root in roots):
            return False
        return not self.permissions.may_reach(
            target, reads=reads, strictly=not self._cli_has_last_word
        )


def _matches(tool: str, input: dict[str, Any], pattern: str) -> bool:
    """A strict reading of a rule such as `Bash(git:*)`. Only the CLI can parse a whole script."""
    if tool == "WebFetch":
        url = str(input.get("url"))
        host = urlsplit(url).hostname if _PLAIN_URL.fullmatch(url) else ""
        return fnmatchcase(f"domain:{host}", pattern)
    command = str(input.get("command")).strip()
    prefix = re.sub(r"[: ]\*$", "", pattern)
    fits = command == prefix or (prefix != pattern and command.startswith(f"{prefix} "))
    return fits and not _SHELL_SYNTAX.search(command)
