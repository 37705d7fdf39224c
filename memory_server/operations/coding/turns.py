"""Storing one turn of a coding session."""

from dataclasses import replace
from itertools import count
from typing import Annotated, Literal

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.capture.turns import turn_stem
from memory_server.core.fields import Moment, Name, OptionalName
from memory_server.forgetting.tombstones import Purged, name_of
from memory_server.host import Host
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.operation import operation
from memory_server.operations.coding.everywhere import EVERYWHERE, move_rule
from memory_server.operations.project import InProject
from memory_server.text.display import one_line
from memory_server.text.messages import MAX_MESSAGE_CHARS, clean_text

_MOST_FILES, _MOST_COMMANDS, _ACTION_CHARS = 12, 6, 120
_RETRY_SECONDS = 1e-5  # a hook sends the same time again
_IMPORT_SECONDS = 60  # by which a transcript's time for a turn may differ from the hook's

Actions = Annotated[list[Annotated[str, Field(max_length=10_000)]], Field(max_length=1000)]


class TurnRequest(InProject):
    program: Name
    session_id: OptionalName = None
    role: Literal["user", "assistant"]
    text: str = Field(max_length=MAX_MESSAGE_CHARS)
    timestamp: Moment
    """Send the same one again to make a retry harmless."""
    files: Actions = Field(default_factory=list)
    """Those that were changed for this reply."""
    commands: Actions = Field(default_factory=list)


@operation()
def store_turn(host: Host, caller: Caller, request: TurnRequest) -> dict[str, list[str]]:
    """Record a prompt, or a final reply with the files changed and commands run for it."""
    here = request.caller(caller)
    access, role, at = request.access(host, here), request.role, request.timestamp
    messages = [
        {"role": role, "content": text, "timestamp": at, "id": turn_id}
        for text in (_record(request), request.text)
        if text and (turn_id := _new_id(access, request, text))
    ]
    if not messages:
        return {"ids": []}
    who = {"agent_id": request.agent_id, "session_id": request.session_id}
    how = {"trigger": f"hook:{request.program}", "wait": False, "defer": role == "user"}
    ids = host.run("store", here, {"messages": messages, **who, **how})["ids"]
    if ids and role == "user" and EVERYWHERE.match(request.text):
        own = host.access(caller, agent_id=request.agent_id).enrolled()
        move_rule(host, own, access.memory(ids[-1], deleted_too=True))
    return {"ids": ids}


def _record(request: TurnRequest) -> str:
    """Say what was done. Secrets go before a line is cut, as half of one is not recognised."""
    lines = []
    for label, every, most in (
        ("Files changed", request.files, _MOST_FILES),
        ("Commands run", request.commands, _MOST_COMMANDS),
    ):
        if distinct := list(dict.fromkeys(every)):
            shown = [one_line(clean_text(each), _ACTION_CHARS) for each in distinct[-most:]]
            rest = f" and {len(distinct) - most} more" if len(distinct) > most else ""
            lines.append(f"{label}: {', '.join(f'`{each}`' for each in shown)}{rest}")
    return "\n".join(lines)


def _new_id(access: Access, turn: TurnRequest, text: str) -> str | None:
    """Count on from the session's equal turns, purged ones too. None if it is one of those."""
    stem, at = turn_stem(turn.session_id or "", turn.role, text), turn.timestamp.timestamp()
    equal = access.ledger.find(
        select_memories(
            memories.c.tenant == access.tenant,
            memories.c.namespace == access.namespace,
            memories.c.external_id.between(f"{stem}0", f"{stem}999999999"),
        )
    )
    for old in equal:
        by_hook = (old.source or "").startswith("hook:")
        if abs(old.occurred_at - at) < (_RETRY_SECONDS if by_hook else _IMPORT_SECONDS):
            return None
    said = replace(access.blank_memory(), content=clean_text(text, turn.role), role=turn.role)
    with access.ledger.database.snapshot() as connection:
        purged = Purged(connection, [said]).stones
    for stone in purged:
        is_retyped = at > stone.created_at
        if abs(stone.occurred_at - at) < (_RETRY_SECONDS if is_retyped else _IMPORT_SECONDS):
            return None
    taken = {name_of(old.external_id) for old in equal} | {stone.name for stone in purged}
    return next(name for n in count(1) if name_of(name := f"{stem}{n}") not in taken)
