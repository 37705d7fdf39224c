"""Handles one hook event: keeps its turn, and answers with the brief or what bears on a prompt."""

import json
import os
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from memory_server.api import MemdockError, Unavailable, project_names, running_server
from plugin_bridge.hooks.connection import Connection
from plugin_bridge.hooks.events import Event, read_event
from plugin_bridge.hooks.outbox import Turn
from plugin_bridge.hooks.session import Session

_SECONDS = 1.7  # which leaves Python time to start and end within two
_MAX_BYTES = 9000  # hosts swap more than 10,000 characters or 2,500 tokens for a preview
_MAX_CHARS = 1_000_000  # of a message
_OVERDUE_SECONDS = 120  # after which the user hears that turns are waiting

Options = dict[str, str]


def connect(options: Options, seconds: float) -> Connection:
    key = options.get("key") or os.environ.get("MEMDOCK_API_KEY")
    tenant, namespace = options.get("tenant"), options.get("namespace")
    return Connection(Path(options["data-dir"]), key, tenant, namespace, time.monotonic() + seconds)


def main(program: str, options: Options) -> None:
    """Handle the event on standard input. A failure exits with 1, which blocks nothing."""
    try:
        fields = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        sys.exit("memdock: Standard input must hold a hook event as one JSON object")
    if not (event := read_event(program, fields)):
        return
    os.umask(0o077)
    try:
        hook = _Hook(event, options)
        problem = hook.handle()
    except OSError as error:
        sys.exit(f"memdock: {error}")
    if hook.context:
        print(json.dumps(event.answer(hook.context)))
    elif problem:
        sys.exit(f"memdock: {problem}")


class _Hook:
    def __init__(self, event: Event, options: Options) -> None:
        self._event, self._options = event, options
        self._seconds = float(os.environ.get("MEMDOCK_HOOK_SECONDS") or _SECONDS)
        self._server = connect(options, self._seconds)
        names = project_names(event.folder) if event.folder else []
        self._session = Session(self._server.folder, event.program, event.session_id, *names[-1:])
        self._scope: dict[str, Any] = dict(zip(("project", "former_project"), names, strict=False))
        self._scope |= {"session_id": event.session_id, "agent_id": options.get("agent")}
        self.context, self._has_left_one = "", False

    def handle(self) -> str | None:
        """Return what went wrong, if the user should hear of it."""
        event, session, server = self._event, self._session, self._server
        prompt, earlier = "", server.outbox.waiting()
        match event.kind:
            case "action":
                session.note(self._turn("assistant", ""), event.actions)
                return None
            case "compact":
                session.set_briefed(False)
                return None
            case "start":
                session.set_briefed(False)
                session.sweep()
            case "prompt":
                prompt = event.prompt[:_MAX_CHARS]
                if not prompt or session.is_scheduled(prompt):
                    return None
                self._keep("user", prompt)
            case "reply":
                session.expect(event.scheduled)
                self._keep("assistant", event.reply[:_MAX_CHARS], **session.take_actions())
        cause = "The server is behind"
        try:
            self._find_server()
            self._deliver(earlier, 0.7)
            if event.kind != "reply":
                self._recall(prompt)  # before the prompt is stored, or it would find itself
            self._deliver(server.outbox.waiting(), 0.3)
        except Unavailable as error:
            cause = error.message
        except MemdockError as error:
            self._send_courier()
            return error.message
        if not (waiting := server.outbox.waiting()):
            return None
        self._send_courier()
        waited = time.time() - int(waiting[0].name.partition("-")[0]) / 1e9
        overdue = waited > _OVERDUE_SECONDS
        return f"{cause}. Turns kept for later: {len(waiting)}" if overdue else None

    def _keep(self, role: str, text: str, **actions: list[str]) -> None:
        if text or actions:
            self._server.outbox.keep(self._turn(role, text) | actions)

    def _turn(self, role: str, text: str) -> Turn:
        now = datetime.now().astimezone().isoformat()
        said = {"program": self._event.program, "role": role, "text": text, "timestamp": now}
        return self._scope | said

    def _deliver(self, turns: list[Path], spared: float) -> None:
        """Send turns while more than the share `spared` of the time is left."""
        if not self._server.has_courier():
            self._server.deliver(self._server.end - self._seconds * spared, turns)

    def _recall(self, prompt: str) -> None:
        """Fetch the context: the brief, unless it has been given, and what bears on the prompt."""
        if self._session.briefed_at() is None:
            brief = self._run("project_brief")
            self.context = brief["context"]
            self._session.set_briefed(brief["ready"])
        if prompt:
            room = _MAX_BYTES - len(self.context.encode())
            since = self._session.briefed_at()
            found = self._run("prompt_context", prompt=prompt, shown_since=since, max_bytes=room)
            self.context = "\n".join(filter(None, (self.context, found["context"])))

    def _run(self, operation: str, **fields: Any) -> Any:
        return self._server.run(operation, json.dumps(self._scope | fields).encode())

    def _find_server(self) -> None:
        """If none runs, leave a process behind that starts one and delivers what waits."""
        folder = self._server.data_dir
        if running_server(folder):
            return
        self._leave_behind("start")
        while self._event.kind == "prompt" and time.monotonic() < self._server.end - 0.1:
            if running_server(folder):
                return
            time.sleep(0.05)

    def _send_courier(self) -> None:
        """Have another process deliver what waits, and redact what it cannot. A turn that takes
        longer than a hook has would otherwise hold up every later one."""
        if not self._has_left_one and not self._server.has_courier():
            self._leave_behind("deliver")

    def _leave_behind(self, task: str) -> None:
        import subprocess

        self._has_left_one = True
        given = self._options.copy()
        key = {"MEMDOCK_API_KEY": given.pop("key")} if "key" in given else {}
        flags = [f"--{name}={value}" for name, value in given.items()]
        subprocess.Popen(
            [sys.executable, "-P", "-m", "memory_server", "hook", task, *flags],
            cwd=self._server.data_dir,
            env=os.environ | key,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
