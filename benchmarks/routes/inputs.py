"""What the cases work on. Each `$name` in a case is an attribute of `Inputs`."""

import io
import json
import secrets
import shutil
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from baton import backups, cases, jsonl
from baton.local.model import Reply
from baton_client import Client, Session, Turn
from baton_client.backups import Backups
from benchmarks.limits import copying, tenants, workspaces
from benchmarks.limits.conversations import Conversations
from benchmarks.limits.measuring import Meter
from benchmarks.scale import clones
from tests.kit.director import bash, call

# The small input. A list has about a page or more, so that the large one has many.
LONG_TURNS, SHORT_TURNS, FILES, SUBAGENTS, SESSIONS, USERS = 30, 10, 300, 25, 10, 200
SECRETS, SCHEDULES, MEMORIES, DEAD_LETTERS, TEXT_BYTES = 4, 5, 10, 10, 50_000
AUDITED = 100
GATED = "mcp__kit__deploy"


def ask() -> str:
    """A client tool that nobody runs."""
    return ""


class Template:
    """A session that real turns have made, to be copied."""

    def __init__(self, meter: Meter, session: Session, turn: Turn) -> None:
        meter.settle()
        self.turn, self._rig, self._id = turn, meter.rig, session.id
        self._items = meter.rig.items(session.id)

    def copies(self, count: int) -> list[str]:
        return clones(self._rig, self._items, self._id, count)


