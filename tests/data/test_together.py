"""Two users mix every feature that touches a conversation. Nothing is lost, and nothing leaks.

Each prompt, file and private value holds a mark of its own, by which it is found in any reply.
"""

import random
import re
from dataclasses import dataclass, field
from itertools import count

import pytest

from baton import Client, backups
from tests.api.people import Person
from tests.kit.director import call
from tests.tenants.agents import SETTINGS

USERS = ("ann", "bob")
STEPS = 70


@dataclass
class Conversation:
    path: str
    owner: str
    private: set
    """What only its owner may see: metadata, and the turns that were rewound."""
    inherited: set = field(default_factory=set)
    uploads: set = field(default_factory=set)
    turns: dict = field(default_factory=dict)
    """The marks of each turn's prompt and file, by the turn's id."""
    rewound: set = field(default_factory=set)
    written: list = field(default_factory=list)
    """The paths that a turn wrote, and that no upload has replaced yet."""
    redacted: set = field(default_factory=set)
    shared: bool = False
    deleted: bool = False

    @property
    def live_turns(self):
        return [it for it in self.turns if it not in self.rewound]

    @property
    def acknowledged(self):
        return self.uploads.union(*self.turns.values()) - self.redacted

    @property
    def marks(self):
        return (self.acknowledged | self.inherited | self.private) - self.redacted

    def undo_from(self, turn_id):
        for each in self.live_turns[self.live_turns.index(turn_id) :]:
            self.rewound.add(each)
            self.private |= self.turns[each]


def marks_in(*texts):
    return set(re.findall(r"mark-[0-9]{4}", " ".join(texts)))


