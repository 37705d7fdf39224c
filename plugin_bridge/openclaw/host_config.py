"""An OpenClaw installation: its folders, its configuration and its command."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import json5

from memory_server.api import SetupError, validate
from plugin_bridge.openclaw.options import Options

ENTRY = "plugins.entries.memdock"
DM_SCOPE, VISIBILITY = "session.dmScope", "tools.sessions.visibility"
_COMMAND_SECONDS = 600
_MOST_INCLUDE_DEPTH = 10


def _usual_state_dir() -> Path:
    if chosen := os.environ.get("OPENCLAW_STATE_DIR"):
        return Path(chosen)
    profile = os.environ.get("OPENCLAW_PROFILE") or "default"
    name = ".openclaw" if profile == "default" else f".openclaw-{profile}"
    return Path(os.environ.get("OPENCLAW_HOME") or "~") / name


def find_program() -> str:
    if found := shutil.which("openclaw"):
        return found
    raise SetupError("The command `openclaw` is not on PATH; install OpenClaw first")


def _read_config(file: Path, above: tuple[Path, ...] = ()) -> Any:
    """Read a configuration with its `$include`s filled in, without running OpenClaw."""
    if file in above or len(above) > _MOST_INCLUDE_DEPTH:
        raise SetupError(f"{file} includes itself, or is included too deeply")

    def filled(pairs: Any) -> Any:
        own = dict(pairs)
        named = own.pop("$include", [])
        names = named if isinstance(named, list) else [named]
        parts = [_read_config((file.parent / str(n)).resolve(), (*above, file)) for n in names]
        return reduce(_merged, [*parts, own] if own else parts, {})

    try:
        return json5.loads(file.read_text("utf-8-sig").strip() or "{}", object_pairs_hook=filled)
    except UnicodeDecodeError:
        raise SetupError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"Cannot read {file}: {error}") from None


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {name: _merged(earlier.get(name), later[name]) for name in later}
    return later


class OpenClaw:
    def __init__(self, state_dir: Path | None = None) -> None:
        self.state_dir = (state_dir or _usual_state_dir()).expanduser().resolve()
        moved = None if state_dir else os.environ.get("OPENCLAW_CONFIG_PATH")
        self.config_file = Path(moved).expanduser() if moved else self.state_dir / "openclaw.json"
        self.home = self.state_dir / "memdock"
        self.plugin_dir = self.home / "plugin"
        self.key_file = self.home / "key"
        self.replaced_file = self.home / "replaced.json"

    @cached_property
    def _written(self) -> dict[str, Any]:
        config = _read_config(self.config_file) if self.config_file.exists() else {}
        if not isinstance(config, dict):
            raise SetupError(f"{self.config_file} does not hold a JSON object")
        return config

    def setting(self, path: str) -> Any:
        """The value at a dotted path, or None."""
        value: Any = self._written
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    @property
    def options(self) -> Options:
        """The plugin's options. They are also the `Policy` that it sends."""
        return validate(Options, self.setting(f"{ENTRY}.config") or {})

    @property
    def owners(self) -> list[str]:
        """The owner's sender ids: from the plugin's options, or else from OpenClaw's own."""
        known = map(str, self.setting("commands.ownerAllowFrom") or ())
        return list(self.options.owners) or [n for n in known if re.fullmatch(r"[\w-]+:[^*]+", n)]

    @property
    def key(self) -> str:
        return self.key_file.read_text().strip() if self.key_file.exists() else ""

    @property
    def replaced(self) -> dict[str, Any]:
        """The user's own values of the settings that set-up changed."""
        return json.loads(self.replaced_file.read_text()) if self.replaced_file.exists() else {}

    def remember(self, values: dict[str, Any]) -> None:
        if values:
            self.save(self.replaced_file, json.dumps(self.replaced | values))

    def save(self, path: Path, text: str) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text)

    def shared_between_senders(self) -> list[str]:
        """The settings that let one sender's agent see what another sender said."""
        sharing = {DM_SCOPE: (None, "main"), VISIBILITY: (None,)}
        return [path for path, values in sharing.items() if self.setting(path) in values]

    def change(self, settings: Mapping[str, Any]) -> None:
        """Set dotted paths in one write, which OpenClaw validates. None removes a setting."""
        patch: dict[str, Any] = {}
        for path, value in settings.items():
            *parents, name = path.split(".")
            place = patch
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = value
        self.run("config", "patch", "--stdin", stdin=json.dumps(patch))

    def run(self, *arguments: str, stdin: str = "") -> str:
        named = f"`openclaw {' '.join(arguments)}`"
        try:
            done = subprocess.run(
                [find_program(), *arguments],
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                timeout=_COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SetupError(f"{named} did not finish") from None
        if done.returncode:
            raise SetupError(f"{named} failed:\n{(done.stderr + done.stdout).strip()[-2000:]}")
        return done.stdout
