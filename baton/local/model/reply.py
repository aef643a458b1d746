"""What a script can answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from baton.local.model.prefix import Json


@dataclass(frozen=True)
class Reply:
    """One assistant message, or an API error when `status` is not 200."""

    text: str = ""
    calls: Sequence[tuple[str, Json]] = ()
    status: int = 200
    seconds_per_word: float = 0
    input_tokens: int = 1000
    on_word: Callable[[str], None] = lambda word: None
    """Called before each piece of the text is sent."""
    stop_reason: str | None = None
    """Such as "max_tokens". By default, whichever a finished message would have."""
    usage: Json = field(default_factory=dict)
    """More of the API's usage fields, such as `cache_read_input_tokens`."""
    breaks: Literal["hang_up", "error"] | None = None
    """How the stream ends after the text, if it does not end well."""
    note: str = ""
    """A progress note for the person watching, sent as a thought just before the calls."""
    reasoning: str = ""
    """The thought that opens the reply. It is sent only if the request asks for summaries."""
    cache_in_usage: bool = field(default=False, compare=False)
    """Bill `input_tokens` as the cache's reads and writes, which makes the cost vary."""


REFUSAL = Reply(stop_reason="refusal")
USAGE_LIMIT_REACHED = Reply(
    "You have reached your specified API usage limits. You will regain access on 2099-01-01 at"
    " 00:00 UTC.",
    status=400,
)
DATA_RETENTION_REQUIRED = Reply(
    "data retention mode 'default' is not available for this model", status=400
)
