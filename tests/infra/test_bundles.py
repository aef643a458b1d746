import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.util import cache_from_source, source_hash
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import httpx
import pytest
import zstandard
from uv import find_uv_bin

from baton.local.emulator import free_port
from baton.local.gateway import lambda_invoke
from baton.local.model import scripted_model
from baton.local.sandbox.endpoint import BUCKET
from baton.local.serving import Response, serving
from baton.local.stack import STORAGE
from infra import bundling
from infra.bundling import archive, sandbox_bundle, size_of
from infra.errors import BundleError
from infra.project import Project
from lambdas.runtime.settings import Sandboxes
from tests.kit.director import bash, echo
from tests.kit.isolation import ROOT
from tests.kit.machine import NATIVE
from tests.kit.projects import SAMPLE
from tests.kit.rig import PATIENCE, eventually

ARM64 = replace(NATIVE, architecture="arm64")
ELF_AARCH64 = b"\xb7\x00"
NOBODY = 65534
PROJECT = Project.of(SAMPLE, ROOT)
bundle = partial(bundling.bundle, project=PROJECT)


def test_the_arm64_bundles_hold_only_arm64_binaries_and_only_the_worker_has_the_cli():
    def start(path):
        with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            return file.read(20)

    for name, copies_of_the_cli in (("worker", 1), ("api", 0)):
        starts = {path: start(path) for path in bundle(name, ARM64).rglob("*") if path.is_file()}
        binaries = {path: head for path, head in starts.items() if head.startswith(b"\x7fELF")}
        assert {head[18:] for head in binaries.values()} == {ELF_AARCH64}
        assert sum(path.name.startswith("claude") for path in binaries) == copies_of_the_cli


@pytest.mark.parametrize("target", dict.fromkeys([ARM64, NATIVE]), ids=lambda it: it.architecture)
def test_the_worker_unpacks_to_225_mib_or_less(target):
    assert size_of(bundle("worker", target)) <= 225 * 2**20


def test_every_module_has_bytecode_of_its_own_source_and_path():
    built = bundle("worker", ARM64)
    for module in built.rglob("*.py"):
        bytecode = Path(cache_from_source(module)).read_bytes()
        assert bytecode[4:16] == b"\1\0\0\0" + source_hash(module.read_bytes())  # unchecked
        assert bytes("/var/task" / module.relative_to(built)) in bytecode


def test_the_zip_is_the_bundle_with_modes_that_lambda_can_use():
    built = bundle("api", NATIVE)
    with ZipFile(archive("api", NATIVE, PROJECT)) as packed:
        modes = {each.filename: each.external_attr >> 16 & 0o777 for each in packed.infolist()}
    assert modes.keys() == {str(it.relative_to(built)) for it in built.rglob("*") if it.is_file()}
    assert (modes["lambdas/stream/run.sh"], set(modes.values())) == (0o755, {0o644, 0o755})


def test_a_bundle_past_the_limit_stops_the_synth_with_advice():
    with pytest.raises(BundleError, match="packaging=container"):
        bundle("worker", ARM64, limit=2**20)


def test_an_agent_cannot_overwrite_a_library_of_its_name(tmp_path):
    (tmp_path / "mcp").mkdir()
    (tmp_path / "mcp/__init__.py").touch()
    with pytest.raises(BundleError, match="named 'mcp' too"):
        bundle("worker", ARM64, project=Project.of(tmp_path / "mcp", ROOT))


@pytest.mark.skipif(sys.platform != "linux", reason="the bundle holds Linux binaries")
def test_every_other_function_starts_from_the_api_bundle_alone(tmp_path):
    """With no site-packages, and the stream function as Lambda Web Adapter starts it."""
    (python := tmp_path / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -B "$@"\n')
    python.chmod(0o755)
    task, port = bundle("api", NATIVE), free_port()
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.defpath}", "AWS_LWA_PORT": str(port)}
    handlers = [f"lambdas.{path.parent.name}.handler" for path in task.glob("lambdas/*/handler.py")]
    assert len(handlers) >= 5
    probe = f"import sys, lambdas.stream.app, {', '.join(handlers)}; print(*sys.modules)"
    loaded = subprocess.check_output([python, "-c", probe], cwd=task).split()
    assert not {b"claude_agent_sdk", b"mcp", b"mcp_types"} & {*loaded}

    def reply():
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return httpx.get(f"http://127.0.0.1:{port}/v1/nowhere?access_token=secret")

    script = task / "lambdas/stream/run.sh"
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([script], cwd=task, env=environment, **output) as server:
        try:
            assert eventually(reply).json()["code"] == "route_not_found"
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            pong = httpx.post(f"http://127.0.0.1:{port}/v1/mcp/default", json=ping, timeout=60)
            assert '"result":{}' in pong.text
        finally:
            server.terminate()
        assert "secret" not in server.communicate()[0]


