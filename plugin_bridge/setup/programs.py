"""Where Claude Code, Codex, Gemini CLI and Cursor keep their MCP servers, skills and hooks."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from memory_server.api import Settings, usage_skill
from plugin_bridge.hooks.events import EVENTS
from plugin_bridge.setup.plan import FileChange, json_change
from plugin_bridge.setup.shell import command_line, uses_powershell

_NAME = "memdock"
_HOOK_MARKS = ("-m plugin_bridge.hooks ", "-m memory_server hook ")
_HOOK_SECONDS = 30  # a hook gives up long before, by itself


@dataclass(frozen=True)
class Launch:
    """How a program runs us. Where it is None, our entries are removed."""

    mcp: list[str]
    hook: list[str] | None

    def entry(self, folder: str = ".") -> dict[str, Any]:
        """Build the MCP server's entry. `folder` is how the program names its open folder."""
        return {"command": self.mcp[0], "args": [*self.mcp[1:], f"--project={folder}"]}


def _claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _codex_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def history(program: str) -> Path | None:
    """Return the program's folder, if it holds something to import."""
    if program == "claude-code" and any(_claude_folder().glob("projects/*/*")):
        return _claude_folder()
    if program == "codex" and any(_codex_folder().glob("*sessions/**/rollout-*")):
        return _codex_folder()
    return None


def claude_code(launch: Launch | None) -> list[FileChange]:
    folder, moved = _claude_folder(), os.environ.get("CLAUDE_CONFIG_DIR")
    return [
        _json_server((folder if moved else Path.home()) / ".claude.json", launch),
        _skill(folder, launch),
        _hooks(folder / "settings.json", "claude-code", launch),
    ]


def codex(launch: Launch | None) -> list[FileChange]:
    def edit(text: str) -> str:
        document = tomlkit.parse(text)
        if not launch and _NAME not in document.get("mcp_servers", {}):
            return text
        _set_server(document, "mcp_servers", launch.entry() if launch else None)
        written = tomlkit.dumps(document)
        if launch:
            return written
        return f"{written.rstrip()}\n" if written.strip() else ""

    folder = _codex_folder()
    return [
        FileChange(folder / "config.toml", edit),
        _skill(Path.home() / ".agents", launch),
        _hooks(folder / "hooks.json", "codex", launch),
    ]


def gemini(launch: Launch | None) -> list[FileChange]:
    def edit(settings: dict[str, Any]) -> None:
        _set_server(settings, "mcpServers", launch.entry() if launch else None)
        _set_hooks(settings, "gemini", launch)

    folder = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    return [json_change(folder / "settings.json", edit), _skill(folder, launch)]


def cursor(launch: Launch | None) -> list[FileChange]:
    folder = Path.home() / ".cursor"
    return [
        _json_server(folder / "mcp.json", launch, "${workspaceFolder}"),
        _skill(folder, launch),
        _hooks(folder / "hooks.json", "cursor", launch),
    ]


def _json_server(path: Path, launch: Launch | None, folder: str = ".") -> FileChange:
    entry = {"type": "stdio", **launch.entry(folder)} if launch else None
    return json_change(path, lambda found: _set_server(found, "mcpServers", entry))


def _set_server(document: dict[str, Any], key: str, entry: dict[str, Any] | None) -> None:
    """Add, update or remove our MCP server. What the user added to its entry stays."""
    servers = _part(document, key, {})
    if entry is None:
        if servers.pop(_NAME, None) is not None and not servers:
            document.pop(key, None)
    elif key not in document:
        document[key] = {_NAME: entry}
    elif "command" not in _part(servers, _NAME, {}):
        servers[_NAME] = entry
    else:
        ours = servers[_NAME]
        ours.update({name: value for name, value in entry.items() if ours.get(name) != value})


def _hooks(path: Path, program: str, launch: Launch | None) -> FileChange:
    return json_change(path, lambda found: _set_hooks(found, program, launch))


def _set_hooks(settings: dict[str, Any], program: str, launch: Launch | None) -> None:
    """Add, update or remove our hooks. Cursor lists them as they are, and the others in groups."""
    events, command = _part(settings, "hooks", {}), launch and launch.hook
    for name, (_, matcher) in EVENTS[program].items():
        entries = _part(events, name, [])
        ours = [
            (entry, hook)
            for entry in entries
            if isinstance(entry, dict)
            for hook in _part(entry, "hooks", [entry])
            if isinstance(hook, dict) and any(m in str(hook.get("command")) for m in _HOOK_MARKS)
        ]
        for entry, hook in ours:
            if command:
                hook.update(_runs(program, command))
            elif len(entry.get("hooks", ())) > 1:
                entry["hooks"].remove(hook)
            else:
                entries.remove(entry)
        if command and not ours:
            if program == "cursor":
                settings.setdefault("version", 1)
            settings["hooks"] = events
            events[name] = [*entries, _entry(program, command, matcher)]
        elif ours and not entries:
            del events[name]
            if not events:
                del settings["hooks"]
            if settings == {"version": 1}:
                settings.clear()


def _runs(program: str, command: list[str]) -> dict[str, str]:
    """Say what a hook runs. On Windows, Claude Code must be told to use PowerShell as others do."""
    shell = {"shell": "powershell"} if program == "claude-code" and uses_powershell() else {}
    return {"command": command_line(command), **shell}


def _entry(program: str, command: list[str], matcher: str | None) -> dict[str, Any]:
    if program == "cursor":
        return {**_runs(program, command), "timeout": _HOOK_SECONDS}
    timeout = _HOOK_SECONDS * (1000 if program == "gemini" else 1)
    group = {"hooks": [{"type": "command", **_runs(program, command), "timeout": timeout}]}
    return {"matcher": matcher, **group} if matcher else group


def _part(parent: dict[str, Any], key: str, absent: Any) -> Any:
    found = parent.get(key, absent)
    if not isinstance(found, type(absent)):
        raise ValueError(f'"{key}" must be {"a list" if isinstance(absent, list) else "an object"}')
    return found


def _skill(folder: Path, launch: Launch | None) -> FileChange:
    text = usage_skill(Settings.load()) if launch else ""
    return FileChange(folder / "skills" / _NAME / "SKILL.md", lambda _: text)
