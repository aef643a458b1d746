import json
import logging

import pytest

from baton.testing import Reply, call, echo

from .fake_slack import ADA, BOB, EVE, GUEST, OUTSIDER, pings

FILE_ISSUE = "mcp__tracker__file_issue"
PINGS = "<!channel> <!here|here> <!everyone> <!subteam^S01> <@U0BOB> @channel @here @oncall"


def issue(title, body="It is broken."):
    return call(FILE_ISSUE, title=title, body=body)


def quoted(message):
    return message["blocks"][0]["elements"][0]["elements"][0]["text"]


def texts(posts):
    return [it["text"] for it in posts if "text" in it]


def test_two_people_share_a_thread_each_under_their_own_connection(chat):
    chat.model.on("File the login bug", issue("Login"), echo)
    chat.model.on("And the search bug", issue("Search"), echo)

    chat.mention(ADA, "File the login bug")
    shown, adas = chat.reply()
    assert json.loads(quoted(shown))["input"] == {"title": "Login", "body": "It is broken."}
    chat.mention(BOB, "And the search bug")
    for other in (BOB, OUTSIDER):
        chat.press(other, adas, "Allow")
    assert [(user, "not yours" in text) for user, text in chat.whispers] == [
        (BOB, True),
        (OUTSIDER, True),
    ]
    assert chat.posts[-1] == adas

    chat.press(ADA, adas, "Allow")
    assert (chat.posts[-1]["text"], chat.posts[-1]["blocks"]) == (f"Allowed by <@{ADA}>.", [])
    assert texts(chat.reply()) == [f"<@{ADA}> Filed by {ADA}."]
    _, bobs = chat.reply()
    chat.press(BOB, bobs, "Allow")
    assert texts(chat.reply()) == [f"<@{BOB}> Filed by {BOB}."]

    assert chat.world.tracker.issues == [(ADA, "Login"), (BOB, "Search")]
    assert "File the login bug" in json.dumps(chat.model.requests[-1]["messages"])
    [session] = chat.operator.sessions()
    trail = [it for it in chat.operator.audit(session_id=session.session_id) if it.tool]
    assert [(it.user, it.outcome, it.tool) for it in trail] == [
        (BOB, "allowed", FILE_ISSUE),
        (ADA, "allowed", FILE_ISSUE),
    ]


def test_an_old_button_cannot_approve_a_newer_call_and_a_long_input_is_shown_whole(chat):
    body = "Long. " * 3000 + "\N{RIGHT-TO-LEFT OVERRIDE}The end."
    chat.model.on("File two", issue("First"), issue("Second", body), "I filed neither.")
    chat.mention(ADA, "File two")
    _, old = chat.reply()
    chat.press(ADA, old, "Deny")

    notification = chat.notification()
    chat.slack.failing["files.completeUploadExternal"] = "internal_error"
    with pytest.raises(RuntimeError, match="Slack answered internal_error"):
        chat.invoke(notification)
    assert len(chat.posts) == 2  # no buttons without the input
    chat.invoke(notification)
    shown, new = chat.posts[2:]
    assert json.loads(shown["bytes"])["input"]["body"] == body
    assert b"\\u202eThe end." in shown["bytes"]

    chat.press(ADA, old, "Allow")
    assert chat.whispers == [(ADA, "That is no longer waiting for an answer.")]
    chat.press(ADA, new, "Deny")
    assert texts(chat.reply()) == [f"<@{ADA}> I filed neither."]
    assert chat.world.tracker.issues == []

    chat.invoke(notification)  # a late "turn.waiting"
    assert len(chat.posts) == 5


def test_slack_is_answered_before_any_work_and_a_repeated_event_runs_once(chat):
    chat.model.on("Is 1 < 2 & 3?", "Yes. " * 9000)
    event = chat.event(ADA, "Is 1 &lt; 2 &amp; 3?")
    for _ in range(2):
        assert chat.invoke(chat.request(event))["statusCode"] == 200
    assert list(chat.operator.sessions()) == []

    chat.run_lazy()
    chat.send(event.replace("Is 1", "Edited: is 1"))
    assert [it.prompt for it in chat.turns()] == ["Is 1 < 2 & 3?"]
    whole, note = chat.reply()
    assert whole["bytes"].decode().split() == ["Yes."] * 9000
    assert chat.posts == [whole, note]


