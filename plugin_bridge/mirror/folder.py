"""The mirror's files, by paths relative to its folder. No link is followed."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from memory_server.api import replacing
from plugin_bridge.markdown import Note, read_note
from plugin_bridge.mirror.entry import TOMBSTONES

_UNDECODABLE = re.compile("[\ud800-\udfff]")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
_OVERTAKEN = "overtaken"  # a stamp that no file has, so that the next pass reads the file


def is_hidden(path: str) -> bool:
    return "/." in "/" + path.removeprefix(f"{TOMBSTONES}/")


def is_watched(path: str) -> bool:
    markdown = path.lower().endswith(".md") and path.lower() != "readme.md"
    return markdown and not is_hidden(path) and not _UNDECODABLE.search(path)


def stamp_of(status: os.stat_result) -> str:
    """Make a stamp that differs whenever the file may have changed."""
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"


@dataclass(frozen=True)
class Folder:
    root: Path

    def scan(self, under: str = "") -> Iterator[tuple[str, str]]:
        """Yield every watched file with its stamp."""
        with suppress(FileNotFoundError, PermissionError), os.scandir(self.root / under) as items:
            for item in items:
                path = under + item.name
                if item.is_dir(follow_symlinks=False) and not is_hidden(f"{path}/"):
                    yield from self.scan(f"{path}/")
                elif item.is_file(follow_symlinks=False) and is_watched(path):
                    with suppress(FileNotFoundError):
                        yield path, stamp_of(item.stat(follow_symlinks=False))

    def stamp(self, path: str | None) -> str | None:
        """Return the stamp of the plain file at a path, or None."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if path and self.holds(path):
                status = (self.root / path).lstat()
                return stamp_of(status) if stat.S_ISREG(status.st_mode) else None
        return None

    def holds(self, path: str) -> bool:
        """Whether the way to it leads through nothing but real folders, or ones not made yet."""
        relative = PurePosixPath(path)
        parents = (self.root / parent for parent in relative.parents[:-1])
        inside = not relative.is_absolute() and ".." not in relative.parts
        return inside and not any(each.is_symlink() or each.is_file() for each in parents)

    def is_free(self, path: str) -> bool:
        return self.holds(path) and not os.path.lexists(self.root / path)

    def read(self, path: str) -> Note:
        return read_note(self.root / path)

    def ends_with_newline(self, path: str) -> bool:
        return (self.root / path).read_bytes().endswith((b"\n", b"\r"))

    def write(self, path: str, content: bytes) -> str:
        """Write a file, and return the stamp of that content."""
        if not self.holds(path):
            raise NotADirectoryError(0, "A link or a file stands where the mirror needs a folder")
        target, draft = self.root / path, self.root / ".memdock-draft"
        target.parent.mkdir(parents=True, exist_ok=True)
        if draft.is_dir():
            self.set_aside(draft.name)
        with replacing(target, draft):
            draft.write_bytes(content)
        return self._stamp_while_it_has(path, content)

    def rename(self, path: str, stamp: str, new: str) -> str:
        """Rename a file that was last read with this stamp, and return the stamp of what was read.
        A rename alters the stamp, which would otherwise hide a save made at the same moment."""
        content = (self.root / path).read_bytes()
        unchanged = self.stamp(path) == stamp
        (self.root / path).rename(self.root / new)
        return self._stamp_while_it_has(new, content) if unchanged else _OVERTAKEN

    def _stamp_while_it_has(self, path: str, content: bytes) -> str:
        """Return a file's stamp, unless someone has already changed its content."""
        stamp = self.stamp(path)
        with suppress(FileNotFoundError):
            if stamp and (self.root / path).read_bytes() == content:
                return stamp
        return _OVERTAKEN

    def remove(self, path: str | None) -> None:
        if path and self.stamp(path):
            (self.root / path).unlink(missing_ok=True)

    def set_aside(self, path: str) -> str:
        """Rename what is in the way, and return its new path."""
        old = PurePosixPath(path)
        names = (str(old.with_stem(f"{old.stem}.local{number}")) for number in count(1))
        new = next(name for name in names if not os.path.lexists(self.root / name))
        (self.root / path).rename(self.root / new)
        return new

    def in_manual_merge(self) -> bool:
        return any((self.root / ".git" / name).exists() for name in _UNFINISHED)
