"""Finding a definition, and reading its agents."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

from anyio.to_thread import run_sync

from lambdas.authoring.agent import Agent, DefinitionError, Factory, kind, require_entries
from lambdas.authoring.context import Context
from lambdas.authoring.versions import Versions
from lambdas.tenants.connections import NAME, OAuth

Agents = dict[str, Agent | Factory | Versions]


@dataclass(frozen=True)
class Definition:
    agents: Agents
    """The first is the default."""
    connections: dict[str, OAuth]
    path: Path
    """Its file, or its folder if the file is a `definition.py` or an `__init__.py`."""

    @cached_property
    def digest(self) -> str:
        """Changes with any of its files. It is the version of an agent that has no `Versions`."""
        digest = hashlib.sha256(self.path.read_bytes() if self.path.is_file() else b"")
        for folder, folders, files in os.walk(self.path):
            folders[:] = sorted(filter(_is_source, folders))
            for file in (Path(folder, name) for name in sorted(filter(_is_source, files))):
                digest.update(bytes(file.relative_to(self.path)))
                digest.update(hashlib.sha256(file.read_bytes() if file.is_file() else b"").digest())
        return digest.hexdigest()[:8]


def load_definition(module_name: str) -> Definition:
    """Load a module, a `.py` file or a package."""
    module = _import(module_name)
    file = Path(str(module.__file__))
    path = file.parent if file.stem in ("definition", "__init__") else file
    return Definition(_agents_of(module, module_name), _connections_of(module), path)


def load(module_name: str) -> Agents:
    """Only the agents."""
    return load_definition(module_name).agents


def every_version(entry: Agent | Factory | Versions) -> Mapping[str | None, Agent | Factory]:
    """An agent that has no `Versions` is under None."""
    return dict(entry.versions.items()) if isinstance(entry, Versions) else {None: entry}


async def call_with(function: Callable[[Context], object], context: Context) -> object:
    """Call a plain or an async function of the definition's. A plain one may block."""
    result = await run_sync(function, context, abandon_on_cancel=True)
    return await result if inspect.isawaitable(result) else result


async def made(entry: Agent | Factory, context: Context) -> Agent:
    """Call `entry` if it is a factory."""
    agent = entry if isinstance(entry, Agent) else await call_with(entry, context)
    if not isinstance(agent, Agent):
        raise DefinitionError(f"A factory must return an Agent, not {kind(agent)}.")
    return agent


def _agents_of(module: ModuleType, name: str) -> Agents:
    if hasattr(module, "AGENTS"):
        require_entries(module.AGENTS, "AGENTS", "an agent", Versions)
        entries = [it for entry in module.AGENTS.values() for it in every_version(entry).values()]
        gated = any(not isinstance(entry, Agent) or entry.gates for entry in entries)
        if getattr(module, "NEEDS_APPROVAL", None) and not gated:  # a factory may be using it
            raise DefinitionError(
                "NEEDS_APPROVAL gates nothing beside AGENTS. Pass it to Agent as needs_approval."
            )
        return dict(module.AGENTS)
    if not hasattr(module, "OPTIONS"):
        raise DefinitionError(f"{name} defines neither AGENTS nor OPTIONS.")
    if not hasattr(module, "NEEDS_APPROVAL"):
        raise DefinitionError(
            f"{name} defines OPTIONS without NEEDS_APPROVAL. If no tool needs approval,"
            " write NEEDS_APPROVAL = set()."
        )
    return {"default": Agent(module.OPTIONS, module.NEEDS_APPROVAL)}


def _connections_of(module: ModuleType) -> dict[str, OAuth]:
    connections = getattr(module, "CONNECTIONS", {})
    if not isinstance(connections, Mapping):
        raise DefinitionError(f"CONNECTIONS must map names to OAuth, not be {kind(connections)}.")
    for name, oauth in connections.items():
        if not (isinstance(name, str) and re.fullmatch(NAME, name)):
            raise DefinitionError(
                f"{name!r} cannot name a connection. Use up to 64 letters, digits and '-_.'."
            )
        if not isinstance(oauth, OAuth):
            raise DefinitionError(f"CONNECTIONS[{name!r}] must be an OAuth, not {kind(oauth)}.")
    return dict(connections)


def _is_source(name: str) -> bool:
    return name == ".claude-plugin" or not name.startswith((".", "__pycache__"))


def _import(name: str) -> ModuleType:
    is_path = name.endswith(".py") or "/" in name
    module = _import_path(Path(name).resolve()) if is_path else importlib.import_module(name)
    is_bare_package = hasattr(module, "__path__") and not {"AGENTS", "OPTIONS"} & set(vars(module))
    if is_bare_package and importlib.util.find_spec(inner := f"{module.__name__}.definition"):
        return importlib.import_module(inner)
    return module


def _import_path(path: Path) -> ModuleType:
    """Imported as a member of its package, if it has one, so that its own imports work."""
    if path.is_dir() and not (path / "__init__.py").exists():
        path /= "definition.py"
    if not path.exists():
        raise DefinitionError(f"There is no definition at {path}.")
    root = next(each for each in path.parents if not (each / "__init__.py").exists())
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    module = importlib.import_module(name)
    if not Path(module.__file__ or "").resolve().is_relative_to(path):
        raise DefinitionError(f"Python has another module named {name!r}. Rename {path}.")
    return module
