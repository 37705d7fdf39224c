"""Who holds a data folder: the lock, and the card by which a running server is found."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock


def folder_lock(data_dir: Path) -> BaseFileLock:
    """Held by the one process that runs the index and the stores."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(data_dir / "host.lock", mode=0o600, thread_local=False)


@dataclass(frozen=True)
class ServerCard:
    """Valid only while the lock is held. Its token is the owner's, and new at each start."""

    url: str
    pid: int
    token: str

    @classmethod
    def read(cls, data_dir: Path) -> "ServerCard | None":
        try:
            return cls(**json.loads((data_dir / "server.json").read_bytes()))
        except FileNotFoundError:
            return None

    def write(self, data_dir: Path) -> None:
        draft = data_dir / "server.json.tmp"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(data_dir / "server.json")

    @staticmethod
    def remove(data_dir: Path) -> None:
        (data_dir / "server.json").unlink(missing_ok=True)
