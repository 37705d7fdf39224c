"""Reading a Markdown note with YAML front matter, as people really save it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import orjson
import yaml
from markdown_it import MarkdownIt
from pydantic import TypeAdapter

from memory_server.api import InvalidArguments, Moment, WritableType
from memory_server.api.text import guess_type, redact, shortened

MAX_NOTE_BYTES = 1_000_000
MAX_YAML_CHARS = 65_536
MAX_YAML_DEPTH = 16
TITLE_CHARS = 200
_MOMENT: TypeAdapter[datetime] = TypeAdapter(Moment)

# A rule opens front matter if a field follows at once, or further down the same paragraph.
_OPENING = re.compile(
    r"\s*+---[ \t]*+\n(?=(?:[ \t]*+(?:#.*+)?\n)*+"
    r"(?:---|[ \t]*+[^\s:][^\n:]*+:|(?:(?!---).++\n)+?[ \t]*+[\w-]++:\s))"
)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*+$", re.MULTILINE)
_SIMPLE_FIELD = re.compile(r"^[ \t]*+([\w-]++):[^\S\n]*+(\S.*+)", re.MULTILINE)
# Blocks alone, by lines that end in "\n". Underlined text is no heading here.
_BLOCKS = MarkdownIt("zero").enable(["heading", "fence", "code", "list", "hr"])
_BLOCKS.disable(["normalize", "inline"])
_PRIVATE = {"visibility": "private|restricted|scope_agent", "private": "true|yes|on|1"}
_TYPES = {name: name for name in get_args(WritableType)} | {
    # Co-Engram's kinds and Claude Code's types.
    **dict.fromkeys(("observation", "pattern", "procedure", "hypothesis"), "fact"),
    **dict.fromkeys(("user", "project", "reference"), "fact"),
    "feedback": "preference",
}


class Unreadable(InvalidArguments):
    """A file, or one line of it, that cannot be used. The message quotes none of its text."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class _Refused(Unreadable):
    """YAML past a limit, of which nothing is salvaged."""


