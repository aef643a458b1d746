import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from baton.local.serving import Request, Response, serving
from benchmarks import soak
from benchmarks.report import Targets, table
from benchmarks.soak import audit, share
from benchmarks.soak.agent import SECRET, backend
from benchmarks.soak.caller import SoakUser
from benchmarks.soak.faults import Faults
from benchmarks.soak.model import SoakModel
from tests.kit.isolation import ROOT, isolate
from tests.kit.rig import Rig, eventually, lines, rigged

SECONDS_BETWEEN_A_SESSIONS_FAULTS = 4
SHARE = 2
MODEL_KEY = "soak/model-key"
LOG = ROOT / ".build/soak.log"


class Soak:
    def __init__(self, rig: Rig, directory: Path, seed: int, sessions: int) -> None:
        self._rig = rig
        self._directory = directory
        self._most_running = Counter[str]()
        self._model = SoakModel(directory / "commands")
        rig.director.otherwise = self._model
        rig.leave_to_sqs()
        # Crashes use up attempts by design. Outages must not, so their tenant keeps the default.
        steady = rig.tenant()
        # A worker that dies with no dispatcher watching holds its lease until its timeout.
        environment = {"SOAK_CRASHES": "1", "BATON_ANTHROPIC_SECRET": MODEL_KEY}
        self._crashing = rig.tenant(
            max_attempts=10, worker_timeout_seconds=20, environment=environment
        )
        secrets_manager = rig.stack.emulator.client("secretsmanager")
        secrets_manager.create_secret(Name=MODEL_KEY, SecretString="dummy")
        self._faults = Faults(rig, self._model, self._crashing, seed)
        dice, tenants = random.Random(seed), (self._crashing, steady, self._crashing)
        path = str(directory / "backend")
        self.callers = [
            SoakUser(f"caller{n}", rig.stack.url, tenants[n % 3], self._model, path, dice.random())
            for n in range(sessions)
        ]
        for caller in self.callers:
            caller.client.put_secret(SECRET, "value")

    def run(self) -> Counter[str]:
        """Returns how many of each fault struck."""
        pause = SECONDS_BETWEEN_A_SESSIONS_FAULTS / len(self.callers)
        with ThreadPoolExecutor(len(self.callers)) as pool:
            conversations = [pool.submit(caller.converse) for caller in self.callers]
            next_fault = time.monotonic() + pause
            while wait(conversations, 0.1).not_done:
                self._most_running |= share.running(self._rig)
                if time.monotonic() > next_fault:
                    self._faults.strike(self.callers)
                    next_fault = time.monotonic() + pause
        struck = self._faults.stop()
        for conversation in conversations:
            conversation.result()
        return struck

    def audit(self, notifications: list[dict[str, Any]]) -> audit.Findings:
        sent = [each for caller in self.callers for each in caller.sent]
        with suppress(AssertionError):  # the audit says which never came
            eventually(lambda: not any(audit.missing_notifications(s, notifications) for s in sent))
            eventually(lambda: not share.left_over(self._rig))
        commands = Counter(lines(self._directory / "commands"))
        keys = Counter(step for _, step in set(self._backend_requests()))
        seen = audit.Witnesses(commands, keys, self._model.heard, notifications)
        for caller in self.callers:
            yield from audit.turns(caller, seen, crashes=caller.tenant == self._crashing)
            yield from audit.history(caller)
            yield from audit.tools(caller, seen)
            yield from audit.events(caller)
        yield from audit.usage(self.callers)
        past_share = [it for it in self._most_running.items() if it[1] > SHARE]
        yield from ((audit.Fault.SHARE, it) for it in past_share + share.left_over(self._rig))
        for rejections in self._rig.director.rejections.values():
            yield from ((audit.Fault.THOUGHTS, it) for it in rejections)

    def exercised(self) -> dict[str, int]:
        """A soak in which none of these happened would show nothing."""
        turns = [sent.turn for caller in self.callers for sent in caller.sent]
        asked = self._backend_requests()
        followed = (turn for caller in self.callers for turn in caller.follower.events.values())
        delays = Counter(event["data"].get("delay_reason") for turn in followed for event in turn)
        return {
            **{f"Delays: {reason}": times for reason, times in delays.items() if reason},
            "Most of one tenant's turns at once": max(self._most_running.values()),
            "Turns": len(turns),
            "Turns on a kept CLI": self._rig.on_a_kept_cli(),
            "Attempts lost to crashes": sum(turn.failed_attempts for turn in turns),
            "Steering prompts that joined a turn": sum(bool(turn.joined) for turn in turns),
            "Requests to the backend that repeated a key": len(asked) - len(set(asked)),
            "Followers' connections dropped": sum(each.follower.drops for each in self.callers),
        }

    def _backend_requests(self) -> list[tuple[str, str]]:
        with backend(str(self._directory / "backend")) as database:
            return database.execute("SELECT key, step FROM asked").fetchall()


def main(directory: Path, seed: int, sessions: int) -> None:
    def receive(request: Request) -> Response:
        notifications.append(json.loads(request.body))
        return Response(200, b"{}")

    notifications: list[dict[str, Any]] = []
    started, agent = time.monotonic(), {"SOAK_BACKEND": str(directory / "backend")}
    with (
        serving(receive) as webhook,
        rigged(
            agent_module="benchmarks.soak.agent",
            agent_environment=agent,
            webhook_url=webhook,
            share=[directory],
            limits={"max_tenant_turns": SHARE},
        ) as rig,
    ):
        run = Soak(rig, directory, seed, sessions)
        try:
            counts = {**dict(sorted(run.run().items())), **run.exercised()}
            findings = list(run.audit(notifications))
        finally:
            LOG.parent.mkdir(exist_ok=True)
            shutil.copy(rig.stack.log, LOG)
    table(f"Seed {seed}, {time.monotonic() - started:.0f} seconds", ["", "Count"], counts.items())
    if findings:
        rows = ((fault.value, evidence) for fault, evidence in findings)
        table(f"Findings. The functions' log is {LOG}", ["", "Evidence"], rows)
    targets = Targets()
    targets.at_least("Turns on a kept CLI", counts["Turns on a kept CLI"], 1)
    for fault in audit.Fault:
        targets.at_most(fault.value, sum(found is fault for found, _ in findings), 0)
    targets.finish()


if __name__ == "__main__":
    isolate()
    parser = argparse.ArgumentParser(description=soak.__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sessions", type=int, default=6)
    with tempfile.TemporaryDirectory() as home:
        main(Path(home), **vars(parser.parse_args()))
