"""`python -m lambdas.authoring.check MODULE` prints a definition's agents, or its mistake.

The synth and `baton serve` run it, so that a mistake stops them rather than every turn. They
pass `--report`, which prints a whole `DefinitionReport` as JSON.
"""

import json
import re
import sys
import traceback
from contextlib import redirect_stdout
from itertools import dropwhile
from pathlib import Path

import anyio

from lambdas.authoring.agent import DEFAULT_SANDBOX, Agent, DefinitionError
from lambdas.authoring.loading import every_version, load_definition
from lambdas.authoring.names import own_tools, require_real, unusable
from lambdas.authoring.permissions import NEVER_OFFERED, RUN_IN_THE_WORKER, Permissions
from lambdas.authoring.plugins import excesses, has_hooks
from lambdas.authoring.versions import Versions
from lambdas.runtime.definition import NETWORKS, DefinitionReport, Network
from lambdas.runtime.settings import Host, split


async def check(module_name: str) -> DefinitionReport:
    before = set(sys.modules)
    definition = load_definition(module_name)
    calls_the_shell = any(map(_calls_the_shell, sys.modules.keys() - before))
    needed: set[Network] = set()
    report = DefinitionReport(agents=[*definition.agents], connections=[*definition.connections])
    tops = (sys.modules[name] for name in sys.modules.keys() - before if "." not in name)
    places = ([*getattr(it, "__path__", ()), getattr(it, "__file__", None)][0] for it in tops)
    report.imported = sorted(map(Path, filter(None, places)))
    for name, entry in definition.agents.items():
        versions = every_version(entry)
        if isinstance(entry, Versions):
            report.versions = {**(report.versions or {}), name: list(entry.versions)}
        made = {version: it for version, it in versions.items() if isinstance(it, Agent)}
        needed |= set(NETWORKS if len(made) < len(versions) else ())  # a factory may want either
        for agent in made.values():
            if calls_the_shell or _runs_commands(agent):
                needed.add("internet" if agent.sandbox.internet else "isolated")
        for version, agent in made.items():
            whose = f"The agent {name!r}" + (f", version {version!r}" if version else "")
            try:
                report.warnings += [f"{whose}: {it}" for it in await _warnings(agent)]
            except DefinitionError as error:
                raise DefinitionError(f"{whose}: {error}") from None
    folder = definition.path if definition.path.is_dir() else definition.path.parent
    report.sandbox_folder = folder / "sandbox"
    report.sandboxes = [it for it in NETWORKS if it in needed]
    return report


def _runs_commands(agent: Agent) -> bool:
    permissions = _permissions(agent)
    hooks = "hooks" in permissions.settings or any(map(has_hooks, _plugins(agent)))
    return permissions.has_shell or hooks or agent.sandbox is not DEFAULT_SANDBOX


def _calls_the_shell(module_name: str) -> bool:
    """Whether a module that the definition brought in seems to use `context.shell`."""
    file = Path(getattr(sys.modules[module_name], "__file__", None) or "")
    return (
        file.suffix == ".py"
        and re.search(rb"await [\w.()]+\.shell\(", file.read_bytes()) is not None
    )


async def _warnings(agent: Agent) -> list[str]:
    """Raises for a mistake that a warning would not be enough for."""
    schemas, unknown = await own_tools(agent.options)
    require_real(agent, schemas, unknown)
    if faults := unusable(schemas):
        raise DefinitionError(faults[0])
    permissions, tools = _permissions(agent), agent.options.tools
    warnings = [it.message for plugin in _plugins(agent) for it in excesses(plugin, permissions)]
    for tool in NEVER_OFFERED:
        if isinstance(tools, list) and tool in tools:
            runs_code = tool in RUN_IN_THE_WORKER
            why = "would run code in the worker" if runs_code else "cannot work on Lambda"
            warnings.append(f"The tool {tool} is off, because it {why}.")
    limited = permissions.has_shell and not permissions.shell_is_free
    if agent.sandbox.setup and limited and True not in permissions.gates_on("Bash"):
        warnings.append(
            "Bash does not run freely, so the sandbox's setup runs only before an approved call."
            " A call that needs no approval may find that it has not run."
        )
    return warnings


def _plugins(agent: Agent) -> list[Path]:
    return [Path(each["path"]) for each in agent.options.plugins]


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
