"""What set-up prepares for the server that the plugin starts: a key, and its `.env`."""

import hmac
import os
from collections.abc import Callable
from pathlib import Path

from dotenv import dotenv_values, set_key, unset_key

from memory_server.api import Database, Keys
from memory_server.api.cli import data_dir, running_server
from plugin_bridge.openclaw.bundle import PLUGIN_ID
from plugin_bridge.openclaw.host_config import OpenClaw
from plugin_bridge.setup.plan import Step

_LLM_VARIABLES = [f"MEMORY_LLM_{name}" for name in ("PROVIDER", "BASE_URL", "MODEL", "API_KEY")]
_KEYS_NEEDED = "requests to the server need a key, unless MEMORY_AUTH=local"


def _from_anywhere(value: str) -> str:
    """Make a store's file or a model's folder absolute, as the server runs in another folder."""
    relative = value.endswith(".py") or value.startswith(("./", "../"))
    return str(Path(value.strip()).expanduser().resolve()) if relative else value


def _database_url(folder: Path) -> str | None:
    saved = dotenv_values(folder / ".env", encoding="utf-8-sig")
    return os.environ.get("MEMORY_DATABASE_URL") or saved.get("MEMORY_DATABASE_URL")


def existing_database(folder: Path) -> Database | None:
    """Open a folder's ledger, or return None rather than create one."""
    url = _database_url(folder)
    return Database(folder, url) if url or (folder / "ledger.sqlite").exists() else None


class LocalServer:
    def __init__(self, host: OpenClaw, borrow_model: bool | None) -> None:
        self.host, self.lent = host, host.options.lend_model
        self.borrows = self.lent if borrow_model is None else borrow_model
        # A repeat stays with the memories that the gateway has, unless it is told of others.
        earlier = None if os.environ.get("MEMORY_DATA_DIR") else host.options.data_dir
        self.data_dir = Path(earlier) if earlier else data_dir()
        self.needs_restart = False

    def steps(self) -> list[Step]:
        keys, file = self._keys(), self.host.key_file
        if keys and keys.caller(self.host.key):
            return self._env_steps(self._variables)

        def make_key() -> None:
            database = Database(self.data_dir, _database_url(self.data_dir))
            self.host.save(file, Keys(database).create("default", label="openclaw"))

        any_made = keys and keys.any_made()
        first = "" if any_made else f"\n  It is the first: from now on {_KEYS_NEEDED}."
        key = Step(f"Make a key for the plugin, in {file}{first}", make_key)
        return [key, *self._env_steps(self._variables, also="MEMORY_LLM_API_KEY")]

    def undo_steps(self, made_key: bool) -> list[Step]:
        steps, keys = self._env_steps(self._own_llm), self._keys() if made_key else None
        if keys and (caller := keys.caller(self.host.key)):
            revoke = f"Revoke the plugin's key. Even so, {_KEYS_NEEDED}."
            steps.append(Step(revoke, lambda: keys.revoke(str(caller.key_id))))
        return steps

    def _keys(self) -> Keys | None:
        database = existing_database(self.data_dir)
        return Keys(database) if database else None

    def _variables(self) -> dict[str, str | None]:
        """Return the settings for the server that the plugin starts, which are this command's."""
        variables: dict[str, str | None] = {
            name: ",".join(map(_from_anywhere, value.split(",")))
            for name, value in os.environ.items()
            if name.startswith("MEMORY_") and name != "MEMORY_DATA_DIR"
        }
        if not self.borrows:
            return self._own_llm() | variables
        port = os.environ.get("OPENCLAW_GATEWAY_PORT") or self.host.setting("gateway.port") or 18789
        token = hmac.new(self.host.key.encode(), b"lend-model", "sha256").hexdigest()
        borrowed = ("openclaw", f"http://127.0.0.1:{port}/{PLUGIN_ID}/v1", None, token)
        return variables | dict(zip(_LLM_VARIABLES, borrowed, strict=True))

    def _own_llm(self) -> dict[str, str | None]:
        """The LLM settings from before the gateway's model was borrowed."""
        return {name: self.host.replaced.get(name) for name in _LLM_VARIABLES if self.lent}

    def _env_steps(self, wanted: Callable[[], dict[str, str | None]], also: str = "") -> list[Step]:
        """Plan the changes to `.env`, showing no value, as some are secret. `wanted` is asked again
        once the key exists."""
        path = self.data_dir / ".env"
        saved = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
        names = [
            name for name, value in wanted().items() if saved.get(name) != value or name == also
        ]

        def make() -> None:
            if self.borrows and not self.lent:
                self.host.remember({name: saved.get(name) for name in _LLM_VARIABLES})
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            values = wanted()
            for name in names:
                value = values[name]
                unset_key(path, name) if value is None else set_key(path, name, value)
            self.needs_restart = running_server(self.data_dir) is not None

        return [Step(f"Change {', '.join(names)} in {path}", make)] if names else []
