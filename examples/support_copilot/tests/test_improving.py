"""The steps of docs/testing.md: a thumbs-down becomes a case, and the next version passes it."""

import json
import subprocess
import sys

from baton.testing import call, results

from ..customers import onboard
from ..definition import SUPPORT
from ..shop import Account

QUESTION = "What did the desk cost?"


def state_the_price(request):
    """Stands in for a model that reads cents as dollars, unless its system prompt warns it."""
    [cents] = (it["cents"] for it in json.loads(results(request)[-1]) if "desk" in it["item"])
    warned = "amounts in cents" in json.dumps(request["system"])
    return f"It cost ${cents / 100:,.2f}." if warned else f"It cost ${cents:,}."


def test_a_thumbs_down_becomes_a_case_that_v2_passes(copilot, database, tmp_path):
    client = copilot.client("acme")
    onboard(client, Account("acme", database))
    copilot.model.on(QUESTION, call("mcp__shop__orders"), state_the_price)

    def ask(**options):
        session = client.create_session(agent="support", user="buyer", **options)
        turn = session.run(QUESTION)
        good = "$420.00" in turn.result
        session.rate(turn, "up" if good else "down", None if good else "It was $420.")
        return turn

    assert ask(version="v1").result == "It cost $42,000."

    save = "cases", "save", "--rating", "down", tmp_path, "--url", copilot.url, "--tenant", "acme"
    [case] = subprocess.check_output([sys.executable, "-m", "baton", *save], text=True).splitlines()
    old, new = (copilot.replay(case, version=version) for version in ("v1", "v2"))
    assert old.case.feedback.comment == "It was $420."
    assert "$420" not in old.turn.result
    assert "$420" in new.turn.result
    assert new.calls == new.case.calls

    assert SUPPORT.percentages == {"v1": 90, "v2": 10}
    drawn = ask().version  # and one session of the other version, so that both have traffic
    ask(version={"v1": "v2", "v2": "v1"}[drawn])
    rows = {row.version: (row.up, row.down) for row in client.usage(group_by="version").items}
    assert rows == {"v1": (0, 2), "v2": (1, 0)}
