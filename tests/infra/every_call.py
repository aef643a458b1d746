"""A plugin that checks every AWS call of a test run against the template's policies.

Each stack notes its calls as it stops, and test_permissions.py notes the policies. The process that
started the run compares them at its end.
"""

import json
import os
import pickle
import re
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.infra.iam import allows, needs

ROOT = Path(__file__).parents[2]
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


def note_calls(calls, requests):
    _note(f"{uuid.uuid4()}.used", (asked_in(calls), {_RANDOM.sub("-", it) for it in requests}))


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
    used = [pickle.loads(path.read_bytes()) for path in notes.glob("*.used")]
    asked = [each for calls, _ in used for each in calls]
    policies = pickle.loads((notes / "policies").read_bytes())
    faults = list(_faults(policies, asked))
    if (
        session.config.args_source is pytest.Config.ArgsSource.TESTPATHS
        and not session.config.option.keyword
    ):
        faults += _unused(policies, asked, {it for _, requests in used for it in requests})
    say = session.config.get_terminal_writer().line
    say(f"\n{len(asked):,} distinct AWS calls were checked against the policies.")
    for fault in faults[:20]:
        say(fault, red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _faults(policies, asked):
    yield from (f"Not allowed to {role}: {need}" for role, need in refused(policies, asked))
    for role, tag, need in asked:
        is_own = role == "tenant" and "/shared/" not in need.resource
        if is_own and any(allows(policies[role], need, it) for it in (tag[:-1], f"{tag}2", None)):
            yield f"Allowed to another tenant than {tag}: {need}"


def _unused(policies, asked, requests):
    """What no test uses is not checked."""
    yield from (f"No call by {it}" for it in policies.keys() - {role for role, _, _ in asked})
    for path, verbs in json.loads((ROOT / "docs/openapi.json").read_bytes())["paths"].items():
        for route in (f"{verb.upper()} {path}" for verb in verbs):
            pattern = re.compile(re.sub(r"\{\w+\}", "[^/]+", route))
            yield from () if any(map(pattern.fullmatch, requests)) else [f"No request for {route}"]
