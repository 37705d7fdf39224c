"""Messages that still say what a person has forgotten, corrected or marked as outdated."""

from dataclasses import replace

from sqlalchemy import select

from dashboard.operations.shapes import line
from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.fields import Name
from memory_server.forgetting.echoes import find_echoes, withhold_echoes
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.ledger.tables.memories import revisions
from memory_server.operation import Scoped, operation
from memory_server.records import Memory
from memory_server.tools.shapes import Json


class RepeatsRequest(Scoped):
    id: Name


def _wrong(access: Access, memory: Memory) -> tuple[list[Memory], str]:
    """The wording that no longer holds, if there is one, and what of it is still true."""
    if memory.deleted_at is not None or memory.status == "outdated":
        return [memory], ""
    history = select(revisions.c.before).filter_by(memory_row=memory.row)
    for (before,) in access.ledger.database.read(history.order_by(revisions.c.id.desc())):
        if before.keys() & {"visibility", "fleet_id"}:  # what it said then, fewer could read
            break
        if "content" in before:
            return [replace(memory, content=before["content"])], memory.content
    return [], ""


@operation()
def list_repeats(host: Host, caller: Caller, request: RepeatsRequest) -> Json:
    """What still says a forgotten or outdated memory, or an edited one's last wording."""
    access = request.access(host, caller)
    memory = access.memory(request.id, deleted_too=access.sees_deleted)
    wrong, true = _wrong(access, memory)
    with host.database.snapshot() as connection:
        reading = Transaction(connection, None, None, None)
        found = find_echoes(host.index, reading, access, wrong, still_true=true)
    live = [(echo.message, reply) for echo, reply in found if echo.message.deleted_at is None]
    return {
        "memories": [line(message, wrong[0].content) for message, _ in live],
        "in_replies": any(reply for _, reply in live),
    }


@operation()
def hide_repeats(host: Host, caller: Caller, request: RepeatsRequest) -> dict[str, list[str]]:
    """Hide those of them that are replies' sentences, as forgetting the memory would."""
    access = request.access(host, caller)
    memory = access.memory(request.id, deleted_too=access.sees_deleted)
    access.require("delete", memory)
    wrong, true = _wrong(access, memory)
    with host.ledger.write(actor=access.agent_id) as transaction:
        echoes = withhold_echoes(host.index, transaction, access, wrong, still_true=true)
        audit(transaction.connection, access, "delete", "memory", *echoes.withheld)
    return {"withheld": echoes.withheld}
