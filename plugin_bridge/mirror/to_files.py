"""From the ledger to files."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath

from memory_server.api import Memory, SharedMemories, chunks
from memory_server.api.text import redact_json
from plugin_bridge.markdown import Unreadable
from plugin_bridge.mirror.entry import (
    ID,
    TOMBSTONES,
    Entry,
    file_name,
    is_outdated,
    to_entry,
    tombstone,
    tombstone_path,
)
from plugin_bridge.mirror.folder import Folder
from plugin_bridge.mirror.review import ask_about
from plugin_bridge.mirror.tracking import Tracked, Tracking, column

_BATCH = 500


@dataclass
class FileWriter:
    folder: Folder
    shared: SharedMemories
    tracking: Tracking
    written: int = 0

    def write(self, rows: Collection[int]) -> int:
        """Bring the files of these memories up to date, and any that are due. Returns how many."""
        due = self.tracking.find(column.written_at.is_(None))
        for part in chunks({*rows, *(each.memory_row for each in due if each.memory_row)}, _BATCH):
            self._write_all(list(self._files_of(part)))
        for files in chunks((each for each in due if not each.memory_row), _BATCH):
            self._write_all([(file, None) for file in files])
        return self.written

    def _files_of(self, rows: list[int]) -> Iterator[tuple[Tracked, Memory | None]]:
        memories = self.shared.among(rows)
        for file in self.tracking.among("memory_row", rows):
            if file.state == "final":
                file.memory_row = None  # shared again, it gets a new id
            yield file, memories.pop(file.memory_row or 0, None)
        unfiled = [memory for memory in memories.values() if memory.deleted_at is None]
        same_id = {each.id: each for each in self.tracking.among("id", [m.id for m in unfiled])}
        for memory in unfiled:
            file = same_id.get(memory.id, Tracked(id=memory.id))
            if file.state != "note" or not ID.fullmatch(file.id):
                file = Tracked(id=str(uuid.uuid4()))
            file.memory_row, file.state, file.digest = memory.row, "live", None
            yield file, memory

    def _write_all(self, pairs: list[tuple[Tracked, Memory | None]]) -> None:
        if not pairs:
            return
        for file, memory in pairs:
            if memory and memory.deleted_at is None:
                self._write_memory(file, memory)
            else:
                self._write_tombstone(file, memory)
        with self.tracking.database.write() as connection:
            self.tracking.save(connection, [file for file, _ in pairs])

    def _write_memory(self, file: Tracked, memory: Memory) -> None:
        file.written_at = None
        if file.state == "deleted":
            file.state, file.path, file.stamp, file.problem = "live", None, None, None
        if file.others:
            with self.shared.ledger.write() as transaction:
                file.others = ask_about(transaction, memory, file.others)
        self.folder.remove(tombstone_path(file.id))
        if self._in_use(file):
            return
        entry = replace(self._carried(file, memory), others=file.others).showing(memory)
        if not (file.path and (file.stamp or self.folder.is_free(file.path))):
            file.path, file.stamp = self._free_path(entry, PurePosixPath()), None
        elif is_outdated((old := PurePosixPath(file.path)).name, entry):
            new = self._free_path(entry, old.parent)
            try:
                file.stamp = file.stamp and self.folder.rename(file.path, file.stamp, new)
            except FileNotFoundError:
                return  # moved just now; the next pass finds it
            file.path = new
        if not self._put(file, file.path, entry):
            return
        file.agreed = asdict(entry)
        if not file.others:  # else it stays due, so that a decision is noticed
            file.written_at = memory.updated_at

    def _free_path(self, entry: Entry, parent: PurePosixPath) -> str:
        names = (file_name(entry), file_name(entry, 36), f"{uuid.uuid4()}.md")
        return next(filter(self.folder.is_free, (str(parent / name) for name in names)))

    def _write_tombstone(self, file: Tracked, memory: Memory | None) -> None:
        final = file.state == "final" or bool(file.memory_row and not memory)
        if file.state == "live":
            if not final and self._in_use(file):
                file.written_at = None
                return
            self.folder.remove(file.path)
        path = tombstone_path(file.id)
        if not self.folder.holds(path):
            self.folder.set_aside(TOMBSTONES)
        file.state, file.problem = "final" if final else "deleted", None
        file.path, file.stamp = path, self.folder.stamp(path)
        file.agreed, file.others = None, []
        self._put(file, path, tombstone(file.id, final=final))
        file.written_at = memory.updated_at if memory else 0

    def _in_use(self, file: Tracked) -> bool:
        """Tell whether someone has changed or moved the file in a way that is not taken in yet."""
        return bool(file.problem) or self.folder.stamp(file.path) != file.stamp

    def _carried(self, file: Tracked, memory: Memory) -> Entry:
        """The front matter that is not the memory's: when it was written, and people's own."""
        if file.agreed:
            return file.base
        fields = {}
        if file.path and file.stamp:  # an accepted note becomes the memory's file
            with suppress(Unreadable):
                fields = redact_json(self.folder.read(file.path).fields)
        fields.setdefault("created", memory.timestamp.isoformat(timespec="seconds"))
        return Entry(file.id, fields)

    def _put(self, file: Tracked, path: str, entry: Entry) -> bool:
        """Make the file say what the entry does, unless it is in use, and tell whether it does.
        One that already says the same stays as its author saved it."""
        with suppress(Unreadable):
            if file.stamp and to_entry(self.folder.read(path)) == entry:
                return True
        content = entry.render()
        if self._in_use(file):  # asked last, as reading and rendering leave time for a save
            return False
        file.stamp = self.folder.write(path, content)
        self.written += 1
        return True
