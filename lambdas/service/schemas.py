"""What requests and replies look like."""

from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)
from pydantic_core import PydanticCustomError

from lambdas.files.models import MAX_FILE_BYTES
from lambdas.runtime.json_text import to_readable_json
from lambdas.service.tool_schemas import offerable
from lambdas.tenants.sharing import MAX_READERS
from lambdas.turns.layout import TURN_ID
from lambdas.turns.models import (
    MAX_KEY_CHARACTERS,
    MAX_TURN_METADATA_BYTES,
    ClientTool,
    Model,
    TurnView,
    WhenBusy,
)

T = TypeVar("T")

# A Lambda event may be 6 MB, and API Gateway puts the body into it as base64.
MAX_BODY_BYTES = 4 * 2**20
MAX_NAME_CHARACTERS = 512
MAX_METADATA_BYTES = 16 * 1024
MAX_TOOLS, MAX_TOOLS_BYTES = 64, 256 * 1024
MAX_RESULT_BYTES = 2**20
MAX_SUBAGENTS = 1000
# With this much the profile stays in the table, where the janitor can rewrite it.
MAX_READERS_BYTES = 8 * 1024
UUID = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
SUBAGENT_PATH = r"^subagents(/[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}){1,8}$"


def not_json(constant: str) -> None:
    """For `json.loads`, which would accept NaN and Infinity."""
    raise ValueError(f"{constant} is not a JSON value")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise PydanticCustomError("blank", "Text should not be empty or blank")
    return text


def json_bytes(value: object) -> int:
    return len(to_readable_json(value).encode())


def _within(limit: int) -> AfterValidator:
    def check(value: T) -> T:
        if json_bytes(value) > limit:
            raise PydanticCustomError("too_large", f"Should be {limit // 1024} KiB of JSON at most")
        return value

    return AfterValidator(check)


Text = Annotated[str, AfterValidator(_not_blank), Field(json_schema_extra={"pattern": r"\S"})]
Label = Annotated[str, Field(max_length=500)]
Remark = Annotated[str, Field(max_length=4000)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS)]
Metadata = Annotated[dict[str, Any], _within(MAX_METADATA_BYTES)]
Base64 = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]+={0,2}$")]
SubagentPath = Annotated[str, Field(pattern=SUBAGENT_PATH)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, hide_input_in_errors=True)


class TextBlock(Request):
    type: Literal["text"]
    text: Text


class ImageSource(Request):
    type: Literal["base64"]
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: Base64


class ImageBlock(Request):
    type: Literal["image"]
    source: ImageSource


class PdfSource(Request):
    type: Literal["base64"]
    media_type: Literal["application/pdf"]
    data: Base64


class TextSource(Request):
    type: Literal["text"]
    media_type: Literal["text/plain"]
    data: Text


class DocumentBlock(Request):
    type: Literal["document"]
    source: Annotated[PdfSource | TextSource, Discriminator("type")]
    title: Label | None = None


Block = Annotated[TextBlock | ImageBlock | DocumentBlock, Discriminator("type")]
PromptField = Annotated[
    Annotated[Text, Tag("str")]
    | Annotated[list[Block], Field(min_length=1, max_length=100), Tag("list")],
    Discriminator(
        lambda value: type(value).__name__,
        custom_error_type="prompt_type",
        custom_error_message="Input should be text or a list of content blocks",
    ),
]


class NewTool(Request):
    """A tool that the caller runs. The model sees it as `mcp__client__<name>`."""

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,51}$")
    description: str = ""
    input_schema: Annotated[dict[str, Any], AfterValidator(offerable)] = {"type": "object"}


def _distinct(tools: list[NewTool]) -> list[NewTool]:
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("Each tool should have a name of its own")
    return tools


Tools = Annotated[
    list[NewTool], Field(max_length=MAX_TOOLS), _within(MAX_TOOLS_BYTES), AfterValidator(_distinct)
]
Readers = Annotated[
    list[Name],
    Field(max_length=MAX_READERS),
    _within(MAX_READERS_BYTES),
    AfterValidator(lambda it: list(dict.fromkeys(it))),
]
Members = Annotated[
    Readers | None,
    Field(
        description='The users who may read the session and post to it. "*" is the whole tenant.'
        " For operators, and a session with no `user`."
    ),
]


class NewSession(Request):
    """With `key`, only `prompt` counts if the session exists already."""

    key: Annotated[str, Field(min_length=1, max_length=MAX_KEY_CHARACTERS)] | None = Field(
        default=None, description="Your own name for the session, such as a thread's id."
    )
    prompt: PromptField | None = None
    agent: Name | None = None
    version: Name | None = Field(default=None, description="Only an operator may name one.")
    user: Name | None = None
    metadata: Metadata | None = None
    tools: Tools | None = None
    members: Members = None


