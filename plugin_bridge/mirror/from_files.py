"""From files to the ledger."""

import uuid
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import PurePosixPath

from memory_server.api import (
    Memory,
    SharedMemories,
    Transaction,
    chunks,
    file_proposal,
    withdraw_proposal,
    write_memories,
)
from memory_server.api.text import content_hash
from plugin_bridge.markdown import Note, Unreadable, parse_time
from plugin_bridge.mirror.entry import (
    ID_FIELD,
    TOMBSTONES,
    Entry,
    to_entry,
    tombstone_path,
    words_in_name,
)
from plugin_bridge.mirror.file_merge import merge
from plugin_bridge.mirror.folder import Folder
from plugin_bridge.mirror.review import note_proposal, withdraw_conflict
from plugin_bridge.mirror.selection import FROM_FILE, FROM_NOTE
from plugin_bridge.mirror.tracking import Tracked, Tracking

ACTOR = "mirror"
_BATCH = 200

Reading = tuple[Note, Entry | None] | Unreadable | None  # None for a file that is gone


def take_in(
    folder: Folder,
    shared: SharedMemories,
    tracking: Tracking,
    changed: Mapping[str, str | None],
    authors: Mapping[str, str],
) -> int:
    """Apply files, given with their stamps. Returns how many memories changed."""
    edited: set[str] = set()
    order = sorted(
        changed, key=lambda p: (bool(changed[p]), _is_tombstone(p), authors.get(p, ""), p)
    )
    for author, theirs in groupby(order, authors.get):
        for paths in chunks(theirs, _BATCH):
            readings = {path: _read(folder, path) if changed[path] else None for path in paths}
            with shared.ledger.write(actor=f"{ACTOR}:{author}" if author else ACTOR) as transaction:
                batch = _Batch(folder, shared, tracking, transaction, readings, edited, author)
                for path, reading in readings.items():
                    batch.take(path, changed[path], reading)
                batch.save()
                shared.withhold_repeats(transaction, batch.deleted)
    return len(edited)


def _is_tombstone(path: str) -> bool:
    return path.startswith(f"{TOMBSTONES}/")


def _is_former_name(path: str, file: Tracked) -> bool:
    """Tell whether this may be a name from before a rename, under which an open editor saves."""
    saved, known = PurePosixPath(path), PurePosixPath(file.path or "")
    both_ours = words_in_name(saved.name, file.id) and words_in_name(known.name, file.id)
    return bool(both_ours) and saved.parent == known.parent


def _digest(note: Note) -> str:
    return content_hash(repr((note.fields, note.body)))


def _read(folder: Folder, path: str) -> Reading:
    try:
        note = folder.read(path)
        return note, to_entry(note)
    except Unreadable as problem:
        return problem


