"""mypy reads only the CDK's services that pyproject.toml lists, and takes the others as Any."""

import re
import tomllib

from tests.kit.isolation import ROOT


def test_mypy_reads_every_service_that_the_stacks_use():
    overrides = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["overrides"]
    [read] = (each["module"] for each in overrides if each["follow_imports"] == "normal")
    source = "".join(path.read_text() for path in ROOT.glob("infra/*.py"))
    used = set(re.findall(r"from aws_cdk(?: import |\.)(aws_\w+)", source))
    assert "aws_lambda" in used
    assert {f"aws_cdk.{name}" for name in used} - set(read) == set()