class Machine:
    def __init__(self, rig, dice, directory):
        self.rig, self.dice, self.directory = rig, dice, directory
        self.tenant, self.numbers, self.all = rig.tenant(**SETTINGS), count(), []
        self.people = {it: self.person(self.tenant, it) for it in USERS}
        self.memory = {it: self.mark() for it in USERS}
        for user, mark in self.memory.items():
            self.people[user].ok("PUT", "/memory/MEMORY.md?agent=personal", content=mark)
            self.create(user)

    def person(self, tenant, user):
        return Person(self.rig, {"X-Tenant-Id": tenant, "X-User-Id": user})

    def mark(self):
        return f"mark-{next(self.numbers):04d}"

    def create(self, user):
        path = self.people[user].new_session(
            agent="personal", metadata={"plan": (plan := self.mark())}
        )
        self.all.append(Conversation(path, user, {plan}))

    def step(self):
        it = self.dice.choice(self.all)
        steps = [self.restore] * 4 + [self.purge, self.redact]
        if not it.deleted:
            steps = [self.turn, self.upload, self.fork, self.share] * 2
            steps += [self.delete, self.redact, self.back_up]
            steps += [self.edit, self.rewind, self.stale_edit] * 2 if it.live_turns else []
        (step := self.dice.choice(steps))(it, self.people[it.owner])
        return step.__name__

    def turn(self, it, owner, **more):
        said, content, upload = self.mark(), self.mark(), self.mark()
        name, meets = f"by-agent-{next(self.numbers)}", self.dice.random() < 0.4

        def finish(_request):
            if meets:
                owner.ok("PUT", f"{it.path}/files/{name}", content=upload)
            return call("Write", file_path=f"{name}.done", content="")

        plan = self.rig.plan(call("Write", file_path=name, content=content), finish, "ok")
        turn_id = owner.ok("POST", f"{it.path}/turns", {"prompt": f"{plan} {said}", **more})[
            "turn_id"
        ]
        assert owner.ok("GET", f"{it.path}/turns/{turn_id}?wait=25")["status"] == "completed"
        it.turns[turn_id] = {said, content}
        it.uploads |= {upload} if meets else set()
        it.written += [] if meets else [name]

    def edit(self, it, owner):
        replaces, last_turn = self.dice.choice(it.live_turns), it.live_turns[-1]
        it.undo_from(replaces)
        self.turn(it, owner, replaces=replaces, last_turn=last_turn)

    def stale_edit(self, it, owner):
        edit = {
            "prompt": "Lost.",
            "replaces": it.live_turns[0],
            "last_turn": ["", *it.live_turns][-2],
        }
        assert owner.refusal("POST", f"{it.path}/turns", edit) == (409, "session_changed")

    def rewind(self, it, owner):
        owner.ok(
            "POST", f"{it.path}/rewind", {"turn_id": (turn_id := self.dice.choice(it.live_turns))}
        )
        it.undo_from(turn_id)

    def upload(self, it, owner):
        replaces = it.written and self.dice.random() < 0.5
        name = it.written.pop() if replaces else f"upload-{next(self.numbers)}"
        owner.ok("PUT", f"{it.path}/files/{name}", content=(content := self.mark()))
        it.uploads.add(content)

    def fork(self, it, _owner):
        user = self.dice.choice(USERS) if it.shared else it.owner
        path = "/sessions/" + self.people[user].ok("POST", f"{it.path}/fork")["session_id"]
        private = it.private - it.redacted if user == it.owner else set()
        self.all.append(Conversation(path, user, private, it.marks - it.private))

    def share(self, it, owner):
        it.shared = not it.shared
        owner.ok("PATCH", it.path, {"shared_with": list(USERS) if it.shared else []})

    def delete(self, it, owner):
        owner.ok("DELETE", it.path)
        it.deleted = True

    def restore(self, it, owner):
        owner.ok("POST", f"{it.path}/restore")
        it.deleted = False

    def purge(self, it, owner):
        owner.ok("DELETE", f"{it.path}?deleted=true")
        self.all.remove(it)
        self.create(it.owner)

    def redact(self, it, owner):
        if it.marks:
            text = self.dice.choice(sorted(it.marks))
            owner.ok("POST", f"{it.path}/redact", {"text": text})
            it.redacted.add(text)

    def back_up(self, *_):
        report = backups.back_up(Client(self.rig.stack.url, tenant=self.tenant), self.directory)
        assert report.problems == []

    def shown(self, person, path):
        """Every mark that the routes of a session give this person."""
        routes = ["", "/turns", "/events?limit=1000", "/messages", "/transcript"]
        texts = [person.send("GET", path + route).text for route in routes]
        return marks_in(*texts) | self.in_files(person, path)

    def in_files(self, person, path):
        files = person.send("GET", f"{path}/files").json().get("items", [])
        return marks_in(*(person.send("GET", f"{path}/files/{it['path']}").text for it in files))

    def check_that_nothing_leaks(self, it):
        for user, person in self.people.items():
            allowed = set()
            if not it.deleted and (user == it.owner or it.shared):
                allowed = (
                    it.marks | {self.memory[user]} if user == it.owner else it.marks - it.private
                )
            assert self.shown(person, it.path) <= allowed, (user, it)

    def check_that_nothing_is_lost(self, it, owner):
        """A prompt must be in a conversation again, and a file in a workspace."""
        points = [{side: turn} for turn in it.turns for side in ("before_turn", "after_turn")]
        found = set()
        for point in [{}, *points]:
            fork = "/sessions/" + owner.ok("POST", f"{it.path}/fork", point)["session_id"]
            prompts = (
                m["content"]
                for m in owner.ok("GET", f"{fork}/messages")["items"]
                if m["type"] == "user"
            )
            said = (block.get("text", "") for content in prompts for block in content)
            found |= marks_in(*said) | self.in_files(owner, fork)
        assert (it.acknowledged - found, it.redacted & found) == (set(), set()), it


@pytest.mark.parametrize("seed", [1, 2])
def test_what_was_acknowledged_can_still_be_had_and_only_by_whom_it_is_for(rig, tmp_path, seed):
    machine, taken = Machine(rig, random.Random(seed), tmp_path), set()
    for number in range(STEPS):
        taken.add(machine.step())
        if number % 10 == 9:
            for each in machine.all:
                machine.check_that_nothing_leaks(each)
    assert len(taken) >= 10

    for each in (it for it in machine.all if it.deleted):
        machine.restore(each, machine.people[each.owner])
    machine.back_up()
    elsewhere = rig.tenant(**SETTINGS)
    assert backups.restore(Client(rig.stack.url, tenant=elsewhere), tmp_path).problems == []
    for each in machine.all:
        machine.check_that_nothing_is_lost(
            each, machine.person([machine.tenant, elsewhere][seed % 2], each.owner)
        )
