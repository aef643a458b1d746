"""`python -m lambdas.authoring.check MODULE` prints a definition's agents, or its mistake.

The synth and `baton serve` run it, so that a mistake stops them rather than every turn. They
pass `--report`, which prints a whole `DefinitionReport` as JSON.
"""

import json
import sys
import traceback
from contextlib import redirect_stdout
from itertools import dropwhile
from pathlib import Path

import anyio

from lambdas.authoring.agent import Agent, DefinitionError
from lambdas.authoring.loading import every_version, load_definition
from lambdas.authoring.names import own_tools, require_real, unusable
from lambdas.authoring.permissions import Permissions
from lambdas.authoring.plugins import excesses
from lambdas.authoring.versions import Versions
from lambdas.runtime.definition import DefinitionReport
from lambdas.runtime.settings import Host, split


async def check(module_name: str) -> DefinitionReport:
    definition = load_definition(module_name)
    report = DefinitionReport(agents=[*definition.agents], connections=[*definition.connections])
    for name, entry in definition.agents.items():
        versions = every_version(entry)
        if isinstance(entry, Versions):
            report.versions = {**(report.versions or {}), name: list(entry.versions)}
        made = {version: it for version, it in versions.items() if isinstance(it, Agent)}
        if len(made) < len(versions):
            report.factories.append(name)
        if any(_permissions(agent).has_shell for agent in made.values()):
            report.shells.append(name)
        for version, agent in made.items():
            whose = f"The agent {name!r}" + (f", version {version!r}" if version else "")
            try:
                report.warnings += [f"{whose}: {it}" for it in await _warnings(agent)]
            except DefinitionError as error:
                raise DefinitionError(f"{whose}: {error}") from None
    return report


async def _warnings(agent: Agent) -> list[str]:
    """Raises for a mistake that a warning would not be enough for."""
    schemas, unknown = await own_tools(agent.options)
    require_real(agent, schemas, unknown)
    if faults := unusable(schemas):
        raise DefinitionError(faults[0])
    plugins = (Path(each["path"]) for each in agent.options.plugins)
    return [it.message for plugin in plugins for it in excesses(plugin, _permissions(agent))]


def _permissions(agent: Agent) -> Permissions:
    return Permissions(agent, split(Host.read().allowed_tools))


def _short_traceback(error: Exception) -> str:
    """The traceback from the definition's first line on, without Baton's own frames."""
    report = traceback.TracebackException.from_exception(error)
    own = dropwhile(lambda frame: frame.name != "<module>", list(report.stack))
    report.stack[:] = [frame for frame in own if not frame.filename.startswith("<frozen")]
    return "".join(report.format()).rstrip()


def main(arguments: list[str]) -> None:
    if not arguments or arguments[:-1] not in ([], ["--report"]):
        sys.exit("Usage: python -m lambdas.authoring.check [--report] MODULE")
    try:
        with redirect_stdout(sys.stderr):  # a definition may print
            report = anyio.run(check, arguments[-1])
    except DefinitionError as error:
        sys.exit(str(error))
    except Exception as error:
        sys.exit(_short_traceback(error))
    print(report.model_dump_json() if "--report" in arguments else json.dumps(report.agents))


if __name__ == "__main__":
    main(sys.argv[1:])
