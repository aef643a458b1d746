"""Reads an AG-UI run's input, and converts it to the API's request types. No I/O."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ag_ui.core import (
    AssistantMessage,
    Message,
    ResumeEntry,
    RunAgentInput,
    ToolMessage,
    UserMessage,
)
from pydantic import BaseModel, ConfigDict, Field

from lambdas.service.access.caller import digest
from lambdas.service.schemas import Answer, Labels, ToolResult
from lambdas.stream.agui.content import blocks_of, invalid, plain_text, tagged
from lambdas.turns.models import Prompt
from store_adapter import encode

_LAST_SEEN = "lastSeen"
_ABANDONED = "The person dismissed the request."


class _Payload(BaseModel):
    model_config = ConfigDict(strict=True, hide_input_in_errors=True)

    approved: bool | None = None
    edited_args: dict[str, Any] | None = Field(default=None, alias="editedArgs")
    reason: str | None = None
    remember: bool = False
    answers: dict[str, str] | None = None


class RunRequest:
    """
    Attributes:
        message: The last user message, which identifies the turn.
        earlier: The messages before it.
        earlier_ids: The ids of the user messages in `earlier`.
        replies: The messages after it: the turn's output so far, and front-end tools' results.
    """

    def __init__(self, given: RunAgentInput) -> None:
        users = [(at, it) for at, it in enumerate(given.messages) if isinstance(it, UserMessage)]
        if not users:
            raise invalid("messages: A run needs a user message.")
        last, self.message = users[-1]
        self.earlier, self.replies = given.messages[:last], given.messages[last + 1 :]
        self.earlier_ids = {it.id for _, it in users[:-1]}
        self.thread_id, self.run_id = given.thread_id, given.run_id
        self.resume = given.resume or []
        self._given = given
        self._props = given.forwarded_props if isinstance(given.forwarded_props, dict) else {}

    @property
    def continues(self) -> bool:
        """Whether the front end shows any reply."""
        return any(map(_is_shown, self.replies))

    @property
    def lacks_answer(self) -> bool:
        """Whether the front end shows no reply, or nothing after the last tool's result."""
        shown = [it for it in self.replies if _is_shown(it)]
        return not shown or isinstance(shown[-1], ToolMessage)

    @property
    def answered(self) -> set[str]:
        """The calls that the front end has answered, or has seen the result of."""
        results = (it.tool_call_id for it in self.replies if isinstance(it, ToolMessage))
        return {*results, *(it.interrupt_id for it in self.resume)}

    @cached_property
    def digest(self) -> str:
        """A hash of the last user message, to detect that it was edited."""
        return digest(blocks_of(self.message.content))

    @property
    def forwarded_props(self) -> dict[str, Any]:
        """Without a front end's private keys, such as the request id that CopilotKit adds."""
        props = self._props.items()
        return {name: it for name, it in props if name != _LAST_SEEN and not name.startswith("__")}

    @property
    def last_seen(self) -> str | None:
        """The id of the newest user message that the front end had before this run, if it says."""
        seen = self._props.get(_LAST_SEEN)
        if not isinstance(seen, str | None):
            raise invalid(f"forwardedProps.{_LAST_SEEN}: Should be the id of a user message.")
        return seen

    @property
    def is_disposable(self) -> bool:
        """CopilotKit asks for suggestions on a new thread each time, and never answers the call."""
        return self.message.id == self.thread_id and any(
            it.name == "copilotkitSuggest" for it in self._given.tools or []
        )

    def tools(self) -> list[dict[str, Any]]:
        tools = [
            {
                "name": it.name,
                "description": it.description,
                "input_schema": it.parameters or {"type": "object"},
            }
            for it in self._given.tools or []
        ]
        return [it.model_dump() for it in Labels.model_validate({"tools": tools}).tools or []]

    def prompt(self, missing: list[Message]) -> Prompt:
        """The `missing` messages, then the run's context, then the last user message."""
        own = blocks_of(self.message.content)
        if not own:
            raise invalid("messages: The last user message is empty.")
        context = (f"{it.description}: {it.value}" for it in self._given.context or [])
        blocks = [
            *tagged("earlier_messages", _lines(missing)),
            *tagged("application_context", context),
            *own,
        ]
        return blocks[0]["text"] if [it["type"] for it in blocks] == ["text"] else blocks

    def messages_after(self, known: set[str]) -> list[Message]:
        """The earlier messages that follow a `known` user message and the replies to it."""
        users = [at for at, it in enumerate(self.earlier) if isinstance(it, UserMessage)]
        last = max(at for at in users if encode(self.earlier[at].id) in known)
        return self.earlier[next((at for at in users if at > last), len(self.earlier)) :]

    def result(self, call_id: str) -> ToolResult | None:
        """The result that the front end sent for a call of one of its own tools."""
        for it in reversed(self._given.messages):
            if isinstance(it, ToolMessage) and it.tool_call_id == call_id:
                content = it.content if isinstance(it.content, str) else blocks_of(it.content)
                if it.error:
                    content = [*blocks_of(it.content), *blocks_of(it.error)]
                result = {"content": content or "", "is_error": bool(it.error)}
                return ToolResult.model_validate({"tool_use_id": call_id, **result})
        return None


def answer_of(entry: ResumeEntry) -> Answer:
    """Convert a `resume` entry to a decision. An interrupt has the id of its tool call."""
    if entry.status == "cancelled":
        return Answer(tool_use_id=entry.interrupt_id, decision="deny", reason=_ABANDONED)
    payload = _Payload.model_validate(entry.payload if isinstance(entry.payload, dict) else {})
    if payload.approved is None and not payload.answers:
        raise invalid("resume: A payload needs `approved`, or `answers` for a question.")
    if payload.approved is False:  # a form sends its other fields whichever button was pressed
        return Answer(tool_use_id=entry.interrupt_id, decision="deny", reason=payload.reason)
    return Answer(
        tool_use_id=entry.interrupt_id,
        decision="allow",
        reason=payload.reason,
        answers=payload.answers,
        input=payload.edited_args,
        remember=payload.remember,
    )


def _is_shown(reply: Message) -> bool:
    """Some front ends add an empty reply before they send a run."""
    if isinstance(reply, AssistantMessage):
        return bool(reply.content or reply.tool_calls)
    return isinstance(reply, ToolMessage)


def _lines(messages: list[Message]) -> Iterator[str]:
    """System and developer messages are left out: the definition instructs the agent."""
    for it in messages:
        if isinstance(it, UserMessage | AssistantMessage) and it.content:
            yield f"{it.role}: {plain_text(it.content)}"
