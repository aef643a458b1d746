"""Where a team's own files are. It imports no CDK, so the local stack finds them the same way."""

import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from infra.errors import ProjectError

CLONES_AGENT = "lambdas.agent"
DECLARE_TO = "BATON_DECLARE_TO"
"""If this variable names a file, `build` writes its `Declaration` there and ends the app."""

_TAKEN = {"baton", "baton_client", "infra", "store_adapter", *sys.stdlib_module_names}


class Declaration(BaseModel):
    """What an app gives `build`, with the context's settings, less what only AWS can know."""

    agent: str
    settings: dict[str, Any]


def find_root(start: Path | None = None) -> Path | None:
    """The nearest folder that has a `cdk.json`, from `start` or the working directory upwards."""
    start = (start or Path.cwd()).resolve()
    return next((it for it in (start, *start.parents) if (it / "cdk.json").is_file()), None)


@dataclass(frozen=True)
class Project:
    root: Path
    """Holds `cdk.json` and `.build/`. A relative path in a requirement starts here."""
    base: Path
    """The folder from which `agent` is imported."""
    agent: str
    """The name of the agent's package."""

    @classmethod
    def of(cls, agent: str | os.PathLike[str] = CLONES_AGENT, root: Path | None = None) -> Self:
        """`agent` is a package's name, or the path of its folder."""
        root = root or find_root() or Path.cwd()
        if isinstance(agent, str) and "/" not in agent and not agent.startswith("."):
            project = cls(root, _base_of(agent, root), agent)
        else:
            folder = (root / agent).resolve()
            base = next((it for it in folder.parents if not _is_package(it)), folder)
            project = cls(root, base, ".".join(folder.relative_to(base).parts))
        project._check(os.fspath(agent))
        return project

    @property
    def folder(self) -> Path:
        return self.base.joinpath(*self.agent.split("."))

    @property
    def package(self) -> Path:
        """What the worker gets: the agent's package, or the outermost one that it is part of."""
        if self.agent.startswith("lambdas."):  # the rest of that one is Baton's
            return self.folder
        around = (it for it in reversed(self.folder.parents) if self.base in it.parents)
        return next(filter(_is_package, around), self.folder)

    @property
    def definition(self) -> str:
        """The module that has the agents."""
        has_own = (self.folder / "definition.py").exists()
        return f"{self.agent}.definition" if has_own else self.agent

    @property
    def requirements(self) -> Path:
        return self.folder / "requirements.txt"

    @property
    def sandbox(self) -> Path:
        return self.folder / "sandbox"

    @property
    def dockerfile(self) -> Path:
        return self.folder / "worker.Dockerfile"

    def shown(self, path: Path) -> Path:
        """For a message."""
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def _check(self, given: str) -> None:
        if self.root.is_relative_to(self.package):
            raise ProjectError(f"agent={given!r} holds the whole project. Name a folder inside it.")
        if not any((self.folder / it).is_file() for it in ("definition.py", "__init__.py")):
            raise ProjectError(
                f"There is no agent at {given!r}. Name the package that has your"
                ' definition.py, as in build(app, agent="agent").'
            )
        if (top := self.agent.partition(".")[0]) in _TAKEN or self.agent == "lambdas":
            raise ProjectError(f"Python has another module named {top!r}. Rename the agent's.")


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists() and not (folder / "cdk.json").exists()


def _base_of(agent: str, root: Path) -> Path:
    """A package that is not in the project's own folder may be installed, as from `src/`."""
    top = agent.partition(".")[0]
    if top and not (root / top).is_dir() and (spec := find_spec(top)):
        for location in spec.submodule_search_locations or ():
            return Path(location).parent
    return root
