"""Telling what a path holds, and reading Memdock's own export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from memory_server.archive.format import VERSION
from memory_server.errors import SetupError
from memory_server.http.wire import parse_object
from plugin_bridge.importers import co_engram, memcraft, notes, openclaw
from plugin_bridge.importers.files import lines, objects, walk
from plugin_bridge.importers.items import Entry, Job, Record

_SAMPLED = 20


def read_export(job: Job) -> Iterator[Record]:
    count, line, ended = 0, 1, False
    for line, data in lines(job, job.path):
        count += 1
        with job.reading(job.path, line):
            values = parse_object(data)
            if "memdock_export" in values:
                if values["memdock_export"] != VERSION:
                    raise SetupError(
                        f"{job.path}:{line}: this Memdock reads version {VERSION} only"
                    )
                count, ended = 0, False
            elif values.get("record") == "end":
                ended = True
                if values.get("count") != count - 1:
                    job.problem(job.path, line, f"the count is not the {count - 1} records found")
            else:
                yield Record(line, values, len(data))
    if not ended:
        job.problem(job.path, line, "the export is cut short: its closing line is missing")


READERS: dict[str, Callable[[Job], Iterable[Entry]]] = {
    "openclaw": openclaw.read,
    "memcraft": memcraft.read,
    "co-engram": co_engram.read,
    "claude-code": notes.read_claude,
    "markdown": notes.read,
    "conversations": notes.read,
    "memdock": read_export,
}


def detect(job: Job) -> str:
    path, quiet = job.path, replace(job, tell=lambda _: None)
    if memcraft.store_files(path):
        return "memcraft"
    if path.is_file() and path.suffix.lower() not in notes.MARKDOWN:
        _, first = next(objects(quiet, path), (0, {}))
        return "memdock" if first.keys() & {"memdock_export", "record"} else "conversations"
    if openclaw.is_state_folder(path):
        return "openclaw"
    if notes.claude_folders(path):
        return "claude-code"
    sample = [path] if path.is_file() else list(islice(walk(quiet, path, notes.MARKDOWN), _SAMPLED))
    signs = (".co-engram", "synapses/*/*.yaml")
    if any(any(path.glob(sign)) for sign in signs) or any(map(co_engram.is_engram, sample)):
        return "co-engram"
    if sample or any(walk(quiet, path, (".jsonl",))):
        return "markdown" if sample else "conversations"
    raise SetupError(f"{path} holds no Markdown, JSONL or known program's data")
