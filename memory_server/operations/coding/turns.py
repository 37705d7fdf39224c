"""Storing one turn of a coding session."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.capture.turns import turn_stem
from memory_server.core.fields import Moment, Name, OptionalName
from memory_server.core.records import Memory
from memory_server.forgetting.stand_ins import add_in_place_of
from memory_server.host import Host
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.operation import operation
from memory_server.operations.project import InProject, note_given
from memory_server.text.display import one_line
from memory_server.text.messages import MAX_MESSAGE_CHARS, clean_text

# The rest of its line or, where that is empty, the paragraph below.
EVERYWHERE = re.compile(r"\s*(everywhere:(?:[ \t]*\S.*|\s*(?:\n[ \t]*\S.*)+))", re.IGNORECASE)

_MOST_FILES, _MOST_COMMANDS, _ACTION_CHARS = 12, 6, 120
_RULE_CHARS = 2000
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
        if text
        and (turn_id := _new_id(access, turn_stem(request.session_id or "", role, text), at))
    ]
    if not messages:
        return {"ids": []}
    who = {"agent_id": request.agent_id, "session_id": request.session_id}
    how = {"trigger": f"hook:{request.program}", "wait": False, "defer": role == "user"}
    ids = host.run("store", here, {"messages": messages, **who, **how})["ids"]
    if ids and role == "user" and EVERYWHERE.match(request.text):
        _move_rule(host, caller, request, access.memory(ids[-1], deleted_too=True))
    return {"ids": ids}


def _move_rule(host: Host, caller: Caller, request: TurnRequest, prompt: Memory) -> None:
    """Move the rule that opens a prompt to the user's own memory, so that there is one place to
    correct it. The rest of the prompt stays, and the whole is purged with the rule."""
    if not (rule := EVERYWHERE.match(prompt.content)):
        return
    text = rule[1][:_RULE_CHARS]
    fields = {"content": text, "memory_type": "preference", "agent_id": request.agent_id}
    written = host.run("write_memory", caller, fields | {"reference_datetime": request.timestamp})
    note_given(host, request.caller(caller), written, request.session_id)
    [kept] = host.ledger.by_ids([written.get("existing_id") or written["id"]]).values()
    if prompt.deleted_at is None:
        with host.ledger.write(actor=prompt.agent_id) as transaction:
            transaction.delete(prompt, "its rule holds everywhere")
            transaction.derive(prompt, [kept.row])
            if rest := prompt.content[rule.start(1) + len(text) :].strip():
                add_in_place_of(transaction, prompt, rest)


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


def _new_id(access: Access, stem: str, at: datetime) -> str | None:
    """Count on from the session's equal turns. None if this very one is stored already."""
    equal = access.ledger.find(
        select_memories(
            memories.c.tenant == access.tenant,
            memories.c.namespace == access.namespace,
            memories.c.external_id.between(f"{stem}0", f"{stem}999999999"),
        )
    )
    for old in equal:
        by_hook = (old.source or "").startswith("hook:")
        if abs(old.occurred_at - at.timestamp()) < (1e-5 if by_hook else _IMPORT_SECONDS):
            return None
    taken = {old.external_id for old in equal}
    return next(name for n in range(1, len(equal) + 2) if (name := f"{stem}{n}") not in taken)