@pytest.mark.parametrize("fault", [{"key": "another-secret"}, {"age": 600}])
def test_a_forged_or_replayed_request_is_refused_and_not_logged(chat, caplog, fault):
    caplog.set_level(logging.INFO)
    request = chat.request(chat.event(ADA, "A private matter"), **fault)
    assert chat.invoke(request)["statusCode"] == 401
    request["headers"] |= {
        "x-slack-bolt-lazy-only": "1",
        "x-slack-bolt-lazy-function-name": "on_mention",
    }
    assert chat.invoke(request)["statusCode"] == 401
    assert (chat.world.lazy, chat.turns()) == ([], [])
    assert "private matter" not in caplog.text


def test_bots_guests_and_other_companies_start_nothing(chat):
    chat.mention(ADA, "Hello", bot_id="B0OTHER")
    chat.mention(GUEST, "Hello")
    chat.mention(OUTSIDER, "Hello")
    assert [user for user, _ in chat.whispers] == [GUEST, OUTSIDER]
    assert (chat.posts, list(chat.operator.sessions())) == ([], [])


def test_a_question_is_answered_in_the_thread_and_the_model_pings_nobody(chat):
    options = [{"label": it, "description": PINGS} for it in ("Red", "Blue")]
    question = {"question": f"Which? {PINGS}", "header": "Colour", "multiSelect": False}
    ask = call("AskUserQuestion", questions=[{**question, "options": options}])
    chat.model.on("Pick a colour", ask, issue(PINGS), f"{PINGS} https://example.com/?secret")

    chat.mention(ADA, "Pick a colour")
    asked, form = chat.reply()
    assert "1. Which? &lt;!channel&gt;" in asked["text"]
    assert "• Blue: " in asked["text"]
    field = form["blocks"][1]
    values = {field["block_id"]: {field["element"]["action_id"]: {"value": "Dark green"}}}
    chat.press(ADA, form, "Answer", state={"values": values})
    shown, buttons = chat.reply()
    assert "Dark green" in json.dumps(chat.model.requests[-1]["messages"])
    assert PINGS in quoted(shown)
    chat.press(ADA, buttons, "Deny")
    [answer] = chat.reply()

    posted = [asked, form, shown, buttons, answer]
    assert [pings(it) for it in posted] == [set(), {ADA}, set(), {ADA}, {ADA}]
    assert {(it["unfurl_links"], it["unfurl_media"]) for it in posted} == {(False, False)}


def test_files_go_in_and_each_turn_gets_its_own_chart_out(chat, caplog):
    caplog.set_level(logging.INFO)
    sales = chat.slack.add_file("../Q3 sales.csv", b"north,7\n" * 600_000)  # past one request
    draw = (
        "mkdir out; head -1 uploads/*Q3_sales.csv > out/chart.png; date > notes; touch out/empty;"
        " truncate -s 21M out/huge.bin; ln -s /etc/hostname out/link"
    )
    redraw = "rm out/*; echo blue > out/chart.png; seq 9 | split -l1 - out/x; date > out/a.exe"
    chat.model.on("Chart this", call("Bash", command=draw), "Here it is.")
    chat.model.on("Make it blue", call("Bash", command=redraw), "Now it is blue.")

    chat.mention(ADA, "Chart this", files=[sales])
    chat.mention(BOB, "Make it blue")
    adas, bobs = chat.notification(), chat.notification()  # both have ended
    assert chat.turns()[0].prompt == f"Chart this\nAttached: uploads/{sales['id']}-.._Q3_sales.csv"
    chat.slack.failing["files.getUploadURLExternal"] = "service_unavailable"
    with pytest.raises(RuntimeError):
        chat.invoke(adas)
    chat.invoke(adas)

    answer, chart, empty, huge, link = chat.posts
    assert answer["text"] == f"<@{ADA}> Here it is."
    assert chart == {"file": "chart.png", "bytes": b"north,7\n"}
    assert empty["text"] == "I could not attach empty: it is empty."
    assert huge["text"] == "I could not attach huge.bin: it is larger than 20 MiB."
    assert link["text"] == "I could not attach link: Baton answered file_not_found."
    chat.slack.failing["files.getUploadURLExternal"] = "file_type_not_allowed"
    chat.invoke(bobs)
    assert chat.posts[6]["text"].endswith("a.exe: Slack answered file_type_not_allowed.")
    assert chat.posts[7] == {"file": "chart.png", "bytes": b"blue\n"}
    assert texts(chat.posts[16:]) == ["Those are the first 10 of 11 files."]
    logged = [it.getMessage() for it in caplog.records if it.name != "uvicorn.access"]
    assert "Q3" not in "".join(logged)  # uvicorn is the local stack's


