"""What requests and replies look like. `baton.Client` uses the same models."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag
from pydantic_core import PydanticCustomError

from lambdas.files.models import MAX_FILE_BYTES
from lambdas.turns.models import Model

T = TypeVar("T")

# A Lambda event may be 6 MB, and API Gateway puts the body into it as base64.
MAX_BODY_BYTES = 4 * 2**20
UUID = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
SUBAGENT_PATH = r"^subagents(/[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}){1,8}$"


def not_json(constant: str) -> None:
    """For `json.loads`, which would accept NaN and Infinity."""
    raise ValueError(f"{constant} is not a JSON value")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise PydanticCustomError("blank", "Text should not be empty or blank")
    return text


Text = Annotated[str, AfterValidator(_not_blank), Field(json_schema_extra={"pattern": r"\S"})]
Label = Annotated[str, Field(max_length=500)]
Base64 = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]+={0,2}$")]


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


class NewSession(Request):
    prompt: PromptField | None = None


class NewTurn(Request):
    prompt: PromptField


class Labels(Request):
    """A field that is left out stays as it is; null clears it."""

    title: Label | None = None
    tag: Label | None = None


class NewFork(Request):
    title: Label | None = None


class Approval(Request):
    """To allow `AskUserQuestion`, give `answers`: each question's text, and the answer to it."""

    tool_use_id: Label
    decision: Literal["allow", "deny"]
    reason: Annotated[str, Field(max_length=4000)] | None = None
    answers: (
        Annotated[dict[str, Annotated[str, Field(max_length=4000)]], Field(max_length=20)] | None
    ) = None


class NewUpload(Request):
    size: int = Field(ge=0, le=MAX_FILE_BYTES)


class Import(Request):
    """A Claude Code session: its JSONL lines, and each subagent's by its path from the session."""

    session_id: str = Field(pattern=UUID)
    entries: list[dict[str, Any]] = Field(min_length=1)
    subagents: dict[Annotated[str, Field(pattern=SUBAGENT_PATH)], list[dict[str, Any]]] = Field(
        {}, max_length=1000
    )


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
    session_id: str
    added: int


class SessionView(Model):
    session_id: str
    title: str | None
    tag: str | None
    first_prompt: str | None
    updated_at: str
    expires_at: str | None


class SessionDetail(SessionView):
    turns: int
    unfinished_turns: list[str]
    last_event_id: int
    cost_usd: float


class Message(Model):
    """`content` is Messages API blocks. A `compaction` holds the summary that took over."""

    type: Literal["user", "assistant", "compaction"]
    uuid: str | None
    created_at: str | None
    content: list[dict[str, Any]]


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
