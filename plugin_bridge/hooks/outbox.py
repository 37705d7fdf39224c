"""The turns that wait on disk until the server has them."""

import json
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_server.api import BadRequest, Conflict, InvalidArguments, TooLarge, replacing

Turn = dict[str, Any]
REFUSALS = (BadRequest, Conflict, InvalidArguments, TooLarge)  # trying again would not help


class Outbox:
    def __init__(self, hooks_folder: Path) -> None:
        self.folder = hooks_folder / "outbox"

    def keep(self, turn: Turn) -> None:
        with replacing(self.folder / f"{time.time_ns()}-{os.getpid()}.json") as draft:
            draft.write_text(json.dumps(turn))

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.json"))

    def refused(self) -> list[Path]:
        return list(self.folder.parent.glob("refused-*"))

    def deliver(
        self, turns: list[Path], send: Callable[[bytes], object], until: float = math.inf
    ) -> None:
        """Send turns in order. Another process may be sending them too, which does no harm."""
        for path in turns:
            if time.monotonic() > until:
                return
            with suppress(FileNotFoundError):
                try:
                    send(path.read_bytes())
                except REFUSALS:
                    path.replace(self.folder.with_name(f"refused-{path.name}"))
                    raise
                path.unlink()

    def redact(self) -> None:
        """Remove the secrets from what is left. Loading the rules takes longer than a hook has."""
        from memory_server.api.text import Chat, clean_texts, redact

        chat = Chat()
        for path in (*self.waiting(), *self.refused()):
            with suppress(FileNotFoundError, ValueError, KeyError):
                turn = json.loads(path.read_bytes())
                cleaned = turn | {"text": clean_texts([(turn["role"], turn["text"])], chat)[0]}
                cleaned["commands"] = list(map(redact, turn.get("commands", ())))
                if cleaned != {"commands": []} | turn:
                    with replacing(path, path.with_name(f".{os.getpid()}.draft")) as draft:
                        draft.write_text(json.dumps(cleaned))
