"""The two ways to an operation. Both carry the same JSON, so replies and errors are the same."""

import atexit
import json
import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date, datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from memory_server.core.errors import InvalidArguments, MemdockError, SetupError, Stale, Unavailable
from memory_server.core.lock import PidFile, running_server, take_folder

Answer = tuple[int, bytes]  # an HTTP status and a JSON body

_MODEL_SECONDS = 30
_ANSWER_SECONDS = 3600  # longer than any operation waits
_ERRORS = {kind.status: kind for kind in MemdockError.__subclasses__() if kind.status != 500}

# A process can hold a folder's lock only once, so its clients share the host.
_embedded: dict[Path, "Embedded"] = {}
_opening = threading.RLock()


def encode(values: Mapping[str, Any]) -> bytes:
    try:
        return json.dumps(values, default=_plain, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InvalidArguments(f"body: not valid JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):  # one with no zone is on this machine's clock
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "model_dump"):  # such as a message of OpenAI's or Anthropic's SDK
        return value.model_dump(mode="json")
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def result_of(status: int, body: bytes) -> Any:
    """Return the reply, or raise the error that it describes."""
    try:
        reply = json.loads(body)
        if status == 200:
            return reply
        said = reply["error"]
        kind = Stale if said["code"] == Stale.code else _ERRORS.get(status, MemdockError)
        error = kind(said["message"], said.get("details"))
        error.code = said["code"]
    except (ValueError, LookupError, TypeError):
        raise Unavailable(f"The answer, with status {status}, is not Memdock's") from None
    raise error


class Remote:
    """A server. http.client imports in a fraction of the time that a command takes."""

    def __init__(self, url: str, key: str | None, folder: Path | None = None) -> None:
        self.url, self._key, self._folder = url, key, folder
        self._address = urlsplit(url)
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise SetupError("url: must be an address such as http://127.0.0.1:8765")

    def was_replaced(self) -> bool:
        """Say whether the folder's server has stopped or restarted since it was found."""
        if self._folder is None:
            return False
        server = running_server(self._folder)
        return server is None or server.token != self._key

    def send(self, operation: str, body: bytes, namespace: str | None) -> Answer:
        """Post an operation once. It is never sent again, as it may have been applied."""
        headers = {
            "Content-Type": "application/json",
            "X-API-Key": self._key or "",
            "X-Memdock-Namespace": quote(namespace or ""),
        }
        path = f"{self._address.path.rstrip('/')}/operations/{quote(operation, safe='')}"
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        try:
            with closing(kind(self._address.netloc, timeout=_ANSWER_SECONDS)) as connection:
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                return response.status, response.read()
        except (OSError, HTTPException) as error:
            raise Unavailable(f"The server at {self.url} did not answer: {error}") from None


class Embedded:
    """A host in this process, which runs until its last client is closed or the process ends."""

    url = None

    def __init__(
        self, folder: Path, variables: dict[str, str], services: bool, running: ExitStack
    ) -> None:
        from memory_server.core.settings import Settings
        from memory_server.host import Host

        if unknown := [name for name in variables if not name.startswith("MEMORY_")]:
            raise SetupError(f"{unknown[0]} is not a setting; each begins with MEMORY_")
        self.folder, self.variables, self.services, self.clients = folder, variables, services, 0
        settings = Settings.load(**variables | {"MEMORY_DATA_DIR": str(folder)})
        # A host keeps its files private by the umask, which here is the user's program's too.
        usual = os.umask(0o077)
        try:
            if usual != 0o077:
                folder.chmod(0o700)  # for the files that are made later
            self.host = running.enter_context(Host(settings))
            if services:
                self.host.start_services()
        finally:
            os.umask(usual)
        self._running = running.pop_all()
        atexit.register(self._running.close)

    def send(self, operation: str, body: bytes, namespace: str | None) -> Answer:
        from memory_server.access import OWNER
        from memory_server.http.wire import check_size, parse_object, to_json

        caller = replace(OWNER, namespace=namespace or None)
        try:
            check_size(len(body))
            return 200, to_json(self.host.run(operation, caller, parse_object(body)))
        except MemdockError as error:
            return error.status, to_json(error.body())

    def release(self) -> None:
        with _opening:
            self.clients -= 1
            if not self.clients:
                del _embedded[self.folder]
                atexit.unregister(self._running.close)
                self._running.close()


def open_folder(
    folder: Path, variables: dict[str, str], services: bool, wait_for_model: bool
) -> Embedded | Remote:
    """Reach a data folder through its server if one runs, and else start a host on it."""
    with _opening, ExitStack() as running:
        if folder not in _embedded:
            held = take_folder(folder)
            if isinstance(held, PidFile):
                if variables:
                    raise SetupError(f"A server uses {folder} with its own settings; stop it first")
                return Remote(held.url, held.token, folder)
            running.callback(held.release)
            _embedded[folder] = Embedded(folder, variables, services, running)
        opened = _embedded[folder]
        if (variables and variables != opened.variables) or (services and not opened.services):
            raise SetupError(f"{folder} is open with other settings; close that Memdock first")
        opened.clients += 1
    if wait_for_model:
        opened.host.wait_for_model(_MODEL_SECONDS)
        opened.host.index.wait(opened.host.ledger.head(), _MODEL_SECONDS)
    return opened
