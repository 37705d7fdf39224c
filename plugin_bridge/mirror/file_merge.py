"""Three-way merges. As a program it is the merge driver, for a `git pull` run by hand."""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plugin_bridge.markdown import MAX_NOTE_BYTES, Unreadable, parse_note
from plugin_bridge.mirror.entry import Entry, to_entry
from plugin_bridge.mirror.git import Git, GitError


def merge(base: Entry, ours: Entry, theirs: Entry) -> Entry:
    """Merge field by field. Where both changed one thing theirs stands, and our text is kept."""
    fields = {}
    for name in theirs.fields | ours.fields:
        was, mine, yours = (side.fields.get(name) for side in (base, ours, theirs))
        if isinstance(mine, list) or isinstance(yours, list):
            value = _merge_lists(*map(_as_list, (was, mine, yours))) or None
        else:
            value = mine if yours == was else yours
        if value is not None:
            fields[name] = value
    others = _merge_lists(base.others, ours.others, theirs.others)
    merged = merge_lines(*(f"{side.text}\n".encode() for side in (base, ours, theirs)))
    text = (merged or b"").decode().strip()
    if not text:
        text, others = theirs.text, [*others, ours.text]
    rivals = [other for other in dict.fromkeys(others) if other and other != text]
    return Entry(theirs.id, fields, text, rivals)


def merge_lines(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge two versions line by line. None where the changes overlap."""
    if theirs in (base, ours) or ours == base:
        return ours if theirs == base else theirs
    with TemporaryDirectory() as scratch:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in versions.items():
            Path(scratch, name).write_bytes(content)
        try:
            return Git(Path(scratch)).run("merge-file", "--stdout", *versions)
        except GitError:
            return None


def merge_files(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge two versions of a file. None where they cannot become one."""
    was, mine, yours = map(entry_in, (base, ours, theirs))
    if not (mine and yours):
        return merge_lines(base, ours, theirs)
    if mine.id != yours.id:
        return None
    if mine.deleted and yours.deleted:
        return ours if mine.final else theirs
    return merge(was if was and was.id == mine.id else Entry(mine.id, {}), mine, yours).render()


def entry_in(content: bytes) -> Entry | None:
    try:
        small = len(content) <= MAX_NOTE_BYTES
        return to_entry(parse_note(content.decode("utf-8-sig"))) if small else None
    except (Unreadable, UnicodeDecodeError):
        return None


def _merge_lists(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    was, mine, yours = ({repr(item): item for item in side} for side in (base, ours, theirs))
    removed = was.keys() - (mine.keys() & yours.keys())
    return [item for key, item in (yours | mine).items() if key not in removed]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def drive(base: Path, ours: Path, theirs: Path) -> int:
    merged = merge_files(base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    if merged is not None:
        ours.write_bytes(merged)
        return 0
    with suppress(GitError):  # leave the usual conflict markers
        Git(Path.cwd()).run("merge-file", "--", str(ours), str(base), str(theirs))
    return 1


if __name__ == "__main__":
    sys.exit(drive(*map(Path, sys.argv[1:])))
