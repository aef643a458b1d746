"""The scripted prompt cache keeps to the API's documented rules."""

import pytest

from baton.local.model.cache import CacheUse, PromptCache


def text(words, ttl=None):
    control = {"type": "ephemeral"} | ({"ttl": ttl} if ttl == "1h" else {})
    return {"type": "text", "text": words} | ({"cache_control": control} if ttl else {})


def request(*blocks, system=(), **more):
    messages = [{"role": "user", "content": list(blocks)}]
    return {"model": "claude-sonnet-5-6", "system": list(system), "messages": messages, **more}


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_an_entry_lives_for_its_lifetime_after_each_hit(ttl, seconds):
    cache, sent = PromptCache(), request(text("a", ttl))
    times = 0, seconds - 1, 2 * seconds - 2, 3 * seconds - 2
    assert [cache.use(sent, now).read > 0 for now in times] == [False, True, True, False]


def test_a_hit_renews_an_earlier_mark_for_the_lifetime_that_was_paid_for():
    cache = PromptCache()
    first = cache.use(request(text("a", "5m")), 0)
    cache.use(request(text("a"), text("b", "1h")), 200)
    assert cache.use(request(text("a", "1h")), 400).read == first.total
    assert cache.use(request(text("a", "1h")), 700).read == 0


def test_a_request_divides_into_a_read_two_writes_and_the_rest():
    cache = PromptCache()
    block = cache.use(request(text("a", "1h")), 0).total
    marks = "1h", "1h", None, "5m", None
    used = cache.use(request(*(text("a", it) for it in marks)), 600)
    assert used == CacheUse(5 * block, block, block, 2 * block)
    assert used.usage(1001) == {
        "input_tokens": 201,
        "cache_read_input_tokens": 200,
        "cache_creation_input_tokens": 600,
        "cache_creation": {"ephemeral_1h_input_tokens": 200, "ephemeral_5m_input_tokens": 400},
    }


@pytest.mark.parametrize(
    ("between", "hits"),
    [([text("b")] * 18, True), ([text("b")] * 19, False), ([{"type": "tool_use"}] * 40, True)],
)
def test_a_mark_looks_back_over_twenty_positions(between, hits):
    cache = PromptCache()
    cache.use(request(text("a", "5m")), 0)
    assert bool(cache.use(request(text("a"), *between, text("c", "5m")), 1).read) is hits


@pytest.mark.parametrize(
    "change", [{"output_config": {"effort": "low"}}, {"thinking": {"type": "adaptive"}}]
)
def test_another_depth_of_thought_leaves_only_the_system_prompt_cached(change):
    cache, system = PromptCache(), [text("Be brief.", "5m")]
    cache.use(request(text("a", "5m"), system=system), 0)
    used = cache.use(request(text("a", "5m"), system=system, **change), 1)
    assert 0 < used.read < used.total
