"""Learns what a project's CDK app gives `build`."""

import ast
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, RootModel, ValidationError
from pydantic_core import to_json

from baton.local.emulator import built_environment
from baton_client import BatonError
from infra import misspellings
from infra.project import CLONES_AGENT, DECLARE_TO, Declaration
from infra.settings import Settings, given_over
from lambdas.runtime.settings import describe

_MODULES = ("baton.cdk", "infra.stacks")
_IMPORTS_BUILD = re.compile(rb"^\s*(from|import) (baton(\.| import )cdk|infra\.stacks)\b", re.M)
_SETS_CONTEXT = re.compile(rb"context\s*=|set_context")
_NOT_SOURCE = re.compile(r"\..*|node_modules|cdk\.out|site-packages")


M = TypeVar("M", bound=BaseModel)


class _CdkJson(BaseModel):
    app: str = ""
    context: dict[str, Any] = {}


def declaration(root: Path, wanted: Collection[str]) -> Declaration | None:
    """Has at least the `wanted` settings. None if the app in `root` does not use Baton."""
    cdk = _parsed(root / "cdk.json", _CdkJson)
    if (saved := root / "cdk.context.json").exists():
        cdk.context = _parsed(saved, RootModel[dict[str, Any]]).root | cdk.context
    scripts = [root / it for it in cdk.app.split() if it.endswith(".py") and (root / it).is_file()]
    for script in filter(_imports_build, scripts):
        return _read(script, cdk, wanted) or _run(root, cdk)
    return _run(root, cdk) if cdk.app and any(map(_imports_build, _modules(root))) else None


def _parsed(file: Path, model: type[M]) -> M:
    try:
        return model.model_validate_json(file.read_text("utf-8-sig"))
    except (OSError, ValidationError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise BatonError(f"Cannot read {file}: {cause}") from None


def _read(script: Path, cdk: _CdkJson, wanted: Collection[str]) -> Declaration | None:
    """Running the app takes seconds, and the CDK. Most apps spell out all that is wanted."""
    try:
        call = _only_build(tree := ast.parse(source := script.read_bytes()))
        if _imports_a_neighbour(tree, script.parent):  # which could set the context
            return None
        given = {it.arg: it.value for it in call.keywords}
        settings = given.get("settings", ast.Dict([], []))
        if None in given or not isinstance(settings, ast.Dict) or _SETS_CONTEXT.search(source):
            return None
        literal: Any = ast.literal_eval
        entries = dict(zip(map(literal, settings.keys), settings.values, strict=True))
        own_keys = literal(given["own_keys"]) if "own_keys" in given else ()
        others = cdk.context.keys() - {*own_keys, *(known := Settings.keys())}
        if entries.keys() - {*known} or any(misspellings.meant(it, known) for it in others):
            return None  # `build` says what is wrong
        spelt = {name: literal(it) for name, it in entries.items() if name in wanted}
        agent = literal(given["agent"]) if "agent" in given else CLONES_AGENT
        return Declaration(agent=agent, settings=given_over(cdk.context, spelt, own_keys))
    except (SyntaxError, ValueError):  # which is also what a value that is no literal raises
        return None


def _only_build(tree: ast.Module) -> ast.Call:
    """Raises `ValueError` unless `build` is Baton's, and is called in one place."""
    nodes = list(ast.walk(tree))
    imports = (it for it in nodes if isinstance(it, ast.ImportFrom) and it.module in _MODULES)
    [name] = (it.asname or it.name for each in imports for it in each.names if it.name == "build")
    [call] = (it for it in nodes if isinstance(it, ast.Call) and ast.unparse(it.func) == name)
    return call


def _imports_a_neighbour(tree: ast.Module, folder: Path) -> bool:
    nodes = list(ast.walk(tree))
    names = {str(it.module) for it in nodes if isinstance(it, ast.ImportFrom)}
    names |= {it.name for each in nodes if isinstance(each, ast.Import) for it in each.names}
    tops = {name.partition(".")[0] for name in names - {*_MODULES}}
    return any((folder / it).is_dir() or (folder / f"{it}.py").exists() for it in tops)


def _run(root: Path, cdk: _CdkJson) -> Declaration:
    """As the CDK would, as far as the first `build`, and with no way to reach an AWS account."""
    with tempfile.TemporaryDirectory() as directory:
        report, built = Path(directory, "report"), built_environment(Path(directory, "home"))
        private = ("AWS_", "ANTHROPIC_", "CLAUDE_", "CDK_")
        variables = {
            "JSII_RUNTIME_PACKAGE_CACHE_ROOT": str(root / ".build/jsii-cache"),
            **{name: it for name, it in os.environ.items() if not name.startswith(private)},
            **built,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{built['PATH']}",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
            "CDK_DEFAULT_ACCOUNT": "000000000000",
            "CDK_DEFAULT_REGION": built["AWS_REGION"],
            "CDK_OUTDIR": f"{directory}/cdk.out",
            "CDK_CONTEXT_JSON": to_json({**cdk.context, "aws:cdk:bundling-stacks": []}).decode(),
            DECLARE_TO: str(report),
        }
        done = subprocess.run(
            cdk.app, shell=True, cwd=root, env=variables, capture_output=True, text=True
        )
        if not report.exists():
            error = BatonError(f"`{cdk.app}` did not get as far as `build`, which names the agent.")
            error.add_note(done.stderr.rstrip())
            raise error
        return Declaration.model_validate_json(report.read_bytes())


def _imports_build(module: Path) -> bool:
    return module.is_file() and _IMPORTS_BUILD.search(module.read_bytes()) is not None


def _modules(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [it for it in folders if not _NOT_SOURCE.fullmatch(it)]
        yield from (Path(folder, it) for it in files if it.endswith(".py"))