class _Batch:
    def __init__(
        self,
        folder: Folder,
        shared: SharedMemories,
        tracking: Tracking,
        transaction: Transaction,
        readings: Mapping[str, Reading],
        edited: set[str],
        author: str | None,
    ) -> None:
        self.folder, self.tracking, self.transaction = folder, tracking, transaction
        self.edited, self.author = edited, author
        self.place = shared.place
        ids = [each[1].id for each in readings.values() if isinstance(each, tuple) and each[1]]
        known = [*tracking.among("path", readings), *tracking.among("id", ids)]
        self.files = {each.id: each for each in known}
        self.dropped: list[str] = []
        self.deleted: list[Memory] = []
        self.new: dict[str, Memory] = {}
        self.rows = shared.rows_of(ids)
        self.claimed = {
            each.memory_row for each in tracking.among("memory_row", self.rows.values())
        }
        rows = [*self.rows.values(), *(each.memory_row for each in known if each.memory_row)]
        self.memories = shared.among(rows)

    def take(self, path: str, stamp: str | None, reading: Reading) -> None:
        here = next((each for each in self.files.values() if each.path == path), None)
        if here and here.state == "note":
            if isinstance(reading, tuple) and _digest(reading[0]) == here.digest:
                here.stamp = stamp
                return
            self._drop_note(here)
            here = None
        if here:
            here.stamp, here.problem, here.written_at = stamp, None, None
        if reading is None:
            return
        try:
            if isinstance(reading, Unreadable):
                raise reading
            file = self._apply(path, here, *reading)
        except Unreadable as problem:
            file = here or self._track(Tracked(id=str(uuid.uuid4())))
            where = f"line {problem.line}: " if problem.line > 1 else ""
            file.problem = where + problem.message
        else:
            if not file:
                return
            file.problem = None
        if here and here is not file:
            here.path = here.stamp = None
        file.path, file.stamp = path, stamp
        file.written_at = 0 if file.state == "note" else None

    def save(self) -> None:
        write_memories(self.transaction, list(self.new.values()))
        for file_id, memory in self.new.items():
            self.files[file_id].memory_row = memory.row
        self.tracking.save(self.transaction.connection, list(self.files.values()), self.dropped)

    def _apply(
        self, path: str, here: Tracked | None, note: Note, entry: Entry | None
    ) -> Tracked | None:
        """Apply a file to the ledger, and return what is tracked at its path from now on."""
        if _is_tombstone(path):
            if not (entry and entry.deleted and path == tombstone_path(entry.id)):
                raise Unreadable("is not a whole tombstone; delete it")
            return self._bury(self._file_of(entry), entry)
        if entry is None:
            if here:
                raise Unreadable(f"has lost its {ID_FIELD} line; put it back or delete the file")
            return self._propose(note)
        file = self._file_of(entry)
        if file.state == "final":
            raise Unreadable(f"names a withdrawn memory; delete it, or its {ID_FIELD} line")
        in_two_places = file.state == "live" and file.path != path and self._still_at_its_path(file)
        if in_two_places and not _is_former_name(path, file):
            return self._propose(note)  # a copy
        was = file.base.text
        cut_short = entry.text not in (was, "") and was.startswith(entry.text)
        if cut_short and not self.folder.ends_with_newline(path):
            raise Unreadable("looks cut off; if it is whole, end it with a line break")
        if in_two_places:
            self.folder.remove(file.path)
        self._edit(file, entry.redacted())
        return file

    def _file_of(self, entry: Entry) -> Tracked:
        """Find or start an entry's tracking. An unknown file is tied to the memory of its id only
        if that one is mirrored anyway."""
        file = self.files.get(entry.id)
        if file and file.state != "note":
            return file
        memory = self.memories.get(self.rows.get(entry.id, 0))
        if memory and memory.deleted_at is None and memory.row not in self.claimed:
            return self._track(Tracked(id=entry.id, state="live", memory_row=memory.row))
        return self._track(Tracked(id=entry.id, state="deleted"))

    def _edit(self, file: Tracked, entry: Entry) -> None:
        memory = self.memories.get(file.memory_row or 0)
        base, returned = file.base, file.state == "deleted"
        file.state = "live"
        if file.memory_row and not memory:
            return  # purged or no longer shared, so the file is about to go
        file.agreed = asdict(entry)
        if entry.deleted:
            self._delete(file, memory)
        elif not memory:
            self._create(file, entry)
        elif returned or entry != base:
            ours = replace(base, others=file.others).showing(memory)
            merged = entry if returned else merge(base, ours, entry)
            if memory.deleted_at is not None:
                memory = self.transaction.restore(memory)
            before, after = (each.ledger_fields(memory.metadata) for each in (ours, merged))
            changes = {name: value for name, value in after.items() if value != before[name]}
            self.memories[memory.row] = self.transaction.update(memory, "edit", **changes)
            withdraw_conflict(self.transaction, memory, set(file.others) - set(merged.others))
            file.others = merged.others
            self.edited.add(file.id)

    def _create(self, file: Tracked, entry: Entry) -> None:
        fields = entry.ledger_fields({"author": self.author} if self.author else {})
        memory = replace(self.place, source=FROM_FILE, **fields)
        memory.id = "" if entry.id in self.rows else entry.id
        if created := parse_time(str(entry.fields.get("created"))):
            memory.occurred_at = min(created.timestamp(), self.transaction.now)
        self.new[file.id], file.others = memory, entry.others
        self.edited.add(file.id)

    def _bury(self, file: Tracked, stone: Entry) -> Tracked | None:
        """Apply a tombstone. Unless it is final, an edit that the deleter cannot have seen wins."""
        memory = self.memories.get(file.memory_row or 0)
        unwritten = memory and file.agreed and file.base.showing(memory).text != file.base.text
        contested = file.state == "live" and (unwritten or file.id in self.edited)
        restored = file.state == "deleted" and memory and memory.deleted_at is None
        if (contested or restored) and not stone.final:
            file.written_at = None
            return None
        if file.state == "live" and not file.problem:
            self.folder.remove(file.path)
        if file.state != "final":
            self.new.pop(file.id, None)
            self._delete(file, memory)
            file.state = "final" if stone.final else "deleted"
        file.agreed, file.others = None, []
        return file

    def _delete(self, file: Tracked, memory: Memory | None) -> None:
        if memory and memory.deleted_at is None:
            self.memories[memory.row] = self.transaction.delete(memory)
            self.deleted.append(memory)
            self.edited.add(file.id)

    def _propose(self, note: Note) -> Tracked:
        file = self._track(Tracked(id=str(uuid.uuid4()), digest=_digest(note)))
        if note.body:
            proposal = note_proposal(note, self._audience(), FROM_NOTE, file.id)
            proposal.payload["id"] = file.id
            file_proposal(self.transaction, proposal)
        return file

    def _drop_note(self, file: Tracked) -> None:
        withdraw_proposal(self.transaction, self._audience(), FROM_NOTE, file.id)
        self.dropped.append(self.files.pop(file.id).id)

    def _still_at_its_path(self, file: Tracked) -> bool:
        if not file.path or not self.folder.stamp(file.path):
            return False
        there = _read(self.folder, file.path)
        return not (isinstance(there, tuple) and there[1] and there[1].id != file.id)

    def _audience(self) -> int:
        return self.transaction.audience_of(self.place)

    def _track(self, file: Tracked) -> Tracked:
        self.files[file.id] = file
        return file
