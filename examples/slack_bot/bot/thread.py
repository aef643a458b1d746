"""All that the bot posts goes through here, so that it pings nobody by accident and comes once."""

import html
import re
from dataclasses import dataclass
from functools import partial
from typing import Self

from .services import Json, once, slack

MAX_FILE_MIB = 20
MAX_TEXT = 12_000  # Slack cuts a text off at 40,000 characters
MAX_BLOCK_TEXT = 3_000


def escaped(text: str) -> str:
    """Every ping, and every link that hides its address, is written between < and >."""
    return html.escape(text, quote=False)


def plain_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[-60:]


@dataclass(frozen=True)
class Thread:
    """Each post has a `step`, which names it within the thread. A step is posted once."""

    channel: str
    ts: str

    @property
    def key(self) -> str:
        """The key of its session."""
        return f"slack/{self.channel}/{self.ts}"

    @classmethod
    def of(cls, key: str) -> Self:
        _, channel, ts = key.split("/")
        return cls(channel, ts)

    def say(
        self, step: str, text: str, *, to: str | None = None, blocks: list[Json] | None = None
    ) -> None:
        """It pings the user `to`, and nobody else."""
        if len(escaped(text)) > MAX_TEXT:
            self.attach(f"{step}/whole", "message.txt", text.encode())
            text = "That is too long for a message, so it is in message.txt."
        post = partial(
            slack().chat_postMessage,
            channel=self.channel,
            thread_ts=self.ts,
            text=f"<@{to}> {escaped(text)}" if to else escaped(text),
            blocks=blocks,
            link_names=False,  # so that a bare @here stays text
            # For a preview Slack fetches the URL, in which a misled model could put a secret.
            unfurl_links=False,
            unfurl_media=False,
        )
        once(f"{self.key}/{step}", post)

    def quote(self, step: str, name: str, text: str) -> None:
        """Show all of a text as it is. Slack parses nothing in rich text, or in a file."""
        if len(text.encode()) > MAX_BLOCK_TEXT:
            return self.attach(step, name, text.encode())
        code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
        return self.say(step, name, blocks=[{"type": "rich_text", "elements": [code]}])

    def attach(self, step: str, name: str, content: bytes) -> None:
        upload = partial(
            slack().files_upload_v2,
            channel=self.channel,
            thread_ts=self.ts,
            filename=plain_name(name),
            content=content,
        )
        once(f"{self.key}/{step}", upload)

    def whisper(self, user: str, text: str) -> None:
        slack().chat_postEphemeral(
            channel=self.channel, thread_ts=self.ts, user=user, text=escaped(text)
        )