class Inputs:
    """One tenant. A `property` is made anew for each run, since the run uses it up."""

    day, secret, gated = tenants.DAY, copying.SECRET, GATED

    def __init__(self, meter: Meter, made: Conversations, directory: Path, times: int) -> None:
        self._meter, self._made, self._directory, self._times = meter, made, directory, times
        rig = meter.rig
        self.emulator = rig.stack.emulator
        self.tenant: str = rig.tenant()
        self.client = client = Client(rig.stack.url, tenant=self.tenant)
        self.api = Backups(client)
        self.content = workspaces.text(TEXT_BYTES * times).decode(errors="ignore").encode()
        self.text = self.content[: len(self.content) // 10].decode(errors="ignore")
        self.zip = workspaces.zip_of(workspaces.project(FILES * times, FILES * times * 200))

        self.long, self.long_turn = self._session(LONG_TURNS)
        self.short, self.short_turn = self._session(SHORT_TURNS)
        self.team, _ = self._session(0, subagents=SUBAGENTS * times)
        self.team_turn = next(iter(self.team.turns())).turn_id  # by their times, it ran them all
        self.fork = self.long.fork()
        self.project = client.create_session()
        self.project.put_archive(self.zip)
        self.project_turn = rig.complete(self.project, bash(workspaces.CHANGE_ALL), "done").turn_id
        self.talk = self.short.fork()
        self.said = rig.complete(self.talk, bash(f"seq {10_000 * times}"), self.text)

        session = client.create_session()
        session.rate(rig.run(session, Reply(status=400)), "down")
        self._asking = Template(meter, session, rig.run(session, call(GATED, log="/dev/null")))
        self._asking.copies(SESSIONS * times - 1)
        session = client.create_session(tools=[ask])
        turn = rig.run(client.session(session.id), call("mcp__client__ask"))
        self._calling = Template(meter, session, turn)
        self.asking_turn, self.calling_turn = self._asking.turn, self._calling.turn
        self.asked, self.called = (
            it.pending and it.pending.tool_use_id for it in (self.asking_turn, self.calling_turn)
        )

        tenants.add_usage(meter, [self.tenant], USERS * times)
        for number in range(SECRETS * times):
            client.put_secret(f"secret-{number}", "value")
        for number in range(AUDITED * times):
            client.set_budget(1e6 + number)
        for number in range(MEMORIES * times):
            client.put_memory(f"{number}.md", b"A note.", user="ann")
        self.schedule, *_ = (self.new_schedule for _ in range(SCHEDULES * times))

    @cached_property
    def entries(self) -> list[Any]:
        return list(self.short.transcript())

    @cached_property
    def copy(self) -> Any:
        return self.api.get("sessions", self.short.id)

    @cached_property
    def items(self) -> list[Any]:
        return [it for it in self.api.items() if it["kind"] == "usage"][: 10 * self._times]

    @cached_property
    def backup(self) -> Path:
        backups.back_up(self.client, folder := self.new_path, session_id=self.short.id)
        return folder

    @cached_property
    def file(self) -> Path:
        (path := self.new_path).write_bytes(self.content)
        return path

    @cached_property
    def saved_cases(self) -> Path:
        session, folder = self.new_empty, self.new_path
        turn = self._meter.rig.complete(session, "done")
        cases.save(self.client, session.id, turn.turn_id, folder / "0")
        for number in range(1, self._times):
            shutil.copytree(folder / "0", folder / str(number))
        return folder

    @property
    def new_name(self) -> str:
        return f"new-{secrets.token_hex(6)}"

    @property
    def new_path(self) -> Path:
        return self._directory / self.new_name

    @property
    def new_id(self) -> str:
        return str(uuid.uuid4())

    @property
    def new_jsonl(self) -> Path:
        local = jsonl.LocalSession(self.new_id, self.entries, {})
        return jsonl.write(local, self.new_path)

    @property
    def new_buffer(self) -> io.BytesIO:
        return io.BytesIO()

    @property
    def new_empty(self) -> Session:
        return self.client.create_session()

    @property
    def new_short(self) -> Session:
        """Its last turn is `short_turn`."""
        return self._session(SHORT_TURNS, of="transcript")[0]

    @property
    def new_deleted(self) -> Session:
        (session := self.new_short).delete()
        return session

    @property
    def new_asking(self) -> Session:
        return self.client.session(*self._asking.copies(1))

    @property
    def new_calling(self) -> Session:
        return self.client.session(*self._calling.copies(1))

    @property
    def new_remembering(self) -> Session:
        (session := self.new_asking).allow(self.asking_turn, remember=True)
        return session

    @property
    def new_rating(self) -> str:
        self.long.rate(self.long_turn, "up")
        return self.long_turn

    @property
    def new_file(self) -> str:
        return self.project.put_file(self.new_name, self.content).path

    @property
    def new_memory(self) -> str:
        return self.client.put_memory(self.new_name, self.text.encode(), user="ann").path

    @property
    def new_secret(self) -> str:
        self.client.put_secret(name := self.new_name, "value")
        return name

    @property
    def new_schedule(self) -> str:
        return self.client.create_schedule("Hello", cron="0 0 1 1 *").schedule_id

    @property
    def new_stage(self) -> str:
        """It has only what `replay-webhooks` reads."""
        sqs, stacks = map(self.emulator.client, ("sqs", "cloudformation"))
        dead, live = (sqs.create_queue(QueueName=self.new_name)["QueueUrl"] for _ in range(2))
        for _ in range(DEAD_LETTERS * self._times):
            sqs.send_message(QueueUrl=dead, MessageBody="{}")
        urls = {"ApiUrl": self.client.url, "WebhookDeadLettersUrl": dead, "WebhookQueueUrl": live}
        outputs = {name: {"Value": url} for name, url in urls.items()}
        template = {"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}
        name = f"Baton-{self.new_name}-Service"
        stacks.create_stack(StackName=name, TemplateBody=json.dumps(template))
        stacks.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig={"Delay": 0.1})
        return name

    @property
    def new_user(self) -> str:
        name = self.new_name
        for _ in range(self._times):
            self.client.create_session(user=name)
        return name

    def _session(self, turns: int, of: str = "", subagents: int = 0) -> tuple[Session, str]:
        size = self._made.size_of(turns * self._times or SHORT_TURNS, of)
        session_id, turn_id = self._made.session(size, subagents, of, self.tenant)
        return self.client.session(session_id), turn_id
