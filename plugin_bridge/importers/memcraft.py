"""MemCraft's data folder: what its bm25, A-Mem, mem0 and MemoryOS stores keep."""

import pickle
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel, Field

from memory_server.api import validate
from memory_server.api.importing import Item, Job, key_of, message_items
from memory_server.api.web import parse_object
from plugin_bridge.importers.conversations import Conversation, Said, conversation_items
from plugin_bridge.importers.facts import fact_item
from plugin_bridge.importers.files import open_sqlite
from plugin_bridge.importers.json_records import objects
from plugin_bridge.markdown import Unreadable

_SPEAKER = re.compile(r"Speaker (\w+) says: ?(.*)", re.DOTALL)
_CHROMA = """
    SELECT embedding_id, key, string_value FROM embeddings
    JOIN embedding_metadata USING (id) ORDER BY embeddings.id"""


def _fact(job: Job, name: object, values: dict[str, Any], **fields: Any) -> Item:
    return fact_item(job, ("memcraft", name), values, **fields)


def _local(written: Any) -> Any:
    """Read a time with no offset as the machine's, which is how A-Mem and MemoryOS write it."""
    with suppress(ValueError, TypeError, OverflowError):
        compact = re.fullmatch(r"(\d{8})(\d{4})", written)
        moment = datetime.fromisoformat(f"{compact[1]}T{compact[2]}" if compact else written)
        return moment if moment.tzinfo else moment.astimezone()
    return written


class Bm25Row(Conversation):
    summary: str = ""
    compressed_memory: str = ""
    compression_source: str = ""
    tags: list[str] = Field(default_factory=list)


def _bm25(job: Job, file: Path) -> Iterator[Item]:
    for line, values in objects(job, file):
        with job.reading(file, line):
            row = validate(Bm25Row, values)
            if not (row.messages or row.summary or row.compressed_memory):
                raise Unreadable("has neither `messages` nor `summary`", line)
            yield from conversation_items(job, row)
            # Without an LLM, the summary only repeats the last exchange.
            if row.compression_source != "fallback" or not row.messages:
                text = "\n\n".join(dict.fromkeys([row.summary, row.compressed_memory]))
                name = values.get("id") or text
                yield _fact(job, name, values | {"content": text}, metadata={"tags": row.tags})


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        """Give an empty class for whatever the pickle names, so that nothing is imported."""
        return type("Inert", (), {"__init__": lambda *_: None})


def _amem(job: Job, file: Path) -> Iterator[Item]:
    with file.open("rb") as stream:
        try:
            notes = list(_InertUnpickler(stream).load().values())
        except Exception:  # a torn pickle can raise nearly anything
            raise Unreadable("is damaged, or not A-Mem's notes") from None
    for number, note in enumerate(notes, 1):
        with job.reading(file, number):
            values = note if isinstance(note, dict) else getattr(note, "__dict__", {})
            text, name, written = (values.get(key) for key in ("content", "id", "timestamp"))
            if not isinstance(text, str):
                raise Unreadable("this note has no text", number)
            name = name if isinstance(name, str) else text
            fields = {"content": text, "timestamp": _local(written)}
            if spoken := _SPEAKER.fullmatch(text):
                said = validate(Said, fields | {"role": spoken[1], "content": spoken[2]})
                blank = replace(job.blank(), session_id=f"amem-{written}")
                yield from message_items([said], [key_of("amem", name)], blank)
            else:
                yield _fact(job, name, fields)


def _chroma(job: Job, file: Path) -> Iterator[Item]:
    """mem0's facts, and MemoryOS's knowledge. Its pages and summaries come from its JSON."""
    with open_sqlite(file) as database:
        for number, (name, rows) in enumerate(groupby(database.execute(_CHROMA), lambda r: r[0])):
            values = {key: value for _, key, value in rows}
            with job.reading(file, number + 1):
                if "data" in values:
                    session = values.get("session_id") or values.get("run_id")
                    yield _fact(job, name, values | {"content": values["data"], "session": session})
                elif str(values.get("type")).endswith("_knowledge"):
                    when = {"timestamp": _local(values.get("timestamp"))}
                    yield _fact(job, name, values | when, metadata={"kind": values["type"]})


class Pages(BaseModel):
    pages_backup: list[dict[str, Any]] = Field(default_factory=list)


class MemoryOS(BaseModel):
    short_term_memory: list[dict[str, Any]] = Field(default_factory=list)
    mid_term_sessions: dict[str, Pages] = Field(default_factory=dict)
    user_profiles: dict[str, Any] = Field(default_factory=dict)


def _memoryos(job: Job, file: Path) -> Iterator[Item]:
    saved = validate(MemoryOS, parse_object(file.read_bytes()))
    pages = [page for each in saved.mid_term_sessions.values() for page in each.pages_backup]
    pages = sorted(pages + saved.short_term_memory, key=lambda page: str(page.get("timestamp")))
    for number, page in enumerate(pages, 1):
        with job.reading(file, number):
            when = _local(page.get("timestamp"))
            messages = [
                {"role": role, "content": page.get(key), "timestamp": when}
                for role, key in (("user", "user_input"), ("assistant", "agent_response"))
            ]
            talk = {"messages": messages, "session_id": file.stem.replace("metadata", "memoryos")}
            yield from conversation_items(job, validate(Conversation, talk))
    for user, profile in saved.user_profiles.items():
        if profile:
            text = profile if isinstance(profile, str) else orjson.dumps(profile).decode()
            yield _fact(job, (file.name, user), {"content": text}, title=f"Profile of {user}")


_STORES = {
    "memory_items.jsonl": _bm25,
    "memory_cache.pkl": _amem,
    "mem0/chroma/chroma.sqlite3": _chroma,
    "memoryos/chroma_storage/metadata_*.json": _memoryos,
    "memoryos/chroma_storage/chroma.sqlite3": _chroma,
}


def store_files(path: Path, pattern: str = "") -> list[Path]:
    patterns = [pattern] if pattern else _STORES
    if path.is_file():
        return [path] if any(map(path.match, patterns)) else []
    roots = (path, path / "data")
    return sorted(file for root in roots for each in patterns for file in root.glob(each))


def read(job: Job) -> Iterator[Item]:
    for pattern, reader in _STORES.items():
        for file in store_files(job.path, pattern):
            with job.reading(file):
                yield from reader(job, file)
