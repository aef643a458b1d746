"""What the synth and the local stack learn from a definition, without importing it themselves."""

import json
from collections.abc import Iterator

from pydantic import BaseModel

from lambdas.runtime.settings import Access, Agents


class DefinitionReport(BaseModel):
    """The output of `python -m lambdas.authoring.check --report`."""

    agents: list[str]
    versions: dict[str, list[str]] | None = {}
    connections: list[str] = []
    warnings: list[str] = []
    shells: list[str] = []
    """The agents that have a shell."""
    factories: list[str] = []
    """The agents that are made for each caller, which the check cannot look into."""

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
        private = ["private sessions"] if access.session_access == "user" else []
        private += ["connections"] if self.connections else []
        if not private:
            return
        risk = (
            f"A shell reaches its whole tenant, including other users' {' and '.join(private)}."
            " See docs/security.md."
        )
        for name in self.shells:
            yield f"The agent {name!r} has a shell. {risk}"
        for name in self.factories:
            yield f"The agent {name!r} is made by a factory, so check that it has no shell. {risk}"
