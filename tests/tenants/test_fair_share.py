"""A tenant's burst takes only its own places, and no place or turn is ever lost."""

import random
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import Queue

import pytest

from baton import Client
from lambdas.runtime.stores import store_for
from lambdas.service.budget import require_budget
from lambdas.service.problems import ProblemError
from lambdas.tenants import fair_share_store
from lambdas.tenants.fair_share import Share, Ticket, leave, take
from lambdas.tenants.fair_share_store import FairShare
from lambdas.turns.wakeups import WakeUp
from tests.kit.director import bash, call, until
from tests.kit.rig import PATIENCE, eventually, lines


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_wake_ups_keeps_the_limit_and_strands_nobody(seed):
    """Wake-ups are reordered and repeated, and some sessions are cancelled while held back."""
    dice = random.Random(seed)
    share = Share(limit=dice.randint(1, 3), places={}, backlog=(), now=0)
    work = {f"s{n:02}": dice.randint(1, 3) for n in range(12)}
    wake_ups, cancelled = list(work), dice.sample(list(work), 3)
    while wake_ups:
        session = wake_ups[index := dice.randrange(len(wake_ups))]
        if dice.random() < 0.8:  # otherwise its dispatcher dies at the end, and it comes again
            del wake_ups[index]
        if not work[session]:
            share = leave(share, session)
            wake_ups += share.next_up
            continue
        before, share = share, take(share, Ticket(session, session))
        assert len(share.places) <= share.limit
        if session not in share.places:
            work[session] *= session not in cancelled
            continue
        if session not in before.places:
            passed = [it for it in share.backlog if it.session_id < session]
            assert len(passed) <= share.free, "it took no place that an older ticket needed"
        work[session] -= 1
        wake_ups.append(session)
    assert (sum(work.values()), share.places, share.backlog) == (0, {}, ())


def test_a_session_whose_wake_up_was_lost_is_woken_by_the_next_one_held_back():
    share = take(Share(limit=1, places={}, backlog=(), now=0), Ticket("1", "a"))
    later = replace(share, now=3600)
    assert (share.overdue, later.overdue, take(later, Ticket("1", "a")).overdue) == ([], ["a"], [])
    assert leave(take(share, Ticket("2", "b")), "a").overdue == ["b"]


@pytest.mark.slow
def test_sessions_that_race_for_places_never_pass_the_limit(here, monkeypatch):
    monkeypatch.setenv("BATON_MAX_TENANT_TURNS", "2")
    sessions = {f"s{n:02}": threading.Lock() for n in range(16)}  # each is a FIFO group
    wake_ups, running, done, peaks = Queue(), set(), set(), []
    monkeypatch.setattr(WakeUp, "send", lambda it: wake_ups.put(it.session_id))

    def dispatch(session):
        share = FairShare("acme")
        with sessions[session]:
            if session not in done:
                if not share.take(Ticket(session, session)):
                    return
                running.add(session)
                store_for("acme").blocking.find(session)  # lets other threads run
                peaks.append(len(running))
                running.remove(session)
                done.add(session)
            share.leave(session)

    batch = list(sessions)
    with ThreadPoolExecutor(6) as pool:
        while batch:
            list(pool.map(dispatch, batch))
            batch = [wake_ups.get() for _ in range(wake_ups.qsize())]
    assert done == set(sessions)
    assert max(peaks) <= 2
    assert list(store_for("acme").backend.query("#share/acme")) == []


def test_spare_offers_of_a_place_do_not_multiply(here, monkeypatch):
    monkeypatch.setenv("BATON_MAX_TENANT_TURNS", "4")
    offers, share, sessions = deque(), FairShare("acme"), [f"s{n:02}" for n in range(24)]
    monkeypatch.setattr(WakeUp, "send", lambda it: offers.append(it.session_id))
    done = {it for it in sessions if share.take(Ticket(it, it))}
    for session in sorted(done):
        share.leave(session)
    for _ in range(4 * len(sessions)):  # each session that leaves makes at most four offers
        if not offers:
            break
        if (session := offers.popleft()) in done or share.take(Ticket(session, session)):
            done.add(session)
            share.leave(session, was_offered=True)
    assert (done, list(offers)) == (set(sessions), [])


def test_a_cancelled_turn_passes_on_the_place_that_it_was_offered(here, monkeypatch):
    monkeypatch.setenv("BATON_MAX_TENANT_TURNS", "1")
    offers, share = [], FairShare("acme")
    monkeypatch.setattr(WakeUp, "send", lambda it: offers.append(it.session_id))
    assert [share.take(Ticket(it, it)) for it in "abc"] == [True, False, False]
    share.leave("a")
    share.withdraw(Ticket("b", "b"))
    share.leave("b", was_offered=True)
    assert offers == ["b", "c"]


def test_a_full_backlog_refuses_new_turns_but_not_a_repeat(here, monkeypatch):
    monkeypatch.setenv("BATON_MAX_TENANT_TURNS", "1")
    monkeypatch.setattr(fair_share_store, "MAX_BACKLOG", 2)
    for session in "abc":
        require_budget("acme", is_repeat=lambda: False)
        assert FairShare("acme").take(Ticket(session, session)) == (session == "a")
    with pytest.raises(ProblemError) as refusal:
        require_budget("acme", is_repeat=lambda: False)
    assert (refusal.value.status, refusal.value.code) == (429, "tenant_busy")
    require_budget("acme", is_repeat=lambda: True)
    require_budget("other", is_repeat=lambda: False)


def test_a_deployment_without_a_share_makes_no_request_for_one(here, monkeypatch):
    monkeypatch.setenv("BATON_MAX_TENANT_TURNS", "0")
    here.faults.calls.clear()
    share = FairShare("acme")
    assert (share.take(Ticket("1", "a")), share.leave("a"), share.is_full()) == (True, None, False)
    assert here.faults.calls == []


def test_a_place_outlasts_a_crash_and_passes_on_after_a_wait_a_cancel_or_a_deletion(rig, tmp_path):
    def held_back(name):
        session = client.create_session()
        turn = session.send(rig.plan(bash(f"echo {name} >> {log}"), "done"))
        eventually(lambda: session.turn(turn.turn_id).delay_reason == "tenant_busy")
        return session, turn

    log, go = tmp_path / "log", tmp_path / "go"
    client = Client(rig.stack.url, tenant=rig.tenant(max_tenant_turns=1))
    first = client.create_session()
    steps = bash(f"echo a >> {log}; {until(go)}"), bash(f"echo b >> {log}; {until(go)}")
    turn = first.send(rig.plan(*steps, call("mcp__kit__deploy", log=str(log)), "done"))
    eventually(lambda: lines(log))
    cancelled, deleted, older, newer = map(held_back, ["cancelled", "deleted", "older", "newer"])
    assert rig.complete(rig.session(max_tenant_turns=1)).result, "another tenant has its own places"
    cancelled[0].cancel(cancelled[1])
    assert [it for it in rig.items(cancelled[0].id) if "#share/" in it["pk"]["S"]] == []
    deleted[0].delete()
    rig.process("worker", first).kill()
    eventually(lambda: lines(log) == ["a", "b"])
    go.touch()
    for session, each in (older, newer):
        assert session.wait(each, timeout=PATIENCE).result == "done"
        assert rig.sent_timers(session.id) == [], "a turn that is held back is not polled"
    assert lines(log) == ["a", "b", "older", "newer"]
    waiting = first.wait(turn, timeout=PATIENCE)
    assert first.wait(first.deny(waiting), timeout=PATIENCE).result == "done"
