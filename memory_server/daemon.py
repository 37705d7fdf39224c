"""One shared server for a data folder, started by whoever needs it first."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from filelock import FileLock, Timeout

from memory_server.environment import data_dir
from memory_server.errors import SetupError, Unavailable
from memory_server.presence import ServerCard, folder_lock

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.02


def running_server() -> ServerCard | None:
    folder = data_dir()
    try:
        with folder_lock(folder).acquire(blocking=False):
            ServerCard.remove(folder)  # left by a server that was killed
    except Timeout:
        return ServerCard.read(folder)
    return None


def ensure_server(**variables: str) -> ServerCard:
    """The running server, or else a new daemon with this process's settings and `variables`."""
    if card := running_server():
        return card
    folder = data_dir()
    with FileLock(folder / "start.lock", mode=0o600):
        return running_server() or _start(folder, variables)


def stop_server() -> bool:
    """End the running server and wait until it has let go of the folder."""
    card = running_server()
    if card is None:
        return False
    os.kill(card.pid, signal.SIGTERM)
    lock, end = folder_lock(data_dir()), time.monotonic() + _PATIENCE_SECONDS
    while ServerCard.read(data_dir()) in (card, None):  # a client may start the next one at once
        try:
            with lock.acquire(timeout=_POLL_SECONDS):
                break
        except Timeout:
            if time.monotonic() > end:
                raise Unavailable(f"The server, process {card.pid}, has not stopped") from None
    return True


def _start(folder: Path, variables: dict[str, str]) -> ServerCard:
    # -P keeps the working folder, which may be anybody's project, off the import path.
    command = [sys.executable, "-P", "-m", "memory_server", "serve", "--until-idle"]
    if (folder / ".env").is_file():
        command += ["--env-file", str(folder / ".env")]
    log_file = folder / "daemon.log"
    log_file.touch(mode=0o600)
    with log_file.open("wb") as log:
        process = subprocess.Popen(
            command,
            env={**os.environ, **variables, "MEMORY_DATA_DIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    end = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < end:
        failed = process.poll() is not None
        if card := ServerCard.read(folder) and running_server():
            return card
        if failed:
            last_line = log_file.read_text(errors="replace").strip().rpartition("\n")[2]
            raise SetupError(f"The server did not start: {last_line.removeprefix('memdock: ')}")
        time.sleep(_POLL_SECONDS)
    raise Unavailable(f"The server is still starting; see {log_file}")
