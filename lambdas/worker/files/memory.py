"""The CLI's auto memory, in a directory that an agent's sessions share."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring import Context
from lambdas.files.models import WorkspaceFullError
from lambdas.runtime.stores import store_for
from lambdas.tenants.memories import Memories, files_of
from lambdas.turns.models import Failure
from lambdas.turns.wakeups import Job
from lambdas.worker.files.directory import SavedDirectory
from store_adapter import Records, SessionNotFoundError

# It names no real path, which would differ in each session and so end the cached prefix.
_GUIDE = (
    "You have a memory that lasts from one conversation to the next: the files in the directory"
    " `memory`, which is beside the directory `workspace` where you started. (If that is"
    " /a/b/workspace, your memory is in /a/b/memory.)"
    " You are shown MEMORY.md from there, if it exists. When you learn something that a later"
    " conversation will need, or are asked to remember or forget something, change those files"
    " with your file tools. Keep MEMORY.md short: brief facts, and a line for each other file."
    " Keep no secrets there."
)
_APPEND = "append-system-prompt"

_NO_USER = Failure(
    code="memory_unavailable",
    message="This agent keeps a memory for each user, and the session names no user.",
)
_ERASED = Failure(code="memory_not_saved", message="The memory was erased during the turn.")


class Memory:
    """With no `scope` it does nothing. `restore` and `checkpoint` block.

    What goes wrong with a memory is a warning: the turn's own work is still good.
    """

    def __init__(
        self,
        job: Job,
        context: Context,
        scope: Literal["user", "tenant"] | None,
        session: Records,
        scrub: Callable[[bytes], bytes],
    ) -> None:
        self._job = job
        self._context = context
        self._session = session
        self._scrub = scrub
        self._user = context.user if scope == "user" else None
        # Sessions that name no user may be different people's, so they share nothing.
        nobody = scope == "user" and context.user is None
        self._wanted = scope is not None and not nobody
        self._saved: tuple[Records, SavedDirectory] | None = None
        self._notices = [_NO_USER] if nobody else []
        self._unsaved: Failure | None = None

    @property
    def warnings(self) -> list[Failure]:
        return [*self._notices, self._unsaved] if self._unsaved else self._notices

    def options(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        if not self._wanted:
            return options
        directory = self._context.memory_dir
        settings = {**json.loads(options.settings or "{}"), "autoMemoryEnabled": True}
        return replace(
            _with_guide(options),
            settings=json.dumps({**settings, "autoMemoryDirectory": str(directory)}),
            env={**options.env, "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"},
            allowed_tools=[
                *options.allowed_tools,
                *(f"{tool}(/{directory}/**)" for tool in ("Read", "Edit")),
            ],
        )

    def restore(self) -> None:
        if not self._wanted:
            return
        store = store_for(self._job.tenant, self._job.credentials, retry_seconds=30)
        memories = Memories(store)
        if (memory := memories.find(self._context.agent, self._user)) is None:
            memory, begun = memories.create(self._context.agent, self._user)
            # An erasure takes sessions first. If ours exists, it has not reached memory yet.
            if begun and store.blocking.find(self._job.session_id) is None:
                memory.delete()
                self._session.verify()
        saved = SavedDirectory(files_of(memory), self._context.memory_dir, scrub=self._scrub)
        saved.restore()
        self._saved = memory.records, saved

    def checkpoint(self) -> None:
        if self._saved is None:
            return
        records, saved = self._saved
        try:
            conflicts = saved.checkpoint()
        except (WorkspaceFullError, PermissionError) as error:
            self._unsaved = Failure(code="memory_not_saved", message=str(error))
        except SessionNotFoundError:
            self._saved, self._unsaved = None, _ERASED
            records.discard_attachments()
        else:
            self._unsaved = None
            self._notices += [Failure(code="memory_conflict", message=c.message) for c in conflicts]


def _with_guide(options: ClaudeAgentOptions) -> ClaudeAgentOptions:
    """Tell the model of its memory, with a system prompt that is the same in every session."""
    prompt, arguments = options.system_prompt, options.extra_args
    if isinstance(prompt, dict) and prompt["type"] == "preset":
        # The preset has a guide of its own. This moves the path in it to the first message.
        moved = prompt.get("exclude_dynamic_sections", True)
        return replace(options, system_prompt={**prompt, "exclude_dynamic_sections": moved})
    text = "\n\n".join(filter(None, [arguments.get(_APPEND), _GUIDE]))
    return replace(options, extra_args={**arguments, _APPEND: text})