def headings(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the line (from 0), level and text of each heading outside code and lists."""
    for token, inside in pairwise(_BLOCKS.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield token.map[0], len(token.markup), inside.content


@dataclass(frozen=True)
class Note:
    fields: dict[str, Any]  # JSON values only; a time stays text
    body: str
    name: str = ""  # of its file, without the suffix
    problem: Unreadable | None = None  # broken front matter; `fields` has its simple lines

    @property
    def title(self) -> str:
        """Take the title from the front matter, else an opening heading, else the file's name."""
        given = self.text("title") or self.text("name") or self._heading
        return shortened(redact(given or self.name or self.body), TITLE_CHARS)

    @property
    def memory_type(self) -> str:
        """One that a tool could write, from the front matter or else from the wording."""
        named = (self.text(key).lower() for key in ("memory_type", "type", "kind"))
        known = next((_TYPES[name] for name in named if name in _TYPES), None)
        text = self.body.partition("\n")[2] if self._heading else self.body
        return known or guess_type(text.strip())

    @property
    def _heading(self) -> str:
        return next((text for _, _, text in headings(self.body.partition("\n")[0])), "")

    @property
    def is_private(self) -> bool:
        """However it is capitalised or listed, and with a comment that broken YAML left in."""
        lowered = Note({key.lower(): value for key, value in self.fields.items()}, "")
        return any(
            re.match(rf"(?i)(?:{words})\b", value)
            for key, words in _PRIVATE.items()
            for value in lowered.texts(key)
        )

    def text(self, key: str) -> str:
        """A field with a single value, also from under `metadata`, or ""."""
        nested = self.fields.get("metadata")
        value = self.fields.get(key, nested.get(key) if isinstance(nested, dict) else None)
        return "" if isinstance(value, dict | list | None) else str(value).strip()

    def texts(self, key: str) -> list[str]:
        """A field that is a list, or words with commas between."""
        value = self.fields.get(key)
        items = value if isinstance(value, list) else self.text(key).strip("[]").split(",")
        words = (str(item).strip() for item in items if not isinstance(item, dict | list | None))
        return list(filter(None, words))


def parse_time(text: str) -> datetime | None:
    """Read a date that can mean only one day: 14.03.2025 or 3/14/2025, but not 3/4/2025."""
    with suppress(ValueError):
        if not (text.isdigit() and len(text) < 9):  # a year is no epoch time
            return _MOMENT.validate_python(text)
    if len(text) > 60 or not re.search(r"\b\d{4}\b", text):
        return None
    import dateparser

    dotted = re.match(r"\d\d?\. ?\d", text)
    orders = ["YMD"] if re.match(r"\d{4}", text) else ["DMY"] if dotted else ["DMY", "MDY"]
    strict: Any = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    with suppress(ValueError, OverflowError):
        [moment] = {
            dateparser.parse(text, languages=["en"], settings=strict | {"DATE_ORDER": order})
            for order in orders
        } - {None}
        return _MOMENT.validate_python(moment)
    return None


def read_note(path: Path) -> Note:
    return parse_note(read_text(path), path.stem)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_NOTE_BYTES:
            raise Unreadable(f"is larger than {MAX_NOTE_BYTES:,} bytes; split it")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("is not UTF-8 text; save it as UTF-8", line) from None
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None


def parse_note(text: str, name: str = "") -> Note:
    if "\0" in text:
        raise Unreadable("is not UTF-8 text; save it as UTF-8")
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
    opening = _OPENING.match(text)
    if not opening:
        return Note({}, text.strip(), name)
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        problem = Unreadable("the front matter has no closing ---", first_line - 1)
        head = text[opening.end() :].partition("\n\n")[0][:MAX_YAML_CHARS]
        return Note(_simple_fields(head), text.strip(), name, problem)
    head, body = text[opening.end() : closing.start()], text[closing.end() :].strip()
    try:
        return Note(parse_fields(head, first_line), body, name)
    except _Refused:
        raise
    except Unreadable as problem:
        # What stands between two rules may be prose, which must not be lost.
        lines = (line for line in head.splitlines() if line.strip())
        all_fields = all(re.match(r"[\s#-]|[\w-]++:", line) for line in lines)
        return Note(_simple_fields(head), body if all_fields else text.strip(), name, problem)


def parse_fields(text: str, first_line: int = 1) -> dict[str, Any]:
    """A YAML mapping. It is built from the parser's events, so no tag is followed."""
    if len(text) > MAX_YAML_CHARS:
        raise _Refused(f"the YAML is longer than {MAX_YAML_CHARS:,} characters", first_line)
    events = yaml.parse(text, yaml.CSafeLoader)
    build = _Builder(events, first_line, room=MAX_YAML_CHARS - len(text))
    try:
        roots = [build.value(event) for event in events if isinstance(event, yaml.NodeEvent)]
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise Unreadable(f"broken YAML: {cause}", first_line + (mark.line if mark else 0)) from None
    if roots and not isinstance(roots[0], dict):
        raise Unreadable("the YAML is not a list of `name: value` lines", first_line)
    return roots[0] if roots else {}


@dataclass
class _Builder:
    events: Iterator[Any]
    first_line: int
    room: int  # the characters that aliases may add
    anchors: dict[str, Any] = field(default_factory=dict)

    def value(self, event: Any, depth: int = 0) -> Any:
        line = self.first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            return self._repeated(event.anchor, line)
        if isinstance(event, yaml.ScalarEvent):
            return self._named(event, event.value if event.style else _plain(event.value))
        if depth == MAX_YAML_DEPTH:
            raise _Refused(f"the YAML is nested more than {MAX_YAML_DEPTH} deep", line)
        items = []
        while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
            items.append(self.value(inner, depth + 1))
        if isinstance(event, yaml.MappingStartEvent):
            return dict(zip(map(str, items[::2]), items[1::2], strict=True))
        flat = not any(isinstance(item, dict | list) for item in items)
        return self._named(event, items) if flat else items

    def _named(self, event: Any, value: Any) -> Any:
        self.anchors[event.anchor] = value
        return value

    def _repeated(self, anchor: Any, line: int) -> Any:
        """Co-Engram writes an alias for a list of tags that stands twice."""
        if anchor not in self.anchors:
            why = "YAML aliases are read only for a value or a plain list"
            raise _Refused(f"{why}; quote a value that starts with *", line)
        self.room -= len(repr(self.anchors[anchor]))
        if self.room < 0:
            raise _Refused(f"aliases make the YAML longer than {MAX_YAML_CHARS:,} characters", line)
        return copy(self.anchors[anchor])


def _plain(word: str) -> Any:
    """Read a number or truth value where nothing is lost: `no`, `007` and `1.10` stay text."""
    with suppress(ValueError):
        value = orjson.loads(word or "null")
        if not isinstance(value, dict | list | str) and orjson.dumps(value).decode() == word:
            return value
    return None if word in ("", "~") else word


def _simple_fields(head: str) -> dict[str, Any]:
    found = reversed(_SIMPLE_FIELD.findall(head))
    return {key: _plain(value.strip().strip("\"'")) for key, value in found}