def test_a_late_reply_has_its_own_turns_file_and_a_rewound_turn_has_none(chat):
    many = "seq 30 | split -l1 - a; mkdir out; echo first > out/chart.png"  # more than events name
    chat.model.on("Chart this", call("Bash", command=many), "Here it is.")
    chat.model.on("Again", call("Bash", command="echo second > out/chart.png"), "Another.")
    chat.mention(ADA, "Chart this")
    chat.mention(BOB, "Again")
    adas, bobs = chat.notification(), chat.notification()
    chat.invoke(adas)
    assert chat.posts[1:] == [{"file": "chart.png", "bytes": b"first\n"}]
    chat.operator.session(bobs["detail"]["session_id"]).rewind(bobs["detail"]["turn_id"])
    chat.invoke(bobs)
    assert chat.posts[2:] == []


def test_a_file_that_cannot_come_in_is_named_and_only_slacks_file_host_gets_the_token(chat):
    elsewhere = f"{chat.slack.url}/drive/plan"
    for file in (
        chat.slack.add_file("film.mov", b"...", size=21 * 2**20),
        chat.slack.add_file("Plan", b"...", url_private=elsewhere),
        chat.slack.add_file("locked.pdf", None),
    ):
        chat.mention(ADA, "Read this", files=[file])
    assert [it.partition("that. ")[2] for it in texts(chat.posts)] == [
        "film.mov is too large. I take files of up to 20 MiB.",
        "Plan is not stored in Slack. Upload a copy.",
        "Slack did not let me download locked.pdf.",
    ]
    assert "/drive/plan" not in chat.slack.requested
    assert chat.turns() == []


def test_each_refusal_and_failure_is_explained_once(chat, caplog):
    def last():
        return chat.posts[-1]["text"]

    chat.mention(ADA, "")
    assert last().endswith("Write what you need after my name.")

    chat.slack.failing["users.info"] = "internal_error"
    chat.mention(ADA, "Hello")
    assert last() == f"<@{ADA}> Something went wrong. Please ask again."
    assert "A mention failed: Slack answered internal_error" in caplog.text

    chat.model.on("File mine", issue("Mine"), echo)
    chat.mention(EVE, "File mine")
    chat.press(EVE, chat.reply()[-1], "Allow")
    chat.reply()
    assert last() == f"<@{EVE}> I could not finish. The user has not connected 'tracker'."
    assert chat.world.tracker.issues == []

    chat.model.on("Break", Reply("No access.", status=403))
    chat.mention(ADA, "Break")
    chat.reply()
    assert last().startswith(f"<@{ADA}> I could not finish. ")

    chat.operator.set_budget(0.001)
    before, event = len(chat.posts), chat.event(BOB, "Hello")
    chat.send(event)
    chat.send(event)
    [refusal] = texts(chat.posts[before:])
    assert refusal.startswith(f"<@{BOB}> I could not start on that.")
    assert "budget" in refusal


def test_a_session_that_was_deleted_before_its_reply_posts_nothing(chat):
    chat.model.on("Forget it", "Forgotten.")
    chat.mention(ADA, "Forget it")
    notification, before = chat.notification(), len(chat.posts)
    chat.operator.session(notification["detail"]["session_id"]).delete()
    chat.invoke(notification)
    assert chat.posts[before:] == []
