"""A plugin that checks every AWS call of a test run against the template's policies.

Each stack notes its calls as it stops, and test_permissions.py notes the policies. The process that
started the run compares them at its end.
"""

import os
import pickle
import re
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.infra.iam import allows, needs

_NOTES = "PYTEST_BATON_NOTES"
_RANDOM = re.compile(r"[0-9a-f-]{12,}")


def asked_in(calls):
    """Each thing that IAM would have been asked: the role, its tenant tag, and the need."""
    tags = {call["issued"]: call["tags"][0]["Value"] for call in calls if "issued" in call}
    found = (
        ("tenant" if call["key"] in tags else call["function"], tags.get(call["key"]), need)
        for call in calls
        if "key" in call
        for need in needs(call["service"], call["operation"], call["params"])
    )
    return list({_RANDOM.sub("", str(each)): each for each in found}.values())


def refused(policies, asked):
    return [(role, need) for role, tag, need in asked if not allows(policies[role], need, tag)]


def note_calls(calls):
    _note(f"{uuid.uuid4()}.asked", asked_in(calls))


def note_policies(policies):
    _note("policies", policies)


def _note(name, value):
    if _NOTES in os.environ:  # a benchmark uses the rig too
        Path(os.environ[_NOTES], name).write_bytes(pickle.dumps(value))


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[_NOTES] = notes = tempfile.mkdtemp(prefix="baton-calls-")
        config.add_cleanup(lambda: shutil.rmtree(notes))


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    notes = Path(os.environ[_NOTES])
    if hasattr(session.config, "workerinput") or not (notes / "policies").exists():
        return
    asked = [each for path in notes.glob("*.asked") for each in pickle.loads(path.read_bytes())]
    missing = refused(pickle.loads((notes / "policies").read_bytes()), asked)
    say = session.config.get_terminal_writer().line
    say(f"\nThe policies allow {len(asked) - len(missing):,} of {len(asked):,} distinct AWS calls.")
    for role, need in missing[:20]:
        say(f"Not allowed to {role}: {need}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
