"""Calls to the server within a time limit."""

import json
import math
import os
import socket
import time
from contextlib import suppress
from functools import partial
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
from plugin_bridge.hooks.outbox import Outbox

SENDER = "sender"  # the file that tells the server whose turns a folder holds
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
        self.outbox, self._courier = Outbox(self.folder), self.folder / "courier"
        for folder in (data_dir, self.folder.parent, self.folder, self.outbox.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (sender := self.folder / SENDER).exists():
            key_digest = key and sha256(key.encode()).hexdigest()
            with replacing(sender, self.folder / f".{os.getpid()}.draft") as draft:
                draft.write_text(json.dumps([key_digest, tenant, namespace]))

    def deliver(self, until: float = math.inf, turns: list[Path] | None = None) -> None:
        """Send these turns, or all that wait."""
        turns = self.outbox.waiting() if turns is None else turns
        self.outbox.deliver(turns, partial(self.run, "store_turn"), until)

    def has_courier(self) -> bool:
        """Tell whether a process in the background is delivering what waits."""
        return is_held(self._courier)

    def be_courier(self) -> None:
        """Deliver until nothing waits, unless another does. Looking again after the lock is let go
        finds a turn whose hook still saw it held."""
        while self.outbox.waiting():
            with folder_lock(self._courier).acquire(timeout=1), suppress(BadRequest):
                self.deliver()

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
