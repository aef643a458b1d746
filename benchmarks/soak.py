"""20 sessions of 5 turns, while workers are killed, wake-ups repeated and the store fails.

The seed fixes the order of the faults. Where each one lands depends on timing.
"""

import argparse
import random
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from baton import Session
from benchmarks.report import Targets, table
from lambdas.turns.wakeups import WakeUp
from tests.kit.director import bash
from tests.kit.isolation import isolate
from tests.kit.rig import Rig, lines, rigged, said

SESSIONS, TURNS, TOOLS = 20, 5, 2
FAULTS = ["kill", "kill at a write", "kill a dispatcher", "wake-up", "wake-up", "error", "outage"]


def interfere(rig: Rig, fault: str, dice: random.Random, session: Session) -> None:
    choice = dice.random()
    match fault:
        case "kill":
            with suppress(psutil.Error, IndexError):
                pids = rig.stack.functions["worker"].pids()
                psutil.Process(pids[int(choice * len(pids))]).kill()
        case "kill at a write":
            rig.trap("worker", "kill", dice.choice(["c/main/", "r/turn/", "r/workspace/"]))
        case "kill a dispatcher":
            rig.trap("dispatcher", "kill", dice.choice(['"Invoke"', '"SendMessage"']))
        case "wake-up":
            rig.stack.emulator.client("sqs").send_message(
                QueueUrl=rig.stack.queues.queue_url,
                MessageBody=WakeUp(tenant="default", session_id=session.id).model_dump_json(),
                MessageGroupId=f"default/{session.id}",
                MessageDeduplicationId=str(uuid.uuid4()),
            )
        case "error":
            rig.trap(None, "down", "dynamodb")
        case "outage":
            trap = rig.trap(None, "down", "dynamodb", once=False)
            time.sleep(2 * choice)
            trap.unlink()


def audit(session: Session, prompts: list[str], log: Path) -> Counter[str]:
    """Counts what went wrong, and the calls that a kill cut off."""
    ran, files = Counter(lines(log)), {file.path for file in session.files()}
    blocks = [block for message in session.messages() for block in message.content]
    finished = {str(b["content"]) for b in blocks if b["type"] == "tool_result"}
    names = [f"{turn}-{tool}" for turn in range(TURNS) for tool in range(TOOLS)]
    done = [name for name in names if f"finished {name}" in finished]
    answers = [f"answer {turn}" for turn in range(TURNS)]
    spoken = [block["text"] for block in blocks if block.get("text") in answers]
    events = [event.id for event in session.events(follow=False)]
    return Counter(
        {
            "wrong answers": [turn.result for turn in session.turns()] != answers,
            "prompts lost, doubled or reordered": said(session) != prompts,
            "answers lost, doubled or reordered": spoken != answers,
            "tools run twice": sum(count > 1 for count in ran.values()),
            "files lost": sum(name not in files for name in done),
            "gaps in events": events != list(range(1, session.info().last_event_id + 1)),
            "cut off": len(names) - len(done),
        }
    )


def main(seed: int, directory: Path) -> None:
    dice, faults, started = random.Random(seed), Counter[str](), time.time()
    with rigged(allowed_tools=("Bash",), limits={"max_attempts": 10}) as rig:
        prompts: dict[Session, list[str]] = {rig.session(): [] for _ in range(SESSIONS)}
        for turn in range(TURNS):
            for session, sent in prompts.items():
                steps = (
                    bash(f"echo {n} >> {directory / session.id}; echo > {n}; echo finished {n}")
                    for n in (f"{turn}-{tool}" for tool in range(TOOLS))
                )
                sent.append(rig.plan(*steps, f"answer {turn}"))
                session.send(sent[-1])
        for session in prompts:
            while session.info().unfinished_turns:
                faults[fault := dice.choice(FAULTS)] += 1
                interfere(rig, fault, dice, dice.choice(list(prompts)))
                time.sleep(0.5)
        audits = [audit(s, sent, directory / s.id) for s, sent in prompts.items()]
        crashes = sum(turn.failed_attempts for session in prompts for turn in session.turns())
    totals = {name: sum(each[name] for each in audits) for name in audits[0]}
    seen = {**faults, "failed attempts": crashes, "tool calls cut off": totals.pop("cut off")}
    table(f"Seed {seed}, {time.time() - started:.0f} seconds", ["", "Count"], seen.items())
    targets = Targets()
    for name, count in totals.items():
        targets.at_most(name.capitalize(), count, 0)
    targets.finish()


if __name__ == "__main__":
    isolate()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as home:
        main(parser.parse_args().seed, Path(home))