LastTurn = Annotated[
    str | None,
    Field(
        pattern=f"^({TURN_ID})?$",
        description='The newest turn that the caller has seen, or "" for none. A request that would'
        " cancel or undo a newer one gets 409 `session_changed`, and does nothing.",
    ),
]


class NewTurn(Request):
    prompt: PromptField
    when_busy: WhenBusy = "queue"
    replaces: Label | None = Field(
        default=None,
        description="Rewind to before this turn and post the new one: both or neither.",
    )
    last_turn: LastTurn = None
    metadata: Annotated[dict[str, Any], _within(MAX_TURN_METADATA_BYTES)] | None = Field(
        default=None, description="Your own. The turn's notifications carry it."
    )


class Cancel(Request):
    tool_use_id: Label | None = Field(
        default=None, description="Cancel only while the turn waits on this call."
    )


class Labels(Request):
    """A field that is left out stays as it is; null clears it."""

    title: Label | None = None
    tag: Label | None = None
    metadata: Metadata | None = None
    tools: Tools | None = None
    shared_with: Readers | None = Field(
        default=None, description='The users who may read the session. "*" is the whole tenant.'
    )
    members: Members = None


class NewFork(Request):
    title: Label | None = None
    before_turn: Label | None = None
    after_turn: Label | None = None


class Rewind(Request):
    turn_id: Label
    last_turn: LastTurn = None


class Answer(Request):
    """To allow `AskUserQuestion`, give `answers`: each question's text, and the answer to it.

    `input` replaces the call's. `remember` allows the tool for the rest of the session.
    """

    tool_use_id: Label
    decision: Literal["allow", "deny"]
    reason: Remark | None = None
    answers: Annotated[dict[str, Remark], Field(max_length=20)] | None = None
    input: Annotated[dict[str, Any], _within(MAX_RESULT_BYTES)] | None = None
    remember: bool = False
    by: Name | None = None


class ToolResult(Request):
    """The result of a client tool, named by `tool_use_id`, or of a job, named by its `key`."""

    tool_use_id: Label | None = None
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")] | None = None
    content: str | list[Annotated[TextBlock | ImageBlock, Discriminator("type")]]
    is_error: bool = False

    @model_validator(mode="after")
    def _names_one_call(self) -> Self:
        if (self.tool_use_id is None) == (self.key is None):
            raise ValueError("Give either tool_use_id or key")
        return self


class NewUpload(Request):
    size: int = Field(ge=0, le=MAX_FILE_BYTES)


class Import(Request):
    """A Claude Code session: its JSONL lines, and each subagent's by its path from the session.

    `agent`, `user` and `metadata` count only when the import creates the session.
    """

    session_id: str = Field(pattern=UUID)
    entries: list[dict[str, Any]] = Field(min_length=1)
    subagents: dict[SubagentPath, list[dict[str, Any]]] = Field({}, max_length=MAX_SUBAGENTS)
    agent: Name | None = None
    user: Name | None = None
    metadata: Metadata | None = None


class ImportByUpload(Request):
    """Names an upload that holds an `Import` as JSON."""

    upload_id: Label


class Page(Model, Generic[T]):
    """Pass `cursor` back for the next page, until it is null. A page may be short, or empty."""

    items: list[T]
    cursor: str | None


class Created(Model):
    session_id: str
    turn_id: str | None = None


class Imported(Model):
    """`session_id` differs from the request's if the caller's sessions are private."""

    session_id: str
    added: int


class SessionView(Model):
    session_id: str
    title: str | None
    tag: str | None
    first_prompt: str | None
    updated_at: str
    expires_at: str | None
    deleted_at: str | None = None
    agent: str
    version: str | None = Field(description="Set if an operator named it. Each turn has its own.")
    user: str | None
    metadata: dict[str, Any]
    thread_id: str | None = Field(description="The AG-UI thread that created it.")
    forked_from: str | None
    shared_with: list[str]
    members: list[str] | None = Field(description="Null unless it has been given members.")
    key: str | None
    read_only: bool = Field(description="The caller is one of its readers, and no more.")


class SessionDetail(SessionView):
    tools: list[ClientTool]
    remembered: list[str] = Field(description="The tools that are always allowed.")
    turns: int
    unfinished_turns: list[str]
    last_event_id: int
    cost_usd: float


class AgentView(Model):
    name: str


class WaitingTurn(TurnView):
    session_id: str


class Subagent(Model):
    agent_id: str
    subpath: str


class FileView(Model):
    path: str
    size: int
    sha256: str
    executable: bool
    modified_at: str


class Upload(Model):
    """PUT exactly `size` bytes to `url`, with no credentials, then pass `upload_id` on."""

    upload_id: str
    url: str
    expires_at: str


class Problem(Model):
    title: str
    status: int
    code: str
    detail: str
