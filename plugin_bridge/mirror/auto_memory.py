"""Proposing the notes that Claude Code keeps for itself. Its folder is only read."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from memory_server.ledger import Ledger
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import content_hash
from memory_server.proposals import file_proposal, withdraw_proposal
from plugin_bridge.importers.notes import claude_folders
from plugin_bridge.markdown import Note, Unreadable, read_note
from plugin_bridge.mirror.folder import stamp_of
from plugin_bridge.mirror.review import note_proposal
from plugin_bridge.mirror.selection import FROM_AUTO_MEMORY, SharedSet
from plugin_bridge.mirror.settings import MirrorSettings

log = logging.getLogger(__name__)

_POLL_SECONDS = 2  # a watcher would wake for every line of the transcripts beside the notes


class AutoMemory:
    def __init__(self, ledger: Ledger, settings: MirrorSettings) -> None:
        assert settings.auto_memory_dir
        self.ledger, self.root = ledger, settings.auto_memory_dir
        self.place = SharedSet(ledger, settings).blank_memory()
        self.seen: dict[Path, str] = {}

    def watch(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self.look()
            except Exception as error:
                log.warning("Auto-memory was not read: %s", type(error).__name__)
            stopping.wait(_POLL_SECONDS)

    def look(self) -> None:
        now = {}
        for path in (each for folder in claude_folders(self.root) for each in folder.glob("*.md")):
            with suppress(FileNotFoundError):
                if path.name != "MEMORY.md" and not path.is_symlink():
                    now[path] = stamp_of(path.stat())
        for path in now | self.seen:
            if now.get(path) != self.seen.get(path):
                self._propose(path, self._read(path) if path in now else None)
        self.seen = now

    def _read(self, path: Path) -> Note | None:
        try:
            return read_note(path)
        except Unreadable as problem:
            log.warning("An auto-memory note of %s %s", path.parents[1].name, problem.message)
            return None

    def _propose(self, path: Path, note: Note | None) -> None:
        key = path.relative_to(self.root).as_posix()
        with self.ledger.write() as transaction:
            audience = transaction.audience_of(self.place)
            held = select_memories(
                memories.c.content_hash == content_hash(note.body if note else ""),
                memories.c.audience_id == audience,
                LIVE,
            )
            if note and note.body and not note.is_private and not transaction.find(held):
                file_proposal(transaction, note_proposal(note, audience, FROM_AUTO_MEMORY, key))
            else:
                withdraw_proposal(transaction, audience, FROM_AUTO_MEMORY, key)
