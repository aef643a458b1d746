"""What the synth and the local stack learn from a definition, without importing it themselves."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lambdas.runtime.settings import Access, Agents

Network = Literal["isolated", "internet"]
NETWORKS: list[Network] = ["isolated", "internet"]


class DefinitionReport(BaseModel):
    """The output of `python -m lambdas.authoring.check --report`."""

    agents: list[str]
    versions: dict[str, list[str]] | None = {}
    connections: list[str] = []
    warnings: list[str] = []
    sandboxes: list[Network] = []
    """The kinds that some agent may need."""
    sandbox_folder: Path | None = None
    """Where the shell's `requirements.txt` would be."""
    imported: list[Path] = []
    """Where each top-level module that the definition brought in is."""

    @property
    def settings(self) -> Agents:
        versions = None if self.versions is None else json.dumps(self.versions)
        return Agents(agents=",".join(self.agents), agent_versions=versions)

    def all_warnings(self, access: Access) -> Iterator[str]:
        yield from self.warnings
        if self.connections and access.auth == "jwt" and access.session_access == "tenant":
            yield (
                "A user can approve a call in a colleague's session, where it runs with that"
                " colleague's connections. Set session_access=user."
            )
