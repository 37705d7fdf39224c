"""Messages that still say what a person has forgotten, corrected or marked as outdated."""

from memory_server.access import Caller
from memory_server.access.audit import audit
from memory_server.core.fields import Name
from memory_server.forgetting.echoes import Retracted, withhold
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.changes import hidden_replies
from memory_server.operations.memories.shapes import Json, memory_line


class RepeatsRequest(Scoped):
    id: Name


@operation()
def list_repeats(host: Host, caller: Caller, request: RepeatsRequest) -> Json:
    """List what still says a memory's retracted wordings, and the replies hidden for them."""
    access = request.access(host, caller)
    memory = access.memory(request.id, deleted_too=access.sees_deleted)
    with host.database.snapshot() as connection:
        reading = Transaction(connection, None, None, None)
        found = Retracted(reading, [memory], host.index).echoes(access.reply_audience_ids())
    live = [echo for echo in found if echo.message.deleted_at is None]
    hidden = hidden_replies(access, memory) if access.sees_deleted else []
    return {
        "memories": [memory_line(echo.message, memory.content) for echo in live],
        "in_replies": any(echo.source_rows for echo in live),
        "hidden": [memory_line(message, memory.content) for message in hidden],
    }


@operation()
def hide_repeats(host: Host, caller: Caller, request: RepeatsRequest) -> dict[str, list[str]]:
    """Hide those of them that are replies' sentences, as forgetting the memory would."""
    access = request.access(host, caller)
    memory = access.memory(request.id, deleted_too=access.sees_deleted)
    access.require("delete", memory)
    with host.ledger.write(actor=access.agent_id) as transaction:
        found = Retracted(transaction, [memory], host.index).echoes(access.reply_audience_ids())
        echoes = withhold(transaction, found, [memory.row])
        audit(transaction.connection, access, "delete", "memory", *echoes.withheld)
    return {"withheld": echoes.withheld}
