"""Proposing the notes that Claude Code keeps for itself. Its folder is only read."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from memory_server.api import Host, Poller, file_proposal, withdraw_proposal
from plugin_bridge.importers.claude_code import memory_folders
from plugin_bridge.markdown import Note, Unreadable, read_note
from plugin_bridge.mirror.folder import stamp_of
from plugin_bridge.mirror.review import note_proposal
from plugin_bridge.mirror.selection import FROM_AUTO_MEMORY, mirrored
from plugin_bridge.mirror.settings import MirrorSettings

log = logging.getLogger(__name__)


class AutoMemory(Poller):
    """Proposes Claude Code's auto-memory notes. It polls, as a watcher would wake for every line of
    the transcripts beside them."""

    name = "auto-memory"

    def __init__(self, host: Host, settings: MirrorSettings) -> None:
        assert settings.auto_memory_dir
        super().__init__()
        self.ledger = host.ledger
        self.root = settings.auto_memory_dir
        self.shared = mirrored(host.ledger, settings)
        self.seen: dict[Path, str] = {}

    def step(self) -> bool:
        now = {}
        for path in (each for folder in memory_folders(self.root) for each in folder.glob("*.md")):
            with suppress(FileNotFoundError):
                if path.stem != "MEMORY" and not path.is_symlink():
                    now[path] = stamp_of(path.stat())
        for path in now | self.seen:
            if now.get(path) != self.seen.get(path):
                self._propose(path, self._read(path) if path in now else None)
        self.seen = now
        return False

    def _read(self, path: Path) -> Note | None:
        try:
            return read_note(path)
        except Unreadable as problem:
            log.warning("An auto-memory note of %s %s", path.parents[1].name, problem.message)
            return None

    def _propose(self, path: Path, note: Note | None) -> None:
        key = Path(os.path.relpath(path, self.root)).as_posix()
        with self.ledger.write() as transaction:
            audience = transaction.audience_of(self.shared.place)
            shareable = note and note.body and not note.is_private
            if note and shareable and not self.shared.holds(audience, note.body):
                file_proposal(transaction, note_proposal(note, audience, FROM_AUTO_MEMORY, key))
            else:
                withdraw_proposal(transaction, audience, FROM_AUTO_MEMORY, key)
