"""`baton init`."""

import json
import shlex
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

import baton.template
from baton.clashes import clash
from baton.cli.terminal import say
from baton_client import BatonError

_DISTRIBUTION = "baton-agents"


def init(
    directory: Annotated[Path, typer.Argument(help="The project's folder, usually a new one.")],
) -> None:
    """Start a project of your own: an agent, a test and a CDK app."""
    template = Path(baton.template.__path__[0])
    copied = (it for it in template.rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    files = {it.relative_to(template): it.read_bytes() for it in copied}
    del files[Path("__init__.py")]
    files[Path("requirements.txt")] = f"{_installed()}\n-r agent/requirements.txt\n".encode()
    if directory.is_file():
        raise BatonError(f"{directory} is a file. Give a new folder.")
    if fault := clash(directory):
        raise BatonError(fault)
    # A new repository often has these two already.
    kept = {it for it in map(Path, ("README.md", ".gitignore")) if (directory / it).exists()}
    tops = {it.parts[0] for it in files.keys() - kept}
    if taken := sorted(it for it in tops if (directory / it).exists()):
        raise BatonError(f"{directory} already has {', '.join(taken)}. Give a new folder.")
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("ab") as file:
            file.write(b"\n" + content if name in kept else content)
    say(f"Made a project in {directory.resolve()}. Its agent is agent/definition.py.", "bold green")
    for name in sorted(kept):
        say(f"Added some lines to your {name}.")
    say(f"Next: cd {shlex.quote(str(directory))} && pytest && baton serve")


def _installed() -> str:
    """A requirement for this very Baton. The installer records where it came from (PEP 610)."""
    found, name = metadata.distribution(_DISTRIBUTION), f"{_DISTRIBUTION}[local,deploy]"
    if not (origin := json.loads(found.read_text("direct_url.json") or "{}")):
        return f"{name}=={found.version}"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"# Baton {found.version}\n{name} @ {url}"
