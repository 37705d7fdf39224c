"""What set-up changes, and how it is taken back."""

import hmac
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, set_key, unset_key

from memory_server.access.keys import Keys
from memory_server.environment import data_dir
from memory_server.errors import SetupError
from memory_server.ledger import Database
from memory_server.operation import validate
from memory_server.presence import ServerCard
from plugin_bridge.openclaw.bundle import PLUGIN_ID, is_current, write_plugin
from plugin_bridge.openclaw.host_config import DM_SCOPE, ENTRY, VISIBILITY, OpenClaw
from plugin_bridge.openclaw.options import Options
from plugin_bridge.setup.plan import Step

_SLOTS = ("plugins.slots.contextEngine", "plugins.slots.memory")
_APART = {DM_SCOPE: "per-channel-peer", VISIBILITY: "tree"}
_LLM_VARIABLES = tuple(
    f"MEMORY_LLM_{name}" for name in ("PROVIDER", "BASE_URL", "MODEL", "API_KEY")
)
_KEYS_NEEDED = "requests to the server need a key, unless MEMORY_AUTH=local"


@dataclass(frozen=True)
class Choices:
    """None keeps what is there."""

    owners: list[str] | None = None
    context_engine: bool | None = None
    memory_slot: bool | None = None
    borrow_model: bool | None = None
    url: str | None = None
    key_file: Path | None = None


def _from_anywhere(value: str) -> str:
    """A store's file or a model's folder, for a server that runs in another folder."""
    relative = value.endswith(".py") or value.startswith(("./", "../"))
    return str(Path(value.strip()).expanduser().resolve()) if relative else value


def _database_url(folder: Path) -> str | None:
    saved = dotenv_values(folder / ".env", encoding="utf-8-sig")
    return os.environ.get("MEMORY_DATABASE_URL") or saved.get("MEMORY_DATABASE_URL")


def existing_database(folder: Path) -> Database | None:
    """None where there is no ledger yet, which looking must not create."""
    url = _database_url(folder)
    return Database(folder, url) if url or (folder / "ledger.sqlite").exists() else None


