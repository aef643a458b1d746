"""The page's pure modules, run in the browser: Markdown, and what is made of a turn's events."""

from datetime import UTC, datetime
from itertools import count

import pytest

from baton.console import local_console
from baton.local.serving import hosting
from lambdas.runtime.json_text import to_json
from lambdas.service.history import inherited
from lambdas.service.history.transcripts import Message


@pytest.fixture(scope="module")
def page(browser):
    with hosting(local_console()) as url, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{url}/console/about")
        yield page


def run(page, module, function, *arguments):
    script = "async ([module, name, given]) => (await import(module))[name](...given)"
    return page.evaluate(script, [f"/console/{module}.js", function, list(arguments)])


def html(page, text):
    return page.evaluate(
        """async (text) => {
            const { mount } = await import("/console/lib/dom.js");
            const { markdown } = await import("/console/lib/markdown.js");
            const root = document.createElement("div");
            mount(root, () => markdown(text));
            for (const head of root.querySelectorAll(".code-head")) head.remove();
            return root.firstChild.innerHTML;
        }""",
        text,
    )


def link(target, text):
    return f'<a href="{target}" title="{target}" target="_blank" rel="noreferrer">{text}</a>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a *b***, ~~c~~", "<p><strong>a <em>b</em></strong>, <s>c</s></p>"),
        ("`a *b*` and ``c`d``", "<p><code>a *b*</code> and <code>c`d</code></p>"),
        (r"snake_case_name, 2 * 3 * 4, \*a\*", "<p>snake_case_name, 2 * 3 * 4, *a*</p>"),
        ("## A\nb\n\n---", '<h2 class="size-2">A</h2><p>b</p><hr>'),
        ("> a\n> b", "<blockquote><p>a\nb</p></blockquote>"),
        (
            "3. a\n   - b\n\n4. c",
            '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>',
        ),
        (
            "a | b\n--|--:\n1 | 2",
            '<div tabindex="0" class="wide"><table><thead><tr><th>a</th><th class="number">b</th>'
            '</tr></thead><tbody><tr><td>1</td><td class="number">2</td></tr></tbody></table>'
            "</div>",
        ),
        ("```py\n# <b>\n```\na", '<div class="code"><pre># &lt;b&gt;</pre></div><p>a</p>'),
        ("```\nstill **coming", '<div class="code"><pre>still **coming</pre></div>'),
        ("```\n\ta\n\t\tb\n```", '<div class="code"><pre>\ta\n\t\tb</pre></div>'),
        ("- [x] a &amp; b\r\n", "<ul><li><p>☑ a &amp; b</p></li></ul>"),
        ("(http://a.test/b_(c))", f"<p>({link('http://a.test/b_(c)', 'http://a.test/b_(c)')})</p>"),
        ("See http://a.test/b.", f"<p>See {link('http://a.test/b', 'http://a.test/b')}.</p>"),
        ("[a](https://a.test/(b))", f"<p>{link('https://a.test/(b)', 'a')}</p>"),
        ("![a](https://a.test/b.png)", f"<p>{link('https://a.test/b.png', 'Image: a')}</p>"),
        ("[a](javascript:b()) [c](/v1/d)", "<p>[a](javascript:b()) [c](/v1/d)</p>"),
        ("<img src=a onerror=b>", "<p>&lt;img src=a onerror=b&gt;</p>"),
    ],
)
def test_markdown(page, text, expected):
    assert html(page, text) == expected


@pytest.mark.parametrize("unit", ["> ", "- ", "*a ", "**a ", "[", "[a](", "a`", "_a ", " ", "|-"])
def test_markdown_that_never_closes_is_still_shown(page, unit):
    assert "the end" in html(page, unit * 20_000 + "the end")


def test_emphasis_of_any_depth_is_still_shown(page):
    assert "the middle" in html(page, "*" * 20_000 + "the middle" + "*" * 20_000)


def at(second):
    return None if second is None else datetime.fromtimestamp(second, UTC).isoformat()


def events(*entries):
    """Each is a second, a type and its data."""
    ids = count(1)
    return [
        {"id": next(ids), "created_at": at(second), "type": kind, "data": data}
        for second, kind, data in entries
    ]


def status(second, name, cost=0):
    return second, "turn", {"status": name, "cost_usd": cost}


def called(second, name, parent=None):
    data = {"tool_use_id": name, "name": name, "input": {}, "parent_tool_use_id": parent}
    return second, "tool_call", data


def answered(second, name, cost=0, parent=None, ran=(), **more):
    """`ran` is when the call started and ended. Release 2 recorded neither."""
    times = dict(zip(("started_at", "ended_at"), map(at, ran), strict=False))
    data = {"tool_use_id": name, "cost_usd": cost, "parent_tool_use_id": parent, **times, **more}
    return second, "tool_result", data


def test_text_that_a_crash_cut_off_is_taken_back(page):
    log = events(
        (0, "text_delta", {"text": "Wh"}),
        (0, "message", {"text": "Whole."}),
        (0, "text_delta", {"text": "", "reasoning": "Hmm."}),
        (0, "text_delta", {"text": "Cut o"}),
        (0, "resumed", {}),
        (0, "text_delta", {"text": "Ag"}),
        (0, "text_delta", {"text": "ain"}),
    )
    parts = [(part["kind"], part["text"]) for part in run(page, "chat/parts", "partsOf", log)]
    assert parts == [("text", "Whole."), ("reasoning", "Hmm."), ("text", "Again")]


