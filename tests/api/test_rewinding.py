"""A rewind returns the conversation and the files together, or not at all."""

import pytest

from baton import ApiError
from baton.local.model import Reply
from lambdas.service.history.past import length_before
from tests.kit.director import NEARLY_FULL, bash, call, delegate, echo
from tests.kit.rig import said


def files(session):
    return {file.path: session.get_file(file.path) for file in session.files()}


def listed(changes):
    return {each.path: (each.change, each.size) for each in changes}


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as refused:
        call(*arguments, **options)
    return refused.value.status, refused.value.code


def test_a_rewind_crosses_a_compaction_a_subagent_uploads_and_deletions(rig, session):
    first = rig.complete(session, delegate(rig.plan()), bash("echo 1 > kept; echo 1 > doomed"), "1")
    session.put_file("early upload", b"x" * 100_000)
    before = files(session), list(session.messages()), list(session.subagents())
    change = bash("echo 2 > kept; rm doomed 'early upload'; echo 2 > new")
    second = rig.complete(
        session, delegate(rig.plan()), change, Reply("2", input_tokens=NEARLY_FULL)
    )
    third = rig.complete(session, "3")
    session.put_file("late upload", b"x")
    session.rename("Named later")
    assert "compaction" in [message.type for message in session.messages()]
    cost, now = session.info().cost_usd, files(session)
    conversation = list(session.messages()), list(session.subagents())
    assert listed(session.preview_rewind(second)) == {
        "doomed": ("added", 2),
        "early upload": ("added", 100_000),
        "kept": ("modified", 2),
        "new": ("deleted", 2),
    }

    fork = session.fork(before_turn=second)
    rig.trap("api", "kill", "TransactWriteItems", session.id, "c/main/")
    assert rig.http.post(
        f"/sessions/{session.id}/rewind", json={"turn_id": second.turn_id}
    ).is_error
    assert (files(session), [turn.rewound for turn in session.turns()]) == (now, [False] * 3)
    info = session.rewind(second)
    assert session.rewind(second) == info
    assert (info.cost_usd, info.title) == (cost, "Named later")
    assert [turn.rewound for turn in session.turns()] == [False, True, True]
    marked = [e.turn_id for e in session.events(follow=False) if e.data.get("rewound")]
    assert marked == [second.turn_id, third.turn_id]
    assert session.get_file("late upload") == b"x"  # no snapshot has it
    session.delete_file("late upload")
    for each in (session, fork):
        assert (files(each), list(each.messages()), list(each.subagents())) == before

    again = rig.complete(session, bash("cat kept doomed"), echo)
    saw = rig.director.saw(again.prompt)
    assert (again.result, first.prompt in saw, second.prompt in saw) == ("1\n1", True, False)
    assert "The story so far" not in saw
    assert refusal(session.rewind, third) == (409, "no_snapshot")
    session.rewind(first)
    assert (files(session), said(session), list(session.subagents())) == ({}, [], [])
    assert [rig.complete(session).prompt] == said(session)

    # Two rewinds and two turns later, all that was undone can still be had.
    whole, early = session.fork(after_turn=third), session.fork(before_turn=second)
    assert (list(whole.messages()), list(whole.subagents())) == conversation
    assert files(whole) == {"kept": b"2\n", "new": b"2\n"}
    assert (files(early), list(early.messages()), list(early.subagents())) == before
    assert said(session.fork(after_turn=second)) == [first.prompt, second.prompt]
    assert said(session.fork(after_turn=again)) == [first.prompt, again.prompt]
    resumed = rig.complete(whole, bash("cat kept"), echo)
    assert (resumed.result, rig.director.rejections[resumed.prompt]) == ("2", [])


def test_an_upload_over_the_agents_file_can_be_refused_first_or_undone_after(rig, session):
    turn = rig.complete(session, bash("echo agent > report.md; touch z"), "done")
    assert refusal(session.put_file, "report.md", b"", overwrite=False) == (412, "file_exists")
    session.put_file("report.md", b"agent\n", overwrite=False)  # as a retry would
    session.put_file("report.md", b"user")
    assert session.fork(after_turn=turn).get_file("report.md") == b"agent\n"
    assert refusal(session.fork, before_turn=turn, after_turn=turn) == (422, "invalid_request")

    assert listed(session.changes(turn)) == {"report.md": ("added", 6), "z": ("added", 0)}
    url = f"/sessions/{session.id}/turns/{turn.turn_id}/changes"
    cursor = rig.http.get(url, params={"limit": 1}).json()["cursor"]
    assert [it["path"] for it in rig.http.get(url, params={"cursor": cursor}).json()["items"]] == [
        "z"
    ]
    patch = rig.http.get(url, params={"format": "patch", "path": "report.md"})
    assert (patch.headers["Content-Type"], patch.content[-7:]) == ("text/x-diff", b"+agent\n")


def test_a_steering_turn_goes_with_the_turn_that_it_joined(rig, session):
    later = []

    def queue_and_steer(_request):
        later.append(session.send(rig.plan(bash("touch second"), "done")))
        later.append(session.send("and be brief", when_busy="steer"))
        return bash("touch first")

    first = rig.complete(session, queue_and_steer, "done")
    second, steer = map(session.wait, later)
    assert (steer.joined, list(session.changes(steer))) == (first.turn_id, [])
    assert refusal(session.rewind, steer) == (409, "no_snapshot")
    assert said(session.fork(after_turn=steer)) == [first.prompt, "and be brief"]
    assert session.rewind(second) == session.rewind(second)
    assert [turn.rewound for turn in session.turns()] == [False, True, False]
    assert (said(session), list(files(session))) == ([first.prompt, "and be brief"], ["first"])


def test_only_an_idle_session_goes_back_and_only_so_far(rig):
    session = rig.session(max_snapshots=2)
    oldest = rig.complete(session)
    waiting = rig.run(session, call("mcp__kit__deploy", log="/dev/null"), "done")
    never_ran = session.cancel(session.send("never"))
    assert refusal(session.rewind, waiting) == (409, "turn_unfinished")
    session.wait(session.cancel(waiting))
    assert refusal(session.rewind, oldest) == (409, "no_snapshot")
    assert refusal(session.fork, before_turn=oldest) == (409, "no_snapshot")
    assert refusal(session.rewind, "000009-000000000000") == (404, "turn_not_found")
    session.rewind(never_ran)
    assert said(session) == [oldest.prompt, waiting.prompt]
    session.rewind(waiting)
    assert said(session) == [oldest.prompt]


def test_a_subagent_keeps_only_what_it_had_done_by_then():
    entries = [{"type": "agent_metadata"}, {"timestamp": "2"}, {}, {"timestamp": "4"}]
    assert [length_before(entries, when) for when in "135"] == [0, 3, 4]
