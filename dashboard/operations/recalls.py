"""Reading the log of recalls, against the ledger as it is now."""

from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import func, select

from dashboard.operations.common import Scoped, line
from dashboard.recall_log import PER_NAMESPACE, PROMPT_CHARS, Entry, log_of
from memory_server.access import Access, Caller
from memory_server.host import Host
from memory_server.ledger.tables.memories import changes, memories
from memory_server.operation import operation
from memory_server.records import iso_time
from memory_server.tools.shapes import Json

_MOST_FORGETS = 500


class RecallsRequest(Scoped):
    limit: int = Field(20, ge=0, le=PER_NAMESPACE)


@operation()
def recent_recalls(host: Host, caller: Caller, request: RecallsRequest) -> Json:
    """What this server lately recalled in a namespace, and how long that took."""
    access = request.access(host, caller)
    readable = {audience.id for audience in access.audiences()}
    logged = log_of(host).of(access.tenant, access.namespace) if readable else []
    entries = [entry for entry in logged if _may_see(access, entry, readable)]
    shown = entries[: request.limit]
    live = host.ledger.by_rows({row for entry in shown for row, _, _ in entry.given})
    prompts = _prompts(host, shown, readable)
    times = sorted(entry.seconds * 1000 for entry in entries)
    recalls = [
        {
            "at": iso_time(entry.at),
            "agent_id": entry.agent_id,
            "prompt": prompt,
            "answered_by": entry.answered_by,
            "ms": entry.seconds * 1000,
            "memories": [
                line(memory, entry.prompt) | {"score": score, "edited": memory.version != version}
                for row, version, score in entry.given
                if (memory := live.get(row)) and memory.audience_id in readable
            ],
        }
        for entry, prompt in zip(shown, prompts, strict=True)
    ]
    return {
        "recalls": recalls,
        "count": len(times),
        "p50_ms": times[len(times) // 2] if times else None,
        "p95_ms": times[int(len(times) * 0.95)] if times else None,
    }


def _may_see(access: Access, entry: Entry, readable: set[int]) -> bool:
    """An agent sees its own. The tenant sees all but those that gave a private memory."""
    own = access.agent_id is not None and entry.agent_id == access.agent_id
    oversees = access.agent_id is None and access.sees_deleted
    return (own or oversees) and entry.audience_ids <= readable


def _prompts(host: Host, entries: Sequence[Entry], readable: set[int]) -> list[str | None]:
    """A prompt is often stored as a message next. Forgetting that withholds the prompt too, as
    does any purge, after which there is nothing left to compare it with."""
    if not entries:
        return []
    deleted = memories.c.row.is_(None) | memories.c.deleted_at.is_not(None)
    gone = host.database.read(
        select(changes.c.seq, func.substr(memories.c.content, 1, PROMPT_CHARS))
        .outerjoin(memories, memories.c.row == changes.c.row)
        .where(changes.c.audience_id.in_(readable), changes.c.kind == "forget", deleted)
        .where(changes.c.seq > min(entry.head for entry in entries))
        .limit(_MOST_FORGETS)
    )

    def withheld(entry: Entry) -> bool:
        return len(gone) == _MOST_FORGETS or any(
            seq > entry.head and (text is None or text in entry.prompt or entry.prompt in text)
            for seq, text in gone
        )

    return [None if withheld(entry) else entry.prompt for entry in entries]