class Installation:
    def __init__(self, host: OpenClaw, choices: Choices | None = None) -> None:
        self.host, self.choices = host, choices or Choices()
        self._record_file = host.home / "replaced.json"
        recorded = self._record_file.read_text() if self._record_file.exists() else "{}"
        self._replaced: dict[str, Any] = json.loads(recorded)  # the user's values, by setting
        self._url = self.choices.url or host.setting(f"{ENTRY}.config.url")
        # A repeat stays with the memories that the gateway has, unless it is told of others.
        earlier = None if os.environ.get("MEMORY_DATA_DIR") else host.options.data_dir
        self._data_dir = Path(earlier) if earlier else data_dir()
        self._env_file = self._data_dir / ".env"
        self._restart_server = False

    def plan(self) -> list[Step]:
        host = self.host
        if self._url and self.choices.borrow_model:
            raise SetupError("--borrow-model is for a local server")
        if not all(":" in owner for owner in self.choices.owners or ()):
            raise SetupError("--owner takes CHANNEL:ID, such as telegram:123456")
        settings = self.settings()
        steps = []
        if not is_current(host.plugin_dir):
            steps.append(
                Step(
                    f"Install the plugin in {host.plugin_dir}",
                    partial(write_plugin, host.plugin_dir),
                )
            )
        new_key = self._key_steps()
        steps += self._config_steps(settings) + new_key
        return steps if self._url else steps + self._env_steps(self._variables, bool(new_key))

    def undo_plan(self) -> list[Step]:
        host = self.host
        settings: dict[str, Any] = {ENTRY: None}
        for path, ours in self._lists().items():
            listed = host.setting(path) or []
            if ours in listed:
                settings[path] = [each for each in listed if each != ours] or None
        for path, value in (dict.fromkeys(_SLOTS, PLUGIN_ID) | _APART).items():
            if host.setting(path) == value and (path in self._replaced or path in _SLOTS):
                settings[path] = self._replaced.get(path)
        steps = self._config_steps(settings) + self._env_steps(self._own_llm, new_key=False)
        keys = None if self._url else self._keys()
        if keys and (caller := keys.caller(host.key)):
            revoke = f"Revoke the plugin's key. Even so, {_KEYS_NEEDED}."
            steps.append(Step(revoke, lambda: keys.revoke(str(caller.key_id))))
        if host.plugin_dir.exists() or host.key_file.exists():
            remove = f"Remove {host.home}, but for turns that still wait in its spool"
            steps.append(Step(remove, self._remove_files))
        return steps

    def settings(self) -> dict[str, Any]:
        """What OpenClaw's configuration should hold, by dotted path."""
        host, choices = self.host, self.choices
        start = [sys.executable, "-P", "-m", "memory_server", "serve", "--daemon"]
        options = {
            "url": self._url,
            "dataDir": None if self._url else str(self._data_dir),
            "startCommand": None if self._url else start,
            "owners": self._owners() or None,
        }
        if choices.borrow_model is not None:
            options["lendModel"] = choices.borrow_model or None
        validate(Options, {name: value for name, value in options.items() if value})
        settings: dict[str, Any] = {
            f"{ENTRY}.enabled": True,
            f"{ENTRY}.hooks.allowConversationAccess": True,
            **{f"{ENTRY}.config.{name}": value for name, value in options.items()},
        }
        for path, ours in self._lists().items():
            listed = host.setting(path) or []
            if ours not in listed and (listed or path != "plugins.allow"):
                settings[path] = [*listed, ours]
        settings |= {path: _APART[path] for path in host.shared_between_senders()}
        for path, taken in zip(_SLOTS, (choices.context_engine, choices.memory_slot), strict=True):
            if taken is not None and taken != (host.setting(path) == PLUGIN_ID):
                settings[path] = PLUGIN_ID if taken else self._replaced.get(path)
        return settings

    def notes(self) -> list[str]:
        notes = []
        if not self._owners():
            notes.append(
                "No sender is recorded as you, so your chats on channels each get a separate "
                "memory. To join them, repeat this with --owner CHANNEL:ID."
            )
        if self._restart_server:
            notes.append("The running server has its old settings until `memdock stop`.")
        return notes

    def _keys(self) -> Keys | None:
        database = existing_database(self._data_dir)
        return Keys(database) if database else None

    def _lists(self) -> dict[str, str]:
        return {"plugins.allow": PLUGIN_ID, "plugins.load.paths": str(self.host.plugin_dir)}

    def _owners(self) -> list[str]:
        return self.choices.owners or self.host.owners

    def _config_steps(self, settings: dict[str, Any]) -> list[Step]:
        host = self.host
        changes = {path: value for path, value in settings.items() if host.setting(path) != value}

        def make() -> None:
            ours = (path for path in (*_SLOTS, *_APART) if changes.get(path))
            self._remember({path: host.setting(path) for path in ours})
            host.change(changes)

        lines = [
            f"remove {path}" if value is None else f"{path} = {json.dumps(value)}"
            for path, value in changes.items()
        ]
        heading = f"Change {host.config_file} (OpenClaw drops its comments, and keeps a .bak copy)"
        return [Step("\n  ".join([heading, *lines]), make)] if lines else []

    def _key_steps(self) -> list[Step]:
        host, given = self.host, self.choices.key_file
        if self._url:
            key = given.read_text("utf-8-sig", "replace").strip() if given else host.key
            if not re.fullmatch(r"[!-~]+", key):
                raise SetupError(
                    "--key-file must be a UTF-8 file that holds the server's key alone"
                )
            save = Step(f"Save the key in {host.key_file}", lambda: self._save(host.key_file, key))
            return [] if key == host.key else [save]
        if given:
            raise SetupError("--key-file goes with --url")
        keys = self._keys()
        if keys and keys.caller(host.key):
            return []

        def make() -> None:
            key = Keys(Database(self._data_dir, _database_url(self._data_dir))).create(
                "default", label="openclaw"
            )
            self._save(host.key_file, key)

        first = (
            "" if keys and keys.any_made() else f"\n  It is the first: from now on {_KEYS_NEEDED}."
        )
        return [Step(f"Make a key for the plugin, in {host.key_file}{first}", make)]

    def _variables(self) -> dict[str, str | None]:
        """The server that the plugin starts gets this command's settings."""
        variables: dict[str, str | None] = {
            name: ",".join(map(_from_anywhere, value.split(",")))
            for name, value in os.environ.items()
            if name.startswith("MEMORY_") and name != "MEMORY_DATA_DIR"
        }
        borrow = self.choices.borrow_model
        if not (self.host.options.lend_model if borrow is None else borrow):
            return self._own_llm() | variables
        port = os.environ.get("OPENCLAW_GATEWAY_PORT") or self.host.setting("gateway.port") or 18789
        token = hmac.new(self.host.key.encode(), b"lend-model", "sha256").hexdigest()
        borrowed = ("openclaw", f"http://127.0.0.1:{port}/{PLUGIN_ID}/v1", None, token)
        return variables | dict(zip(_LLM_VARIABLES, borrowed, strict=True))

    def _own_llm(self) -> dict[str, str | None]:
        """The LLM settings from before the gateway's model was borrowed."""
        lent = self.host.options.lend_model
        return {name: self._replaced.get(name) for name in _LLM_VARIABLES if lent}

    def _env_steps(self, wanted: Callable[[], dict[str, str | None]], new_key: bool) -> list[Step]:
        """`wanted` is asked again once the key exists. Values are not shown: some are secret."""
        path = self._env_file
        saved = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
        names = [
            name
            for name, value in wanted().items()
            if saved.get(name) != value or (new_key and name == "MEMORY_LLM_API_KEY")
        ]

        def make() -> None:
            if self.choices.borrow_model and not self.host.options.lend_model:
                self._remember({name: saved.get(name) for name in _LLM_VARIABLES})
            self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            values = wanted()
            for name in names:
                value = values[name]
                unset_key(path, name) if value is None else set_key(path, name, value)
            self._restart_server = ServerCard.read(self._data_dir) is not None

        return [Step(f"Change {', '.join(names)} in {path}", make)] if names else []

    def _remember(self, values: dict[str, Any]) -> None:
        if values:
            self._replaced |= values
            self._save(self._record_file, json.dumps(self._replaced))

    def _save(self, path: Path, text: str) -> None:
        self.host.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text)

    def _remove_files(self) -> None:
        host = self.host
        shutil.rmtree(host.plugin_dir, ignore_errors=True)
        for path in (host.key_file, self._record_file):
            path.unlink(missing_ok=True)
        if not any(host.home.glob("spool/*")):
            shutil.rmtree(host.home)
