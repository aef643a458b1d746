"""A model that follows scripts. Its place in one comes from the request alone.

So a request that is made again, after a crash or an approval, gets the same answer.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from baton.local.model import Json, ModelRequest, Reply
from baton.local.model.prefix import blocks_of

Step = str | Reply | Callable[[ModelRequest], str | Reply]
"""An answer, or a function from the Messages API request to one."""

# The CLI adds these to a conversation. They are neither the person's words nor the model's.
_REMINDER = re.compile(r"<system-reminder>.*?(</system-reminder>|\Z)", re.DOTALL)
_FILLER = "No response requested."


def call(tool: str, /, **arguments: Any) -> Reply:
    """A step that calls a tool, by its full name: "Read", "mcp__shop__refund"."""
    return Reply(calls=[(tool, arguments)])


def echo(request: Json) -> str:
    """A step that answers with the latest tool result, which so becomes the turn's `result`."""
    return results(request)[-1] or "(empty)"


def results(request: Json) -> list[str]:
    """The text of each tool result in a request."""
    blocks = (block for message in request["messages"] for block in blocks_of(message))
    return [_text(block) for block in blocks if block["type"] == "tool_result"]


class Model:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        """Every Messages API request so far, with its `system`, `tools` and `messages`."""
        self.rejections: list[str] = []
        """The API's message for each request that was refused because a thought's past changed."""
        self.cache_in_usage = False
        """Set this to see cache reads and writes in a turn's `usage`. Its cost then varies."""
        self.failures: list[BaseException] = []
        self._scripts: dict[str, Sequence[Step]] = {}

    def on(self, prompt: str, *steps: Step) -> str:
        """Answer a prompt that contains `prompt` with `steps`, one for each request. Returns it."""
        if not (prompt and steps):
            raise ValueError("on() takes some of a prompt's text, and then at least one step.")
        self._scripts[prompt] = steps
        return prompt

    def record_rejection(self, request: Json, message: str) -> None:
        self.rejections.append(message)

    def __call__(self, request: ModelRequest) -> Reply:
        self.requests.append(request)
        try:
            step = self._step(request)
            reply = step(request) if callable(step) else step
            if not isinstance(reply, str | Reply):
                raise TypeError(f"A step gives a str or a Reply, not {type(reply).__name__}.")
        except BaseException as error:  # pytest's own failures are not Exceptions
            # This is the server's thread. The turn fails now, and the test when it ends.
            self.failures.append(error)
            return Reply(f"The script failed: {error}", status=400)
        reply = Reply(reply) if isinstance(reply, str) else reply
        return replace(reply, cache_in_usage=True) if self.cache_in_usage else reply

    def _step(self, request: Json) -> Step:
        prompt, place, said = None, 0, ""
        for message in request["messages"]:
            text = _text(message)
            if message["role"] == "assistant":
                place += text != _FILLER
            elif message["role"] == "user" and text:
                said = text
                if known := [each for each in self._scripts if each in text]:
                    # Prompts that got no answer share a message with the next one.
                    latest = max(known, key=lambda each: (text.rfind(each) + len(each), len(each)))
                    prompt, place = latest, 0
        if prompt is None:
            raise AssertionError(f"The model has no script for {said[:200]!r}. Use model.on().")
        if place >= len(self._scripts[prompt]):
            raise AssertionError(
                f"The script for {prompt!r} has no step {place + 1}. The last prompt was"
                f" {said[:200]!r}. A script ends with an answer, and each prompt needs one."
            )
        return self._scripts[prompt][place]


def _text(holder: Json) -> str:
    return "\n".join(
        _REMINDER.sub("", block.get("text", "")) for block in blocks_of(holder)
    ).strip()
