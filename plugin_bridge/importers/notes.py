"""Markdown notes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from memory_server.api import Memory
from memory_server.api.importing import Item, Job, key_of, private
from memory_server.api.text import clean_text
from plugin_bridge.markdown import Note, headings, parse_time, read_note

MARKDOWN = (".md", ".markdown")
_TIME_FIELDS = ("created_at", "createdAt", "created", "date", "timestamp", "modified")
_DAY = re.compile(r"\d{4}[-.]\d\d[-.]\d\d|\d\d?[-.]\d\d?[-.]\d{4}")
# What becomes a field of the memory, or only tells an editor how to show the note.
_NOT_TEXT = {"title", "name", "visibility", "private", "memory_type", "cssclasses", *_TIME_FIELDS}
_INDEX_LINE = re.compile(r"^[-*] \[[^\]\n]*+\]\([^):\n]+\.md\).*+\n?", re.MULTILINE)
_ANNOTATION = re.compile(r"<!-- (?:trigger|importance):[^<>\n]*+>")


def _written_at(job: Job, file: Path | str, note: Note) -> datetime | None:
    for name in filter(note.text, _TIME_FIELDS):
        if moment := parse_time(note.text(name)):
            return moment
        job.tell(f"{file}:1: `{name}` is not one certain date, such as 2026-03-01, and is not used")
    day = _DAY.match(note.name)
    return parse_time(day[0]) if day else None


def report_front_matter(job: Job, file: Path | str, note: Note) -> None:
    if note.problem:
        said = f"{note.problem.message}; imported with the fields that could be read"
        job.tell(f"{file}:{note.problem.line}: {said}")


def note_memory(job: Job, file: Path | str, note: Note, blank: Memory) -> Memory:
    """Make a memory of a whole note. `file` is a name alone if it is not on this machine."""
    report_front_matter(job, file, note)
    if isinstance(file, Path):
        saved_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
        blank = replace(blank.dated(saved_at), source_uri=file.as_uri())
    summary = note.text("summary") or note.text("description")
    about = {"tags": note.texts("tags"), "summary": summary}
    memory = replace(
        blank.dated(_written_at(job, file, note)),
        content=clean_text(note.body or summary),
        title=note.title,
        memory_type=note.memory_type,
        metadata={name: value for name, value in about.items() if value},
    )
    return private(memory) if note.is_private else memory


def note_item(file: Path, memory: Memory, *part: object) -> Item:
    place, day = (memory.tenant, memory.namespace), _DAY.match(file.name)
    twin = key_of(*place, memory.visibility, memory.content, day and day[0])
    return Item(key_of(*place, str(file), *part), memory, twin)


def read_sections(job: Job, file: Path, blank: Memory, *, index: bool = False) -> Iterator[Item]:
    """Make a memory of each heading with text under it, for a file that an agent adds to."""
    with job.reading(file):
        whole = note_memory(job, file, read_note(file), blank)
        for memory, name in sections(whole, file.stem, index=index):
            yield note_item(file, memory, name)


def sections(whole: Memory, name: str, *, index: bool) -> Iterator[tuple[Memory, tuple[str, int]]]:
    """Split a note into sections, each with what names it there. An `index` of other notes is left
    out."""
    text = _ANNOTATION.sub("", _INDEX_LINE.sub("", whole.content) if index else whole.content)
    seen: Counter[str] = Counter()
    for above, body in _under_headings(text):
        part = Note({}, body, name)
        title = ": ".join([*(Note({}, heading).title for heading in above), part.title])
        content = "\n".join([*above, body])
        seen[title] += 1
        memory = replace(whole, content=content, title=title, memory_type=part.memory_type)
        yield memory, (title, seen[title])


def _under_headings(text: str) -> Iterator[tuple[list[str], str]]:
    """Yield each section with the headings above it, which say whom or what it is about."""
    lines = text.split("\n")
    levels = {0: 0} | {line: level for line, level, _ in headings(text)}
    above: dict[int, str] = {}
    for start, end in pairwise([*levels, len(lines)]):
        level, body = levels[start], "\n".join(lines[start:end]).strip()
        above = {at: line for at, line in above.items() if 1 < at < level}
        if "\n" in body if level else body:
            yield list(above.values()), body
        above[level] = lines[start].strip()[: level + 201]


def _with_properties(note: Note) -> Note:
    """Put the front matter below the text, where a search finds it. The mirror's says nothing."""
    lines = [
        f"{name}: {text}"
        for name, value in note.fields.items()
        if name.lower() not in _NOT_TEXT and (text := _property(value))
    ]
    if not lines or "memdock_id" in note.fields:
        return note
    fields = {"memory_type": note.memory_type} | note.fields
    return replace(note, fields=fields, body="\n".join([note.body or note.title, "", *lines]))


def _property(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {_property(inner)}" for name, inner in value.items()]
    if isinstance(value, list):
        return ", ".join(filter(None, map(_property, value)))
    return "" if value is None else str(value)


def read_file(job: Job, file: Path, blank: Memory, *, properties: bool = True) -> Iterator[Item]:
    if file.stem == "MEMORY":
        yield from read_sections(job, file, blank, index=True)
        return
    with job.reading(file):
        note = read_note(file)
        memory = note_memory(job, file, _with_properties(note) if properties else note, blank)
        yield replace(note_item(file, memory), body=clean_text(note.body))
