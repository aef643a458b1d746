"""The package, installed outside the checkout."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.kit.isolation import ROOT


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(directory):
    run(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "-o", directory, cwd=ROOT)
    return next(directory.glob("*.whl")).as_uri()


def git_url(directory):
    for name in ("baton", "lambdas", "store_adapter"):
        shutil.copytree(ROOT / name, directory / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *arguments, cwd=directory)
    return f"git+{directory.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_installed_package(source, tmp_path):
    uv, package = find_uv_bin(), f"baton-agents[local] @ {source(tmp_path / 'source')}"
    run(uv, "venv", "--python", sys.executable, cwd=tmp_path)
    run(uv, "pip", "install", package, "-c", ROOT / "requirements/dev.txt", cwd=tmp_path)
    output = run(tmp_path / ".venv/bin/baton", "demo", cwd=tmp_path)
    _, after = output.split("is gone, and so is its disk")
    assert "any invocation can resume any session" in after
    assert "6 words" in after
    shutil.rmtree(tmp_path / ".venv")
