"""Replacing texts in stored JSON or in a file, without breaking its structure. No I/O."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from lambdas.turns.models import Event
from lambdas.turns.transcript import marks, steering
from lambdas.turns.transcript.entries import Entry, blocks

REDACTED = "[redacted]"
MIN_CHARACTERS = 6

# JSON in a string in JSON, as when a tool prints a response that an import then wraps.
_ESCAPE_DEPTH = 3
# These fields hold Baton's and the CLI's own structures. Any other field may hold JSON that a
# user, a model or a tool wrote, where no name and no value is spared.
_STRUCTURES = {
    *("message", "content", "prompt", "source", "attachment", "rendered", "tools", "schema"),
    *("usage", "cache_creation", "compactMetadata", "preservedSegment", "preservedMessages"),
    *("permissionDecision", marks.CALL, "pending", "error", "doomed", "warnings", "approvals"),
    *("unlisted_usage", "pauses", "feedback", "ratings", "transcripts", "entries", "files"),
}
_STRUCTURES_BY_ID = {"decisions", "job_results"}
# In a structure, code reads these fields. Redacting a word such as "assistant" must spare them.
_SPARED = re.compile(
    r"type|subtype|role|status|kind|code|decision|approvers|name|tool_name|model|stop_reason"
    r"|signature|media_type|timestamp|digest|joined|key|released_calls|subpath|agent|user"
    r"|forked_from|shared_with|members|version|rating|chain|change|sha256|startedAt"
    r"|baton(Turn|Version|Thinking)|id|.*(_ids?|Id|ID|[uU]uids?|_at|_until)"
)
_INSIDE = re.compile(r"(/(?:workspace|memory)/)(.*)", re.DOTALL)
_ELLIPSIS = re.compile(r"(…|\n*\.\.\.)")
_SHORTEST_CUT = 200
_LABELS = {"customTitle", "aiTitle", "tag", "title", "lastPrompt"}
_LINE_BREAK = r"[ \t\r]*(?:\n|(?:\\+r)?\\+n)"
# Before a line, a tool may put its number, a diff's sign, a file's name or an indent.
_LINE_PREFIX = 200
# A line this long is known by itself, as when a search shows only that one.
_SHORTEST_LINE = 20
_THOUGHTS = ("thinking", "redacted_thinking")


class Redactor:
    """
    Attributes:
        count: How many places it has changed so far.
        renamed: Gives what a result is to say of a file that it named by its content's digest.
    """

    def __init__(self, *texts: str) -> None:
        self._texts = {*texts, *(" ".join(it.split()) for it in texts)}  # a title has one line
        lines = {it for text in texts for it in _lines(text) if len(it) >= _SHORTEST_LINE}
        whole = "|".join(map(_expression, sorted(texts, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile("|".join([whole, *map(_expression, sorted(lines))]))
        # In a file, one line may be another text's too, as the first line of a key is.
        wide = (re.escape(it.encode("utf-16-le", "surrogatepass")[:-1]) for it in texts)
        self._whole = re.compile(b"|".join([whole.encode(errors="surrogatepass"), *wide]))
        self.count = 0
        self.renamed: Callable[[str], dict[str, Any]] = lambda _sha256: {}

    def is_in(self, content: bytes) -> bool:
        return self._whole.search(content) is not None

    def content(self, content: bytes) -> bytes:
        """Of a file. A binary one keeps its length, and so the places of all else in it."""
        mark = REDACTED.encode()
        replacement = (lambda found: b"*" * len(found[0])) if is_binary(content) else mark
        changed, count = self._whole.subn(replacement, content)
        self.count += count
        return changed

    def output(self, content: bytes) -> bytes:
        """Of a tool's output that was moved to a file."""
        text = self.string(content.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def task(self, content: bytes) -> bytes:
        """Of one of the CLI's tasks, which must stay JSON."""
        try:
            redacted = self.value(task := json.loads(content))
        except (ValueError, RecursionError):
            return self.content(content)
        return content if redacted == task else json.dumps(redacted).encode()

    def string(self, text: str, *, may_be_cut: bool = False) -> str:
        changed, count = self._pattern.subn(REDACTED, text)
        self.count += count
        if not any(it[:MIN_CHARACTERS] in changed for it in self._texts):
            return changed
        parts, is_whole = _ELLIPSIS.split(changed), not may_be_cut and len(text) < _SHORTEST_CUT
        # Before each ellipsis, and at the end of a long text, something may have been cut off.
        for place in range(0, len(parts) - is_whole, 2):
            if length := self._begun(parts[place], MIN_CHARACTERS):
                self.count += 1
                parts[place] = parts[place][:-length] + REDACTED
        return "".join(parts)

    def streamed(self, text: str) -> tuple[str, str]:
        """What may be shown of a text that goes on, and its end, which must wait for the rest."""
        text = self._pattern.sub(REDACTED, text)
        shown = len(text) - self._begun(text)
        return text[:shown], text[shown:]

    def _begun(self, text: str, shortest: int = 1) -> int:
        """The length of the longest end of `text` with which one of the texts begins."""
        lengths = (
            length
            for it in self._texts
            for length in range(shortest, min(len(it), len(text)) + 1)
            if it[length - 1] == text[-1] and text.endswith(it[:length])
        )
        return max(lengths, default=0)

    def value(self, value: Any) -> Any:
        """For one of Baton's or the CLI's own structures, or a list of them."""
        if isinstance(value, list):
            return list(map(self.value, value))
        if not isinstance(value, dict):
            return self.string(value) if isinstance(value, str) else value
        if value.get("type") == "base64":
            return value
        if "change" in value and isinstance(value.get("sha256"), str) and value["sha256"]:
            value = value | self.renamed(value["sha256"])
        return {name: self._field(name, it) for name, it in self._reworded(value).items()}

    def transcript(self, entries: list[Entry]) -> list[Entry]:
        """As many entries, under the same uuids."""
        before, redacted = self.count, map(self.value, entries)
        return [it if self.count == before else unsigned(it) for it in redacted]

    def events(self, events: list[Event]) -> list[Event]:
        """A turn's streamed text is searched as a whole, since it may be cut anywhere."""
        streamed: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events:
            if event.type == "text_delta":
                streamed[event.turn_id].append(event)
        texts = {
            event.id: text
            for deltas in streamed.values()
            for event, text in zip(
                deltas, self._pieces([it.data["text"] for it in deltas]), strict=True
            )
        }

        def redacted(event: Event) -> Event:
            text = {"text": texts[event.id]} if event.id in texts else {}
            return event.but(data=self.value(event.data | text))

        return list(map(redacted, events))

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, dict) and name in _STRUCTURES_BY_ID:
            return {key: self.value(it) for key, it in value.items()}
        if isinstance(value, str) and name in _LABELS:
            return self.string(value, may_be_cut=True)
        if isinstance(value, str) and name == "cwd":  # only a model can have named its later parts
            return _INSIDE.sub(lambda found: found[1] + self.string(found[2]), value, count=1)
        if name == "input_schema":
            return self._schema(value)
        if not isinstance(value, dict) and _SPARED.fullmatch(name):
            return value
        is_free_form = isinstance(value, dict | list) and name not in _STRUCTURES
        return self._free_form(value) if is_free_form else self.value(value)

    def _free_form(self, value: Any) -> Any:
        if isinstance(value, list):
            if len(value) > 1 and all(
                isinstance(it, str) for it in value
            ):  # such as a diff's lines
                value = [it.removesuffix("\n") for it in self._pieces([f"{it}\n" for it in value])]
            return list(map(self._free_form, value))
        if isinstance(value, dict):
            return {self.string(name): self._free_form(it) for name, it in value.items()}
        if isinstance(value, int | float) and str(value) in self._texts:  # such as a PIN
            return self.string(str(value))
        return self.value(value)

    def _schema(self, schema: Any) -> Any:
        """A tool whose schema is not valid would fail every turn, so its names and types stay."""
        if isinstance(schema, list):
            return list(map(self._schema, schema))
        if isinstance(schema, dict):
            spared = {it for it in ("type", "required") if not isinstance(schema.get(it), dict)}
            return {name: it if name in spared else self._schema(it) for name, it in schema.items()}
        return self.value(schema)

    def _pieces(self, pieces: list[str]) -> list[str]:
        """The piece in which the text begins gets the mark, and later ones lose their part."""
        if not (matches := list(self._pattern.finditer(joined := "".join(pieces)))):
            return pieces
        characters = list(joined)
        for found in matches:
            characters[found.start() : found.end()] = [REDACTED, *[""] * (len(found[0]) - 1)]
            self.count += 1
        bounds = pairwise(accumulate(map(len, pieces), initial=0))
        return ["".join(characters[start:end]) for start, end in bounds]

    def _reworded(self, entry: Entry) -> Entry:
        """A steering note states the length of each prompt in it."""
        if not steering.heard(entry):
            return entry

        def reworded(note: Any) -> Any:
            prompts = steering.heard({"attachment": {**entry["attachment"], "content": [note]}})
            redacted = {turn_id: self.string(text) for turn_id, text in prompts.items()}
            return steering.worded(redacted) if prompts else note

        notes = list(map(reworded, entry["attachment"]["content"]))
        return {**entry, "attachment": {**entry["attachment"], "content": notes}}


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line]


