"""Calls to the server within a time limit, and the turns that wait for it on disk."""

import json
import math
import os
import socket
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from memory_server.api import (
    BadRequest,
    MemdockError,
    Unavailable,
    folder_lock,
    is_held,
    replacing,
    running_server,
)

_NEVER_ACCEPTED = (400, 409, 413, 422)


def file_name(*parts: str | None) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:24]


class Connection:
    def __init__(
        self, data_dir: Path, key: str | None, tenant: str | None, namespace: str | None, end: float
    ) -> None:
        self.data_dir, self.end = data_dir, end
        self._key, self._walls = key, {"Tenant": tenant, "Namespace": namespace}
        # A turn is only ever delivered with the rights that it was captured with.
        self.folder = data_dir / "hooks" / file_name(key, tenant, namespace)
        self._outbox, self._courier = self.folder / "outbox", self.folder / "courier"
        for folder in (data_dir, self.folder.parent, self.folder, self._outbox):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def keep(self, turn: dict[str, Any]) -> None:
        """Put a turn in the outbox, where it stays until the server has it."""
        path = self._outbox / f"{time.time_ns()}-{os.getpid()}.json"
        with replacing(path) as draft:
            draft.write_text(json.dumps(turn))

    def waiting(self) -> list[Path]:
        return sorted(self._outbox.glob("[0-9]*.json"))

    def deliver(self, turns: list[Path], until: float) -> None:
        """Send turns in order. Another hook may be sending them too, which does no harm."""
        for path in turns:
            if time.monotonic() > until:
                return
            with suppress(FileNotFoundError):
                try:
                    self.run("store_turn", path.read_bytes())
                except BadRequest:
                    path.replace(self.folder / f"refused-{path.name}")
                    raise
                path.unlink()

    def has_courier(self) -> bool:
        """Tell whether a process in the background is delivering what waits."""
        return is_held(self._courier)

    def be_courier(self) -> None:
        """Deliver until nothing waits, unless another does. Looking again after the lock is let go
        finds a turn whose hook still saw it held."""
        while self.waiting():
            with folder_lock(self._courier).acquire(timeout=1), suppress(BadRequest):
                self.deliver(self.waiting(), until=math.inf)

    def run(self, operation: str, body: bytes) -> Any:
        """Run an operation. `http.client` would take longer to import than all of this to run."""
        if not (server := running_server(self.data_dir)):
            raise Unavailable(f"No server runs; see {self.data_dir / 'daemon.log'}")
        address = server.url.removeprefix("http://")
        head = [f"POST /operations/{operation} HTTP/1.0", f"Host: {address}"]
        head += [f"X-API-Key: {self._key or server.token}", f"Content-Length: {len(body)}"]
        head += ["Content-Type: application/json"]
        for name, value in self._walls.items():
            head += [f"X-Memdock-{name}: %{value.encode().hex('%')}"] if value else []
        host, _, port = address.rpartition(":")
        reply = b""
        try:
            with socket.create_connection((host.strip("[]"), int(port)), self._left()) as link:
                link.sendall("\r\n".join([*head, "", ""]).encode() + body)
                link.settimeout(self._left())
                while part := link.recv(65536):
                    reply += part
                    link.settimeout(self._left())
            status, result = int(reply[9:12]), json.loads(reply.partition(b"\r\n\r\n")[2])
        except (OSError, ValueError):
            raise Unavailable("The server did not answer in time") from None
        if status != 200:
            raise (BadRequest if status in _NEVER_ACCEPTED else MemdockError)(result["detail"])
        return result

    def _left(self) -> float:
        return max(self.end - time.monotonic(), 0.001)
