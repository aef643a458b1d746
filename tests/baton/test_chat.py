"""`baton chat` in a pseudo-terminal."""

import os
import signal

import pexpect

from tests.kit.command import BATON
from tests.kit.director import bash, call, echo
from tests.kit.rig import PATIENCE, alive, eventually, lines


def heed_ctrl_c():
    """A suite that is started in the background ignores SIGINT, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_chat_with_an_approval_a_question_and_a_cancel(rig, connection, client, tmp_path):
    def start(*arguments):
        command = [*BATON[1:], "chat", *arguments]
        environment = {**os.environ, **connection}
        return pexpect.spawn(
            BATON[0], command, PATIENCE, env=environment, encoding="utf-8", preexec_fn=heed_ctrl_c
        )

    def exchange(typed, *expected):
        chat.sendline(typed)
        for text in expected:
            chat.expect_exact(text)

    log, pids = tmp_path / "log", tmp_path / "pids"
    options = [{"label": name, "description": name} for name in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Pick", "options": options, "multiSelect": False}
    chat = start()
    chat.expect_exact("you> ")
    exchange(rig.plan(call("AskUserQuestion", questions=[question]), echo), "2. Blue", "answer: ")
    exchange("2", '"Which?"="Blue"', "you> ")

    exchange(rig.plan(bash(f"echo $$ > {pids}; sleep 600")), "→ Bash")
    [pid] = eventually(lambda: lines(pids))
    chat.sendintr()
    chat.expect_exact("Cancelled.")
    assert not alive(pid)

    exchange(rig.plan(call("mcp__kit__deploy", log=str(log)), "Shipped."), "Allow? [y/N]")
    chat.sendeof()
    chat.expect_exact("baton chat --resume")
    assert (chat.wait(), lines(log)) == (0, [])

    chat = start("--continue")
    chat.expect_exact("Allow? [y/N]")
    exchange("y", "← deployed", "Shipped.", "you> ")
    chat.close()
    assert lines(log) == ["deployed"]