def _expression(text: str) -> str:
    """Matches `text` also where it is escaped as JSON, or where its lines are marked."""

    def any_form(line: str) -> str:
        forms = {line}
        for _ in range(_ESCAPE_DEPTH):
            forms |= {json.dumps(it, ensure_ascii=on)[1:-1] for it in forms for on in (False, True)}
        return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"

    if "\n" not in text:
        return any_form(text)
    first, *rest = _lines(text)
    breaks = (gap.count("\n") for gap in re.findall(r"\s+", text.strip()) if "\n" in gap)
    expression = any_form(first)
    for line, count in zip(rest, breaks, strict=True):
        prefix = f"{'.' if count == 1 else '(?s:.)'}{{0,{count * _LINE_PREFIX}}}?"
        expression += f"(?>(?:{_LINE_BREAK}{prefix}| +){any_form(line)})"  # atomic, so it is linear
    return expression


def unsigned(entry: Entry) -> Entry:
    """A thought's signature holds the thought, encrypted, and covers all that came before it.

    Without one, a thought is shown to people and no longer sent to the model.
    """
    if not any(block.get("type") in _THOUGHTS for block in blocks(entry)):
        return entry
    content = [
        {"type": "thinking", "thinking": it.get("thinking", ""), "signature": ""}
        if it.get("type") in _THOUGHTS
        else it
        for it in blocks(entry)
    ]
    return {**entry, "message": {**entry["message"], "content": content}}
