"""A definition that does not load stops the stack from starting, as it stops the synth."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from baton.clashes import clash_behind
from baton.local.processes.forks import ForkServer
from baton_client import BatonError
from infra.project import Project
from lambdas.runtime.definition import DefinitionReport


def checked(
    module: str, server: ForkServer, variables: Mapping[str, str], root: Path
) -> DefinitionReport:
    """`variables` are the worker's."""
    arguments = ["-m", "lambdas.authoring.check", "--report", module]
    with tempfile.TemporaryFile("w+") as report, tempfile.TemporaryFile("w+") as faults:
        check = server.fork(arguments, variables, report, faults)
        try:
            loaded = check.succeeds()
        finally:
            check.destroy()
        report.seek(0)
        faults.seek(0)
        if not loaded:
            cause = faults.read().rstrip()
            advice = clash_behind(cause, root) or ""
            error = BatonError(f"The definition {module!r} does not load. {advice}".rstrip())
            error.add_note(cause)
            raise error
        return DefinitionReport.model_validate_json(report.read().splitlines()[-1])


def require_bundled(report: DefinitionReport, project: Project) -> None:
    """Here the whole project can be imported. A deployed worker has only the agent's package."""
    bundled = project.agent.partition(".")[0], "lambdas", "store_adapter"
    for path in report.imported:
        if path.parent == project.base and path.name not in bundled:
            raise BatonError(
                f"The definition imports {project.shown(path)}. Of your own code, the worker has"
                f" only {project.shown(project.package)}/, so move it there."
            )
