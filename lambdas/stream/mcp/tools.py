"""The two tools. None decides an approval, because the caller is a model."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from mcp import types
from pydantic import BaseModel, Field

from lambdas.service import audit, problems, sessions
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Label, Request, Text
from lambdas.stream.mcp import answers, asking, files
from lambdas.stream.mcp.asking import TurnAddress
from lambdas.stream.sse import RESERVE_SECONDS
from store_adapter import SessionHandle

# Many clients give up after a minute, whatever the progress, and a cold start comes on top.
WAIT_SECONDS = 45

_ASK = """\
Send a prompt to the agent {agent!r}, and wait up to {seconds} seconds for its answer. To go on \
with a conversation, give the session_id of an earlier answer. If status is queued or running, \
call check: do not ask again. If pending is set, the agent waits for a person or a job, which you \
cannot answer for: tell your user, and call check later. Files that it made come as links."""
_CHECK = """\
Wait up to {seconds} seconds more for a turn that ask began, and answer as ask does. \
It starts nothing, so it is safe to repeat."""


class Ask(Request):
    prompt: Text
    session_id: Label | None = Field(default=None, description="Leave it out to start anew.")


class Check(Request):
    session_id: Label
    turn_id: Label


Key = Annotated[str | None, Field(min_length=1, max_length=255)]


class _Keys(BaseModel):
    """Where a request may name itself. The first that it has counts."""

    own: Key = Field(default=None, alias="baton/idempotencyKey")
    header: Key = Field(default=None, alias="idempotency-key")
    claude_code: Key = Field(default=None, alias="claudecode/toolUseId")


@dataclass(frozen=True, kw_only=True)
class Tools:
    """An agent's tools, for one request. `api` is the URL that ends in /v1."""

    caller: Caller
    agent: str
    api: str
    headers: Mapping[str, str]
    deadline: float

    def described(self) -> list[types.Tool]:
        answer = answers.Answer.model_json_schema()
        return [
            types.Tool(
                name=name,
                description=text.format(agent=self.agent, seconds=WAIT_SECONDS),
                input_schema=arguments.model_json_schema(),
                output_schema=answer,
                annotations=types.ToolAnnotations(read_only_hint=arguments is Check),
            )
            for name, text, arguments in (("ask", _ASK, Ask), ("check", _CHECK, Check))
        ]

    def call(
        self, call: types.CallToolRequestParams, doing: Callable[[str], None]
    ) -> types.CallToolResult:
        """It blocks. A refusal is a result, so that the model can read it."""
        until, started = min(time.time() + WAIT_SECONDS, self.deadline - RESERVE_SECONDS), None
        try:
            sessions.profile_for(self.caller, self.agent, None, None)
            with audit.refusals(self.caller, "mcp"):
                if call.name == "ask":
                    session_id, turn_id = started = self._ask(call)
                    session = self.caller.session(session_id)
                else:
                    session, turn_id = self._check(call)
            return self._result(answers.wait_for(self.caller, session, turn_id, until, doing))
        except Exception as error:
            return _refusal(problems.explain(error), started)

    def _ask(self, call: types.CallToolRequestParams) -> TurnAddress:
        ask = Ask.model_validate(call.arguments or {})
        keys = _Keys.model_validate({**self.headers, **(call.meta or {})})
        key = keys.own or keys.header or keys.claude_code
        if not ask.session_id:
            return asking.in_new_session(self.caller, self.agent, ask.prompt, key)
        session = asking.session_of(self.caller, self.agent, Permission.POST, ask.session_id)
        return asking.in_session(self.caller, session, ask.prompt, key)

    def _check(self, call: types.CallToolRequestParams) -> tuple[SessionHandle, str]:
        if call.name != "check":
            detail = f"There is no tool {call.name[:64]!r}. There are ask and check."
            raise ProblemError(422, "invalid_request", detail)
        it = Check.model_validate(call.arguments or {})
        session = asking.session_of(
            self.caller, self.agent, Permission.READ, it.session_id, it.turn_id
        )
        return session, it.turn_id

    def _result(self, followed: answers.Followed) -> types.CallToolResult:
        answer = followed.answer
        # The SDK cannot write a lone surrogate.
        text = (
            json.dumps(answer, default=dict, ensure_ascii=False).encode(errors="replace").decode()
        )
        links = (files.link(self.api, answer.session_id, it) for it in followed.files)
        structured: dict[str, Any] = json.loads(text)
        return types.CallToolResult(
            content=[types.TextContent(text=text), *links],
            structured_content=structured,
            is_error=answer.status == "failed",
        )


def _refusal(problem: ProblemError, started: TurnAddress | None) -> types.CallToolResult:
    text = f"{problem.code}: {problem}"
    if started and problem.status >= 500:
        text += f" The turn goes on. Call check with {json.dumps(started._asdict())}."
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
