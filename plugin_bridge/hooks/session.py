"""What the hooks of one session leave for each other, as each is a process of its own."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from plugin_bridge.hooks.connection import file_name
from plugin_bridge.hooks.outbox import Outbox, Turn

_ABANDONED_SECONDS, _KEPT_SECONDS = 3600, 30 * 86_400
_SCHEDULED_CHARS = 900  # Claude Code lists no more than the first 1,000
_MOST_ACTIONS, _ACTION_CHARS = 1000, 10_000


class Session:
    def __init__(self, folder: Path, *names: str | None) -> None:
        self._stem = folder / file_name(*names)
        self._briefed, self._actions, self._scheduled = (
            self._stem.with_suffix(suffix) for suffix in (".briefed", ".actions", ".scheduled")
        )

    def briefed_at(self) -> float | None:
        """When the model was given the brief that it still sees."""
        return self._briefed.stat().st_mtime if self._briefed.exists() else None

    def set_briefed(self, briefed: bool) -> None:
        if briefed:
            self._briefed.touch()
        else:
            self._briefed.unlink(missing_ok=True)

    def note(self, turn: Turn, actions: list[tuple[str, str]]) -> None:
        """Add files and commands to the reply that is under way."""
        lines = (json.dumps([turn, kind, text[:_ACTION_CHARS]]) + "\n" for kind, text in actions)
        with self._actions.open("a") as file:
            file.write("".join(lines))

    def take_actions(self) -> dict[str, list[str]]:
        """Return the files and commands noted since the last reply."""
        return _take(self._actions)[1]

    def expect(self, scheduled: list[str]) -> None:
        if scheduled:
            self._scheduled.write_text(" ".join(map(_digest, scheduled)))
        else:
            self._scheduled.unlink(missing_ok=True)

    def is_scheduled(self, prompt: str) -> bool:
        return _digest(prompt) in _read(self._scheduled)

    def sweep(self) -> None:
        """End the turns that other sessions gave up, and delete what they left long ago."""
        end_turns(self._stem.parent, _ABANDONED_SECONDS)
        for path in self._stem.parent.glob("*.*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()


def end_turns(folder: Path, idle_seconds: float) -> None:
    """Move the files and commands of unfinished turns to the outbox, with no reply."""
    for path in folder.glob("*.actions"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime >= idle_seconds:
                turn, actions = _take(path)
                if actions:
                    Outbox(folder).keep(turn | actions)


def _take(path: Path) -> tuple[Turn, dict[str, list[str]]]:
    turn: Turn = {}
    taken: dict[str, list[str]] = {}
    with suppress(FileNotFoundError):
        path = path.replace(path.with_suffix(f".taken-{os.getpid()}"))  # so that only one takes it
        for line in path.read_text().splitlines()[-_MOST_ACTIONS:]:
            with suppress(ValueError):  # a hook was killed while it wrote
                turn, kind, text = json.loads(line)
                taken.setdefault(kind, []).append(text)
        path.unlink()
    return turn, taken


def _digest(prompt: str) -> str:
    return file_name(prompt[:_SCHEDULED_CHARS].strip())


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
