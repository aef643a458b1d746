"""`Session` and `AsyncSession`: everything that can be done with one conversation."""

import time
from collections.abc import Iterable
from typing import Any, BinaryIO, Generic, Literal, TypeVar, cast
from urllib.parse import quote

from baton_client._flows import Async, Blocking, Feed, Flow, Sleep, iteration, operation
from baton_client._following import LONG_POLL_SECONDS, Follower, at_rest
from baton_client._tools import Tool, Toolbox, content_of
from baton_client._transport import (
    Progress,
    Transport,
    file_path,
    flag,
    given,
    no_progress,
    segment,
)
from baton_client.errors import ApiError, BatonError
from baton_client.models import (
    Content,
    Created,
    Event,
    Feedback,
    FileChange,
    FileView,
    InheritedExchange,
    Message,
    Pending,
    Prompt,
    Rating,
    Redaction,
    SessionDetail,
    Subagent,
    Turn,
    TurnMessage,
    Unpacked,
    WhenBusy,
)

S = TypeVar("S")

MAX_FILE_BYTES = 256 * 2**20
_SHORTEST_POLL_SECONDS = 0.5


class BaseSession(Generic[S]):
    def __init__(self, api: Transport, session_id: str, toolbox: Toolbox) -> None:
        self.id = session_id
        self._api = api
        self._http = api.http
        self._path = f"/sessions/{segment(session_id)}"
        self._toolbox = toolbox
        self._unsent: dict[str, tuple[Content, bool]] = {}
        """Results of client tools by call, so that a failure to send one repeats no function."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @operation
    def run(
        self,
        prompt: Content,
        *,
        timeout: float | None = None,
        when_busy: WhenBusy | None = None,
        replaces: Turn | str | None = None,
        last_turn: Turn | str | None = None,
        metadata: dict[str, Any] | None = None,
        idempotency_key: str | None = None,
        through_jobs: bool = False,
    ) -> Flow[Turn]:
        """`send` a prompt, and `wait` for its turn."""
        turn = yield from self._send(
            prompt, when_busy, replaces, last_turn, metadata, idempotency_key
        )
        return (yield from self._wait(turn, timeout, through_jobs))

    @operation
    def send(
        self,
        prompt: Content,
        *,
        when_busy: WhenBusy | None = None,
        replaces: Turn | str | None = None,
        last_turn: Turn | str | None = None,
        metadata: dict[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Flow[Turn]:
        """Queue a turn, and return at once.

        Args:
            when_busy: What to do if a turn is unfinished.
            replaces: Rewind to before this turn and queue the new one: both or neither.
            last_turn: The newest turn that you have seen, or "" for none. If a newer one would be
                cancelled or undone, nothing is, and the error is `session_changed`.
            metadata: Up to 1 KiB of your own, which the turn and its notifications carry.
        """
        return self._send(prompt, when_busy, replaces, last_turn, metadata, idempotency_key)

    @operation
    def wait(
        self, turn: Turn | str, *, timeout: float | None = None, through_jobs: bool = False
    ) -> Flow[Turn]:
        """Wait until a turn is final or waiting, running client tools on the way.

        With `through_jobs`, a turn that waits for a job is not returned: the wait goes on.
        Raises `TimeoutError` after `timeout` seconds; the turn itself goes on.
        """
        return self._wait(turn, timeout, through_jobs)

    @iteration
    def stream(self, turn: Turn, *, after: int | None = None) -> Feed[Event]:
        """One turn's events, until it is final or waiting. Runs client tools on the way."""
        after = turn.events_after if after is None else after
        return Follower(self._api, self._path, turn, after).events(self._run_tools)

    @iteration
    def events(self, after: int = 0, *, follow: bool = False) -> Feed[Event]:
        """The events so far, each once and in order. With `follow`, it waits for more for ever."""
        while True:
            seconds = LONG_POLL_SECONDS * follow
            page = yield from self._api.page(f"{self._path}/events", after=after, wait=seconds)
            for event in (self._api.parsed(Event, each) for each in page["items"]):
                after = event.id
                yield event
            if not follow and page["cursor"] is None:
                return

    @operation
    def turn(self, turn_id: str, *, wait: float = 0) -> Flow[Turn]:
        return self._api.one(Turn, "GET", self._turn_path(turn_id), wait=wait)

    @operation
    def prompt(self, turn: Turn | str) -> Flow[Content]:
        """A turn's whole prompt as it was posted, with any images and documents."""
        return (yield from self._api.one(Prompt, "GET", f"{self._turn_path(turn)}/prompt")).prompt

    @iteration
    def turns(
        self, *, order: Literal["asc", "desc"] | None = None, idempotency_key: str | None = None
    ) -> Feed[Turn]:
        """Oldest first, unless `order` is "desc". With a key, only the turn that it posted."""
        key = idempotency_key and quote(idempotency_key)  # as its header had it
        return self._api.each(Turn, f"{self._path}/turns", order=order, idempotency_key=key)

    @operation
    def cancel(self, turn: Turn | str, *, tool_use_id: str | None = None) -> Flow[Turn]:
        """With `tool_use_id`, only while it waits on that call. Otherwise that is `not_pending`."""
        body = given(tool_use_id=tool_use_id)
        return self._api.one(Turn, "POST", f"{self._turn_path(turn)}/cancel", body)

    @operation
    def allow(
        self,
        turn: Turn,
        *,
        answers: dict[str, str] | None = None,
        input: dict[str, Any] | None = None,
        remember: bool = False,
        by: str | None = None,
    ) -> Flow[Turn]:
        """Let the pending call run.

        Args:
            answers: For a question: its text, and the answer to it.
            input: Takes the place of the call's own. The model is told.
            remember: Allow this tool for the rest of the session, or until `forget`.
            by: Who decided, for `turn.approvals`. With JWT auth it is the token's subject.
        """
        options = given(answers=answers, input=input, remember=remember or None, by=by)
        return self._answer(turn, "approval", decision="allow", **options)

    @operation
    def deny(self, turn: Turn, reason: str | None = None, *, by: str | None = None) -> Flow[Turn]:
        """Refuse the pending call. The model is told the `reason`."""
        return self._answer(turn, "approval", decision="deny", **given(reason=reason, by=by))

    @operation
    def forget(self, tool: str) -> Flow[None]:
        """Take back one of `info().remembered`, so that its next call needs approval again."""
        return self._api.call("DELETE", f"{self._path}/remembered/{segment(tool)}")

    @operation
    def send_result(
        self, turn: Turn | str, content: object, *, is_error: bool = False, key: str | None = None
    ) -> Flow[Turn]:
        """Answer a client tool or a job with text, content blocks, or anything that is JSON.

        A job's callback gives the `key` of its call, and may come before the turn waits. With no
        key, the answer is for the call that is pending.
        """
        result = {"content": content_of(content), "is_error": is_error}
        if key is None:
            if isinstance(turn, str):
                turn = yield from self._api.one(Turn, "GET", self._turn_path(turn))
            if (key := _pending(turn).key) is None:
                return (yield from self._answer(turn, "result", **result))
        path = f"{self._turn_path(turn)}/result"
        return (yield from self._api.one(Turn, "POST", path, {"key": key, **result}))

    @operation
    def rate(self, turn: Turn | str, rating: Rating, comment: str | None = None) -> Flow[Feedback]:
        """Give feedback on a turn that has ended. It replaces only your own earlier one."""
        body = given(rating=rating, comment=comment)
        return self._api.one(Feedback, "PUT", f"{self._turn_path(turn)}/feedback", body)

    @operation
    def delete_feedback(self, turn: Turn | str) -> Flow[None]:
        return self._api.call("DELETE", f"{self._turn_path(turn)}/feedback")

    @operation
    def info(self) -> Flow[SessionDetail]:
        return self._api.one(SessionDetail, "GET", self._path)

    @operation
    def rename(self, title: str | None) -> Flow[SessionDetail]:
        return self._change(title=title)

    @operation
    def tag(self, tag: str | None) -> Flow[SessionDetail]:
        return self._change(tag=tag)

    @operation
    def set_metadata(self, metadata: dict[str, Any]) -> Flow[SessionDetail]:
        """Replace the metadata, which the agent sees as `context.metadata`."""
        return self._change(metadata=metadata)

    @operation
    def share(self, *users: str) -> Flow[SessionDetail]:
        """Replace the users who may read the session. "*" is the whole tenant; none is nobody."""
        return self._change(shared_with=users)

    @operation
    def set_members(self, *users: str) -> Flow[SessionDetail]:
        """Replace the users who may read it and post to it. A removed one's turns are cancelled."""
        return self._change(members=users)

    @operation
    def warm(self) -> Flow[None]:
        """Get a worker ready for the next turn. Call it when the user starts to type."""
        return self._api.call("POST", f"{self._path}/warm")

    @operation
    def set_tools(self, tools: Iterable[Tool]) -> Flow[SessionDetail]:
        """Replace the client tools."""
        toolbox = Toolbox(tools)
        detail = yield from self._change(tools=toolbox.described)
        self._toolbox = toolbox
        return detail

    @operation
    def rewind(
        self, turn: Turn | str, *, last_turn: Turn | str | None = None
    ) -> Flow[SessionDetail]:
        """Return the conversation and the files to just before a turn.

        `last_turn` is as for `send`.
        """
        body = given(turn_id=_id(turn), last_turn=last_turn and _id(last_turn))
        return self._api.one(SessionDetail, "POST", f"{self._path}/rewind", body)

    @iteration
    def preview_rewind(self, turn: Turn | str) -> Feed[FileChange]:
        """What `rewind` would do to the files. This changes nothing."""
        return self._api.each(FileChange, f"{self._path}/rewind", turn_id=_id(turn))

    @operation
    def fork(
        self,
        title: str | None = None,
        *,
        before_turn: Turn | str | None = None,
        after_turn: Turn | str | None = None,
        idempotency_key: str | None = None,
    ) -> Flow[S]:
        """A copy, with the files and client tools: as it is now, or was before or after a turn.

        The turn may have been rewound since, so this also brings back what a rewind removed.
        """
        before, after = before_turn and _id(before_turn), after_turn and _id(after_turn)
        body = given(title=title, before_turn=before, after_turn=after)
        path = f"{self._path}/fork"
        created = yield from self._api.one(Created, "POST", path, body, key=idempotency_key)
        return cast(S, type(self)(self._api, created.session_id, self._toolbox))

    @operation
    def delete(
        self, *, purge: bool = False, deleted: bool = False, deleted_at: str | None = None
    ) -> Flow[None]:
        """It can be restored for the stack's `deleted_session_days`, unless you `purge` it.

        `deleted` purges it only if it is deleted already. Otherwise the error is `not_deleted`.
        So does `deleted_at`, from a list, and a later deletion is then `session_changed`.
        """
        return self._api.call(
            "DELETE", self._path, purge=flag(purge), deleted=flag(deleted), deleted_at=deleted_at
        )

    @operation
    def restore(self) -> Flow[SessionDetail]:
        """Bring back a deleted session."""
        return self._api.one(SessionDetail, "POST", f"{self._path}/restore")

    @operation
    def redact(self, text: str) -> Flow[Redaction]:
        """Replace a text, such as a password, in the session and its user's memory, for good."""
        return self._api.one(Redaction, "POST", f"{self._path}/redact", {"text": text})

    @iteration
    def messages(self, view: Literal["history", "context"] = "history") -> Feed[Message]:
        return self._api.each(Message, f"{self._path}/messages", view=view)

    @iteration
    def turn_messages(self, turn: Turn | str) -> Feed[TurnMessage]:
        """The messages that one turn added, then its subagents'. It may have been rewound."""
        return self._api.each(TurnMessage, f"{self._turn_path(turn)}/messages")

    @iteration
    def inherited(self) -> Feed[InheritedExchange]:
        """The history that came with a fork or an import, as prompts and their events."""
        return self._api.each(InheritedExchange, f"{self._path}/inherited")

    @iteration
    def subagents(self) -> Feed[Subagent]:
        return self._api.each(Subagent, f"{self._path}/subagents")

    @iteration
    def subagent_messages(self, agent_id: str) -> Feed[Message]:
        return self._api.each(Message, f"{self._path}/subagents/{segment(agent_id)}/messages")

    @iteration
    def transcript(self, agent_id: str | None = None) -> Feed[dict[str, Any]]:
        return self._api.each(dict, f"{self._path}/transcript", agent_id=agent_id)

    @iteration
    def files(self) -> Feed[FileView]:
        return self._api.each(FileView, f"{self._path}/files")

    @operation
    def put_file(
        self,
        path: str,
        content: bytes,
        *,
        executable: bool = False,
        overwrite: bool = True,
        progress: Progress = no_progress,
    ) -> Flow[FileView]:
        """Without `overwrite`, a file that is there stays, and the error is `file_exists`."""
        options = {"executable": flag(executable), "overwrite": overwrite}
        return self._api.put_bytes(FileView, self._file_path(path), content, progress, **options)

    @operation
    def get_file(self, path: str, *, sha256: str | None = None) -> Flow[bytes]:
        """With `sha256`, the content that a call left, even if a later turn has replaced it."""
        return self._api.read(self._file_path(path), sha256=sha256)

    @operation
    def download_file(
        self, path: str, target: BinaryIO, *, progress: Progress = no_progress
    ) -> Flow[None]:
        """`target` must be seekable, so that a broken download can start again."""
        return self._api.download(self._file_path(path), target, progress)

    @operation
    def delete_file(self, path: str) -> Flow[None]:
        return self._api.call("DELETE", self._file_path(path))

    @operation
    def put_archive(
        self,
        content: bytes,
        *,
        directory: str | None = None,
        overwrite: bool = True,
        progress: Progress = no_progress,
    ) -> Flow[Unpacked]:
        """Unpack a zip or a tar into the workspace, or a directory of it: whole or not at all."""
        options = {"directory": directory, "overwrite": overwrite}
        return self._api.put_bytes(Unpacked, f"{self._path}/archive", content, progress, **options)

    @operation
    def download_archive(
        self, target: BinaryIO, *, directory: str | None = None, progress: Progress = no_progress
    ) -> Flow[None]:
        """Write the workspace, or a directory of it, as a zip. `target` must be seekable."""
        return self._api.download(f"{self._path}/archive", target, progress, directory=directory)

    @operation
    def spilled(self) -> Flow[bytes]:
        """A zip of the long tool output, plans and tasks that are kept beside the transcript."""
        return self._api.read(f"{self._path}/spilled")

    @iteration
    def changes(self, turn: Turn | str) -> Feed[FileChange]:
        """What a turn did to the files."""
        return self._api.each(FileChange, f"{self._turn_path(turn)}/changes")

    @operation
    def patch(self, turn: Turn | str, *, path: str | None = None) -> Flow[bytes]:
        """A turn's changes, or those to one file, as a diff that `git apply` takes.

        A file past its 32 MiB is named at the start, on a line `Not shown (too large): path`.
        """
        return self._api.read(f"{self._turn_path(turn)}/changes", format="patch", path=path)

    def _send(
        self,
        prompt: Content,
        when_busy: WhenBusy | None,
        replaces: Turn | str | None,
        last_turn: Turn | str | None,
        metadata: dict[str, Any] | None,
        key: str | None,
    ) -> Flow[Turn]:
        body = {"prompt": prompt, **given(when_busy=when_busy, metadata=metadata)}
        body |= given(replaces=replaces and _id(replaces), last_turn=last_turn and _id(last_turn))
        return self._api.one(Turn, "POST", f"{self._path}/turns", body, key=key)

    def _wait(self, turn: Turn | str, timeout: float | None, through_jobs: bool) -> Flow[Turn]:
        give_up = time.monotonic() + (float("inf") if timeout is None else timeout)
        seen = 0

        def poll() -> float:
            return round(max(0, min(LONG_POLL_SECONDS, give_up - time.monotonic())), 3)

        while True:
            asked = time.monotonic()
            found = yield from self._api.one(Turn, "GET", self._turn_path(turn), wait=poll())
            turn = yield from self._run_tools(found)
            in_job = through_jobs and turn.pending is not None and turn.pending.kind == "job"
            if at_rest(turn) and not in_job:
                return turn
            if time.monotonic() >= give_up:
                raise TimeoutError(f"Turn {turn.turn_id} is still {turn.status}.")
            if in_job:  # a waiting turn's route answers at once, so wait for an event instead
                after = max(seen, turn.events_after)
                page = yield from self._api.page(f"{self._path}/events", after=after, wait=poll())
                seen = page["items"][-1]["id"] if page["items"] else after
            elif turn is found:  # a newer server may answer at once for an unknown status
                yield Sleep(max(0, min(asked + _SHORTEST_POLL_SECONDS, give_up) - time.monotonic()))

    def _run_tools(self, turn: Turn) -> Flow[Turn]:
        """Run and answer the calls that a turn waits on, as long as they are of our functions."""
        while (call := turn.pending) and call.kind == "client_tool":
            if (function := self._toolbox.functions.get(call.tool_name)) is None:
                break
            if call.tool_use_id not in self._unsent:
                self._unsent[call.tool_use_id] = yield from function.call(call.input)
            turn = yield from self._deliver(turn, *self._unsent[call.tool_use_id])
            self._unsent.pop(call.tool_use_id, None)
        return turn

    def _deliver(
        self, turn: Turn, content: Content, is_error: bool, *, last: bool = False
    ) -> Flow[Turn]:
        try:
            return (yield from self._answer(turn, "result", content=content, is_error=is_error))
        except ApiError as error:
            if error.status in (400, 413, 422) and not last:
                refusal = f"The tool ran, but its result was refused: {error}"
                return (yield from self._deliver(turn, refusal, True, last=True))
            if error.code not in ("not_pending", "already_decided"):
                raise
        # It was cancelled, timed out, or answered by somebody else, while the function ran.
        return (yield from self._api.one(Turn, "GET", self._turn_path(turn)))

    def _answer(self, turn: Turn, route: str, **answer: Any) -> Flow[Turn]:
        body = {"tool_use_id": _pending(turn).tool_use_id, **answer}
        return self._api.one(Turn, "POST", f"{self._turn_path(turn)}/{route}", body)

    def _change(self, **fields: Any) -> Flow[SessionDetail]:
        return self._api.one(SessionDetail, "PATCH", self._path, fields)

    def _turn_path(self, turn: Turn | str) -> str:
        return f"{self._path}/turns/{segment(_id(turn))}"

    def _file_path(self, path: str) -> str:
        return f"{self._path}/files/{file_path(path)}"


class Session(BaseSession["Session"], Blocking):
    """One conversation. `Client.create_session` and `Client.session` give one."""


class AsyncSession(BaseSession["AsyncSession"], Async):
    """A `Session` whose methods are awaited, and whose lists take `async for`."""


def _id(turn: Turn | str) -> str:
    return turn if isinstance(turn, str) else turn.turn_id


def _pending(turn: Turn) -> Pending:
    if turn.pending is None:
        raise BatonError(f"Turn {turn.turn_id} is {turn.status}, not waiting for an answer.")
    return turn.pending
