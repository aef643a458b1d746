"""Plain functions as client tools."""

from datetime import date
from functools import partial
from typing import Literal

import anyio
import pytest

from baton_client import BatonError, Turn
from baton_client._tools import Toolbox
from tests.client.peer import pending, problem, turn

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}


def book(customer: str, day: date, json: Literal["am", "pm"] = "am"):
    """Book a visit.

    Args:
        day: When, at the
            earliest.
    """
    return {"customer": customer, "weekday": day.weekday(), "half": json}


async def photograph():
    await anyio.lowlevel.checkpoint()
    return [IMAGE]


def crash():
    raise OSError("no signal")


def waiting_on(name, **arguments):
    return turn(
        "waiting", pending=pending("c1", f"mcp__client__{name}", "client_tool", **arguments)
    )


def test_the_schema_comes_from_the_signature_and_the_docstring():
    [tool] = Toolbox([partial(book, customer="ada")]).described
    schema = tool["input_schema"]
    assert (tool["name"], tool["description"]) == ("book", "Book a visit.")
    assert (list(schema["properties"]), schema["required"]) == (["day", "json"], ["day"])
    assert schema["properties"]["day"]["description"] == "When, at the earliest."
    assert schema["properties"]["json"]["enum"] == ["am", "pm"]


def spread(*words): ...
def opaque(it: Toolbox): ...


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([lambda: 1], "cannot name a tool"),
        ([spread], "by name"),
        ([opaque], "no JSON Schema"),
        ([crash, crash], "Two tools"),
    ],
)
def test_what_cannot_be_a_tool_is_refused(tools, cause):
    with pytest.raises(BatonError, match=cause):
        Toolbox(tools)


@pytest.mark.parametrize(
    ("call", "content", "is_error"),
    [
        (waiting_on("book", day="2030-01-01"), '{"customer":"ada","weekday":1,"half":"am"}', False),
        (waiting_on("photograph"), [IMAGE], False),
        (waiting_on("crash"), "OSError: no signal", True),
        (waiting_on("book"), "Invalid input. day: Field required", True),
        (
            waiting_on("book", day="2030-01-01", customer="eve"),
            "Invalid input. customer: Extra inputs are not permitted",
            True,
        ),
    ],
    ids=["blocking", "async", "raises", "bad input", "a bound argument"],
)
def test_the_model_hears_what_came_of_a_call(connect, peer, call, content, is_error):
    tools = [partial(book, customer="ada"), photograph, crash]
    peer.on("GET t1", call, turn("completed"))
    peer.on("POST result", turn("running"))
    assert connect(peer.url).session("s", tools=tools).wait(Turn(**call)).status == "completed"
    [body] = peer.bodies("POST result")
    assert body == {"tool_use_id": "c1", "content": content, "is_error": is_error}


def test_a_function_runs_once_whatever_becomes_of_its_result(connect, peer):
    runs, call = [], waiting_on("pay")

    def pay():
        runs.append(1)

    session = connect(peer.url, retry_for=0).session("s", tools=[pay])
    peer.on("GET t1", call, call, turn("cancelled"))
    refusals = (503, "unavailable"), (413, "result_too_large"), (409, "not_pending")
    peer.on("POST result", *(problem(*each) for each in refusals))
    with pytest.raises(BatonError):
        session.wait(Turn(**call))
    assert session.wait(Turn(**call)).status == "cancelled"
    assert "result was refused" in peer.bodies("POST result")[-1]["content"]
    assert runs == [1]
