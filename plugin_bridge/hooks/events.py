"""Each program's hook events, and the one form that they are read into."""

import os
import re
from typing import Any, Literal, NamedTuple

from plugin_bridge.hooks.typed import typed_part

Kind = Literal["start", "prompt", "action", "reply", "compact"]

# The events to ask for, each with its kind and its matcher.
EVENTS: dict[str, dict[str, tuple[Kind, str | None]]] = {
    "claude-code": {
        "SessionStart": ("start", None),
        "UserPromptSubmit": ("prompt", None),
        "PostToolUse": ("action", "Bash|PowerShell|Edit|Write|NotebookEdit"),
        "Stop": ("reply", None),
    },
    "codex": {
        "SessionStart": ("start", None),
        "UserPromptSubmit": ("prompt", None),
        "PostToolUse": ("action", "Bash|apply_patch"),
        "Stop": ("reply", None),
    },
    "gemini": {
        "SessionStart": ("start", None),
        "BeforeAgent": ("prompt", None),
        "AfterTool": ("action", "^(run_shell_command|write_file|replace)$"),
        "AfterAgent": ("reply", None),
        "PreCompress": ("compact", "manual"),  # "auto" comes with every turn, compressed or not
    },
    "cursor": {
        "sessionStart": ("start", None),
        "beforeSubmitPrompt": ("prompt", None),
        "afterFileEdit": ("action", None),
        "afterShellExecution": ("action", None),
        "afterAgentResponse": ("reply", None),
        "preCompact": ("compact", None),
    },
}
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"


class Event(NamedTuple):
    program: str
    name: str
    kind: Kind
    fields: dict[str, Any]

    @property
    def session_id(self) -> str | None:
        return _text(self.fields, "conversation_id", "session_id") or None

    @property
    def folder(self) -> str | None:
        """Where the session works. Claude Code's `cwd` follows the agent's `cd`."""
        match self.fields:
            case {"workspace_roots": [str(root), *_]}:
                return root
        started_in = self.program == "claude-code" and os.environ.get("CLAUDE_PROJECT_DIR")
        return started_in or _text(self.fields, "cwd") or None

    @property
    def prompt(self) -> str:
        """What a person typed. A subagent's prompt is another agent's words."""
        by_machine = self.fields.get("source") not in (None, "user", "sdk")
        return "" if by_machine else typed_part(_text(self.fields, "prompt"))

    @property
    def reply(self) -> str:
        said = _text(self.fields, "last_assistant_message", "prompt_response", "text")
        return "" if said == "[no response text]" else said  # Gemini CLI's word for none

    @property
    def scheduled(self) -> list[str]:
        """The prompts that Claude Code will send by itself, with no mark on them."""
        crons = self.fields.get("session_crons")
        return [_text(each, "prompt") for each in crons] if isinstance(crons, list) else []

    @property
    def actions(self) -> list[tuple[str, str]]:
        """The `files` that a tool changed and the `commands` that it ran. No output is read."""
        given = self.fields.get("tool_input", self.fields)
        command, path = _text(given, "command"), _text(given, "file_path", "notebook_path")
        if self.fields.get("tool_name") == "apply_patch":
            paths, command = re.findall(_PATCHED, command), ""
        else:
            paths = [path] if path else []
        inside = (self.folder or "") + os.sep
        files = [("files", each.removeprefix(inside)) for each in paths]
        first_line = command.strip().partition("\n")[0]  # the rest may be a file's whole text
        return [*files, ("commands", first_line)] if first_line else files

    def answer(self, context: str) -> dict[str, Any]:
        if self.program == "cursor":
            goes_on = {"continue": True} if self.kind == "prompt" else {}
            return {"additional_context": context, **goes_on}
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}}


def read_event(program: str, fields: dict[str, Any]) -> Event | None:
    """Return None for an event that is not ours to act on."""
    name = _text(fields, "hook_event_name")
    if name not in EVENTS[program]:
        return None
    kind = EVENTS[program][name][0]
    in_subagent = fields.get("agent_id") and kind != "action"
    borrowed = program != "cursor" and "cursor_version" in fields  # it runs Claude Code's hooks too
    return None if in_subagent or borrowed else Event(program, name, kind, fields)


def _text(fields: Any, *names: str) -> str:
    values = map(fields.get, names) if isinstance(fields, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")
