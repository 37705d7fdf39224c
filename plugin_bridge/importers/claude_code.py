"""Claude Code's transcripts and auto-memory, each in its project."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from memory_server.api import InvalidArguments
from memory_server.api.importing import Item, Job
from memory_server.api.web import parse_object
from plugin_bridge.importers import notes
from plugin_bridge.importers.files import File, walk
from plugin_bridge.importers.json_records import objects
from plugin_bridge.importers.transcripts import Step, in_project, turn_items

_ASIDES = ("isMeta", "isCompactSummary", "isApiErrorMessage")


def project_folders(path: Path) -> list[Path]:
    """Find Claude Code's project folders, each named after a path with dashes for punctuation."""
    given = [path, *path.glob("*"), *path.glob("projects/*")]
    return sorted(
        folder
        for folder in ([path.parent] if path.name == "memory" else given)
        if folder.match("projects/*")
        and folder.is_dir()
        and (folder.parents[1].name == ".claude" or re.match(r"-|[A-Za-z]--", folder.name))
    )


def memory_folders(path: Path) -> list[Path]:
    return [*(folder / "memory" for folder in project_folders(path)), *_shared_memory(path)]


def _shared_memory(path: Path) -> list[Path]:
    return _moved_memory(path.parent if path.name == "projects" else path)


def _moved_memory(folder: Path) -> list[Path]:
    """Find where the settings in a `.claude` folder keep the notes instead."""
    for name in ("settings.local.json", "settings.json"):
        with suppress(OSError, InvalidArguments):
            if moved := parse_object((folder / name).read_bytes()).get("autoMemoryDirectory"):
                return [folder.parent / Path(str(moved)).expanduser()]
    return []


def is_home(path: Path) -> bool:
    return bool(project_folders(path) or _shared_memory(path))


def read(job: Job) -> Iterator[Item]:
    if job.path.is_file():
        yield from read_file(job, job.path)
        return
    shared = _shared_memory(job.path) if is_home(job.path) else [job.path]
    places = dict.fromkeys(shared, job.blank())
    for project in project_folders(job.path):
        files = sorted(project.glob("*.jsonl"))
        folder = _undashed(project.name, Path(project.anchor)) or _started_in(job, files)
        moved = _moved_memory(Path(folder, ".claude")) if folder else []
        for each in (project / "memory", *moved):
            places.setdefault(each, in_project(job, folder or project.name))
        for file in () if job.path.name == "memory" else files:
            yield from read_file(job, file)
    for each, blank in places.items():
        for file in walk(job, each, notes.MARKDOWN):
            yield from notes.read_file(job, file, blank, properties=False)


def _undashed(name: str, inside: Path) -> str | None:
    """Find the folder that a project is named after. Its transcripts go after 30 days."""
    with suppress(OSError):
        for folder in sorted(inside.iterdir()):
            dashed = re.sub(r"[^A-Za-z0-9]", "-", str(folder))
            if dashed == name:
                return str(folder)
            if name.startswith(f"{dashed}-") and (found := _undashed(name, folder)):
                return found
    return None


def _started_in(job: Job, files: list[Path]) -> str | None:
    records = (record for file in files for _, record in objects(job.quiet(), file))
    return next((record["cwd"] for record in records if isinstance(record.get("cwd"), str)), None)


def read_file(job: Job, file: File) -> Iterator[Item]:
    records = (each for each in objects(job, file) if "cwd" in each[1])
    if first := next(records, None):  # a later `cwd` follows the agent's `cd`
        blank = in_project(job, first[1]["cwd"])
        yield from turn_items(job, file, blank, _steps(chain([first], records)))


def _steps(records: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Step]:
    for line, record in records:
        match record:
            case {"isSidechain": True} | {"message": {"model": "<synthetic>"}}:
                continue
            case {"type": "user" | "assistant" as role, "message": {"content": content}}:
                about = record
            case {"attachment": {"type": "queued_command", "prompt": content} as about}:
                role = "user"  # typed while the agent worked
            case _:
                continue
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        blocks = [block for block in blocks if isinstance(block, dict)]
        step = Step(line, str(record.get("sessionId")), role, None, record.get("timestamp"))
        said = [block.get("text") for block in blocks if block.get("type") == "text"]
        if any(block.get("type") == "tool_use" for block in blocks):
            yield step._replace(role="tool")
        elif said and _is_aside(about):
            yield step
        elif said:
            yield step._replace(content=said, id=record.get("uuid"))


def _is_aside(record: dict[str, Any]) -> bool:
    match record:
        case {"origin": {"kind": kind}} if kind != "human":
            return True
    return record.get("promptSource") == "system" or any(map(record.get, _ASIDES))