@contextmanager
def runtime_api():
    """Lambda's side of its Runtime API. Yields the address, and a function that invokes."""
    events, replies = queue.Queue(), queue.Queue()

    def respond(request):
        if request.method == "POST":
            replies.put(json.loads(request.body))
            return Response(202, b"{}")
        headers = {
            "Lambda-Runtime-Aws-Request-Id": "request",
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + 900) * 1000)),
            "Lambda-Runtime-Aws-Tenant-Id": "default",
            "Content-Type": "application/json",
        }
        return Response(200, json.dumps(events.get()).encode(), headers)

    def invoke(event, _tenant):
        events.put(event)
        return replies.get(timeout=PATIENCE)

    with serving(respond) as url:
        yield url.removeprefix("http://"), invoke


@pytest.fixture
def machine():
    """As on Lambda: the code, the runtime and HOME are read-only, and there is one /tmp."""
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        shutil.copytree(bundle("worker", NATIVE), root / "worker")
        shutil.copytree(sandbox_bundle(PROJECT.sandbox, NATIVE, ROOT), root / "sandbox")
        # The interpreter may live where only its owner can go.
        unused = shutil.ignore_patterns("site-packages", "test", "*.a", "*.opt-?.pyc")
        library = f"lib/python{NATIVE.python_version}"
        shutil.copytree(Path(sys.base_prefix, library), root / library, ignore=unused)
        (root / "bin").mkdir()
        shutil.copy(sys.executable, root / "bin/python")
        if sys.base_prefix != "/usr":  # it may have its own libpython, libssl and so on
            for shared in Path(sys.base_prefix).glob("lib/*.so*"):
                shutil.copy(shared, root / "lib", follow_symlinks=False)
        install = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
        pins = ["--constraints", ROOT / "requirements/dev.txt", "--link-mode", "copy"]
        subprocess.run([*install, *pins, "--target", root / "runtime", "awslambdaric"], check=True)
        (root / "home").mkdir()
        subprocess.run(["chmod", "-R", "a+rX,a-w", *root.iterdir()], check=True)
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o777)
        root.chmod(0o755)
        yield root


@pytest.mark.skipif(sys.platform != "linux", reason="the bundle holds Linux binaries")
def test_the_worker_and_the_sandbox_run_turns_under_lambdas_own_runtime_client(
    rig, machine, monkeypatch
):
    """They share a disk here, as they do in a local stack that has no namespaces."""
    unprivileged = (
        {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    )

    def start(name, **variables):
        address, invoke = exits.enter_context(runtime_api())
        environment = {
            "PATH": os.defpath,
            "HOME": f"{machine}/home",
            "TMPDIR": f"{machine}/tmp",
            "LD_LIBRARY_PATH": f"{machine}/lib",
            "PYTHONPATH": f"{machine}/runtime",
            "AWS_LAMBDA_RUNTIME_API": address,
        }
        command = [machine / "bin/python", "-m", "awslambdaric", f"lambdas.{name}.handler.handler"]
        ric = subprocess.Popen(
            command, cwd=machine / name, env=variables | environment, **unprivileged
        )
        exits.callback(exits.enter_context(ric).kill)
        return invoke

    with ExitStack() as exits:
        sandbox = SimpleNamespace(invoke=start("sandbox"))
        names = Sandboxes(
            sandbox_function="sandbox", transfer_bucket=BUCKET, sandbox_shares_disk=True
        )
        worker = start(
            "worker",
            **rig.stack.emulator.environment,
            **STORAGE.environment(),
            **names.environment(),
            AWS_ENDPOINT_URL_LAMBDA=exits.enter_context(
                serving(lambda_invoke({"sandbox": sandbox}))
            ),
            ANTHROPIC_BASE_URL=exits.enter_context(scripted_model(rig.director)),
            ANTHROPIC_API_KEY="dummy",
            BATON_AGENT_MODULE=PROJECT.definition,
            BATON_ALLOWED_TOOLS="Bash",
            BATON_SCRATCH_DIR=f"{machine}/tmp/baton",
        )
        monkeypatch.setattr(rig.stack.functions["worker"], "invoke", worker)
        exits.callback(rig.stack.functions["dispatcher"].wait_until_idle)
        session, locked = rig.session(), "mkdir d; chmod 555 d; ln -s /bin/sh sh"
        rig.complete(
            session, bash(f"(id -u; touch {machine}/sandbox/x) > out 2>&1; {locked}"), "done"
        )
        later = bash("chmod +w d; ./sh -c 'cp out d'; chmod -w d; cat d/out")
        user, refusal = rig.complete(session, later, echo).result.splitlines()
    assert user != "0"
    assert "Permission denied" in refusal
    assert [it.path for it in session.files()] == ["d/out", "out"]
