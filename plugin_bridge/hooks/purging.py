"""Storing what the hooks still hold, so that a purge reaches it as it does any other turn."""

import json
from contextlib import suppress
from pathlib import Path

from memory_server.api import OWNER, Access, Caller, Host, MemdockError, placed
from plugin_bridge.hooks.connection import SENDER
from plugin_bridge.hooks.outbox import REFUSALS, Outbox
from plugin_bridge.hooks.session import end_turns


def take_in_turns(host: Host, access: Access) -> None:
    """Store a tenant's waiting turns, each with the rights that it was captured with."""
    for sender in host.settings.data_dir.glob(f"hooks/*/{SENDER}"):
        with suppress(MemdockError):  # those rights have ended
            if (caller := _caller(host, sender)) and caller.tenant == access.tenant:
                _take_in(host, caller, sender.parent)
                _drop_refused(host, caller, sender.parent, access.namespace)


def _caller(host: Host, sender: Path) -> Caller | None:
    key_digest, tenant, namespace = json.loads(sender.read_bytes())
    caller = host.keys.caller_by_digest(key_digest) if key_digest else OWNER
    return caller and placed(caller, tenant, namespace)


def _take_in(host: Host, caller: Caller, folder: Path) -> None:
    outbox = Outbox(folder)
    end_turns(folder, idle_seconds=0)
    for path in outbox.waiting():
        with suppress(*REFUSALS, ValueError):
            outbox.deliver([path], lambda body: host.run("store_turn", caller, json.loads(body)))


def _drop_refused(host: Host, caller: Caller, folder: Path, namespace: str) -> None:
    """Delete the refused turns of sessions that could read the namespace."""
    for path in Outbox(folder).refused():
        with suppress(FileNotFoundError, ValueError):
            project = not caller.namespace and json.loads(path.read_bytes()).get("project")
            if namespace in (host.access(caller).namespace, project):
                path.unlink()