def test_a_subagent_is_inside_its_call_and_steering_is_where_it_was_sent(page):
    log = events(
        called(0, "Agent"),
        called(0, "Read", "Agent"),
        (0, "message", {"text": "Inner", "parent_tool_use_id": "Agent"}),
        (0, "message", {"text": "Outer"}),
    )
    steering = [{"events_after": 2, "prompt": "Hurry"}]
    agent, steer, text = run(page, "chat/parts", "partsOf", log, steering)
    assert [part.get("name") or part["text"] for part in agent["parts"]] == ["Read", "Inner"]
    assert (steer["text"], text["text"]) == ("Hurry", "Outer")


def test_data_of_any_shape_is_shown_as_text(page):
    """An object where text belongs must neither become attributes nor stop the page."""
    odd = {"title": "an attribute", "toString": 1}
    arguments = {
        "subagent_type": odd,
        "questions": [{"question": odd, "options": [{"label": odd}]}],
    }
    use = {"type": "tool_use", "id": "a", "name": "Agent", "input": arguments}
    report = "[Subagent hand-back] Notes for the model:\n  **Found** it.\nagentId: 1"
    said = [
        ("user", [{"type": odd}]),
        ("assistant", [{"type": "text", "text": odd}, {"type": "text", "text": "Look."}, use]),
        ("user", [{"type": "tool_result", "tool_use_id": "a", "content": report}]),
    ]
    messages = [Message(type=who, uuid=None, created_at=None, content=it) for who, it in said]
    shown = page.evaluate(
        """async (json) => {
            const { h, mount } = await import("/console/lib/dom.js");
            const { partsOf } = await import("/console/chat/parts.js");
            const { questionForm } = await import("/console/chat/question.js");
            const { bubble, reply } = await import("/console/chat/reply.js");
            const [{ prompt, events }] = JSON.parse(json);
            const parts = partsOf(events);
            const root = document.createElement("div");
            mount(root, () => h("div", bubble(prompt), reply(parts), questionForm(parts[1].input)));
            return root.innerHTML;
        }""",
        to_json(inherited.of_messages(messages)),
    )
    assert 'title="an attribute"' not in shown
    assert '<legend>{\n  "title": "an attribute"' in shown
    assert "<p><strong>Found</strong> it.</p>" in shown


def steps(page, *entries):
    found = run(page, "chat/steps", "stepsOf", events(*entries), 99_000)
    rows = [(it["label"], it["start"] / 1000, it["end"] / 1000, it["cost"]) for it in found]
    return rows, run(page, "chat/steps", "timeByKind", found)


def test_a_wait_for_a_person_is_not_counted_as_the_tools_time(page):
    rows, totals = steps(
        page,
        status(0, "queued"),
        status(1, "running"),
        called(3, "Bash"),
        status(4, "waiting", 2),
        status(60, "running", 2),
        (61, "resumed", {}),
        answered(62, "Bash", 2),
        status(65, "completed", 5),
    )
    assert rows == [
        ("In the queue", 0, 1, 0),
        ("Model", 1, 3, 2),
        ("Preparing and saving", 3, 4, 0),
        ("Waiting for an answer", 4, 60, 0),
        ("Starting a worker", 60, 61, 0),
        ("Bash", 61, 62, 0),
        ("Model", 62, 65, 3),
    ]
    assert totals == {"queue": 1000, "model": 5000, "worker": 2000, "tool": 1000, "person": 56_000}


def test_a_call_has_its_own_time_and_an_outage_is_nobodys(page):
    rows, totals = steps(
        page,
        status(0, "running"),
        *(called(1, name) for name in ("Slow", "Quick", "Denied", "Cut off")),
        answered(6, "Slow", ran=(1, 6)),
        answered(8, "Quick", ran=(7, 8)),
        answered(8, "Denied", ran=(None, None), denied=True, is_error=True),
        (40, "resumed", {}),
        answered(40, "Cut off", ran=(8, None), is_error=True),
        status(42, "completed"),
    )
    assert [row[:3] for row in rows] == [
        ("Model", 0, 1),
        ("Slow", 1, 6),
        ("Preparing and saving", 6, 7),
        ("Quick", 7, 8),
        ("Interrupted or delayed", 8, 40),
        ("Denied", 8, 8),
        ("Cut off", 8, 8),
        ("Model", 40, 42),
    ]
    assert totals == {"model": 3000, "tool": 6000, "worker": 1000, "delay": 32_000}


def test_parallel_calls_count_once_and_a_subagent_carries_its_cost(page):
    rows, totals = steps(
        page,
        status(0, "running"),
        called(1, "Grep"),
        called(1, "Agent"),
        answered(2, "Grep", 1),
        called(3, "Read", "Agent"),
        answered(4, "Read", 3, "Agent"),
        answered(6, "Agent", 4),
    )
    assert rows == [
        ("Model", 0, 1, 1),
        ("Grep", 1, 2, 0),
        ("Agent", 1, 6, 3),
        ("Read", 3, 4, 0),
        ("Model", 6, 99, 0),
    ]
    assert totals["tool"] == 5000


def test_any_file_name_can_be_put_in_an_address(page):
    script = r"""async () =>
        (await import("/console/lib/router.js")).encodePath("a b/#?%\u{1F4A9}\udce9")"""
    assert page.evaluate(script) == "a%20b/%23%3F%25%F0%9F%92%A9%e9"
