"""Working out what a purge erases: what was named, what stands on it, and what quotes it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import select

from memory_server.access import Access
from memory_server.core.records import Memory
from memory_server.forgetting import stand_ins
from memory_server.forgetting.echoes import Echo, Retracted, sort_out
from memory_server.forgetting.repeats import Match
from memory_server.ledger import Transaction
from memory_server.ledger.rows import chunks, select_memories, told_elsewhere
from memory_server.ledger.tables.memories import audiences, derivations, memories

if TYPE_CHECKING:
    from memory_server.search import SearchIndex


@dataclass
class Reach:
    erased: list[Memory]  # each with only the text that is lost
    withheld: dict[str, str]  # by a message's id, that of its hidden version
    still_said_in: list[str]


def set_apart(
    index: "SearchIndex", transaction: Transaction, access: Access, named: Collection[Memory]
) -> Reach:
    """Hide the repeats of memories, and move what must outlast their purge to stand-ins."""
    own = {memory.row for memory in named}
    for memory in named:
        if memory.source == stand_ins.REST:
            transaction.delete(memory)  # which ties the hidden whole to it
    retracted = Retracted(transaction, named, index, gone=True)
    readable = access.reply_audience_ids()
    retracted.withhold_repeats(besides=readable)
    found = retracted.echoes(readable, thorough=True)
    found = [echo for echo in found if echo.message.row not in own]
    reach = Reach([], {}, sort_out(transaction, found, own).still_said_in)
    quotes = {}
    for echo in (each for each in found if each.source_rows):
        echo.withhold(transaction)
        if quoted := [text for text, match in echo.parts if match is Match.QUOTE]:
            quotes[echo.message.row] = "".join(quoted).strip()
    loose = stand_ins.cut_loose(transaction, own)
    rows = _with_derived(transaction, own | quotes.keys())
    reach.withheld = {
        message.id: message.id
        for message in loose
        if message.row not in rows and message.audience_id in readable
    }
    for echo in (each for each in found if each.message.row in quotes):
        if rest := _keep_the_rest(transaction, echo):
            reach.withheld[echo.message.id] = rest.id
    reach.erased = [memory for part in _loaded(transaction, sorted(rows)) for memory in part]
    for memory in reach.erased:
        memory.content = quotes.get(memory.row, memory.content)
    return reach


def repeated_in_projects(
    reading: Transaction, tenant: str, namespace: str
) -> tuple[list[Memory], list[Memory]]:
    """List those of a namespace's memories that a message in another namespace repeats or stands
    on, and the memories there that say one by themselves."""
    others = select(audiences.c.id).where(told_elsewhere(tenant, namespace))
    messages = select(memories.c.row).where(memories.c.audience_id.in_(others))
    if not (rows := reading.connection.scalars(messages).all()):
        return [], []
    stood_on = select(derivations.c.source_row).where(derivations.c.memory_row.in_(messages))
    found, repeated, also_said = set(reading.connection.scalars(stood_on)), [], {}
    held = select(memories.c.row).filter_by(tenant=tenant, namespace=namespace)
    for sources in _loaded(reading, reading.connection.scalars(held).all()):
        retracted = Retracted(reading, sources, gone=True)
        echoes = (retracted.echo(message) for part in _loaded(reading, rows) for message in part)
        for echo in filter(None, echoes):
            found |= echo.source_rows
            if not echo.source_rows and echo.message.deleted_at is None:
                also_said[echo.message.row] = echo.message
        repeated += [source for source in sources if source.row in found]
    return repeated, list(also_said.values())


def _loaded(transaction: Transaction, rows: Iterable[int]) -> Iterator[list[Memory]]:
    for part in chunks(rows):
        yield transaction.find(select_memories(memories.c.row.in_(part)).order_by(memories.c.row))


def _keep_the_rest(transaction: Transaction, echo: Echo) -> Memory | None:
    """Keep a quoting message's other sentences, hidden, unless a stand-in already has them."""
    message, text = echo.message, echo.without(Match.QUOTE)
    if not text or text in (m.content for m in stand_ins.other_versions(transaction, message)):
        return None
    reason = stand_ins.last_reason(transaction, message) or "delete"
    rest = transaction.delete(stand_ins.add_in_place_of(transaction, message, text), reason)
    return rest if reason == stand_ins.HIDDEN else None


def _with_derived(transaction: Transaction, rows: set[int]) -> set[int]:
    reached, new = set(rows), rows
    while new:
        made = (
            select(derivations.c.memory_row).where(derivations.c.source_row.in_(part))
            for part in chunks(new)
        )
        new = {row for query in made for row in transaction.connection.scalars(query)} - reached
        reached |= new
    return reached
