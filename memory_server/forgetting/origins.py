"""Telling where a reply could have had a memory from: its session, or a recall."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, select

from memory_server.core.records import Memory
from memory_server.forgetting.repeats import Origin
from memory_server.forgetting.stand_ins import REST, nearby
from memory_server.ledger import Transaction
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables.memories import memories, servings

_TURN = 8  # messages
TURN_SECONDS = 600  # from a recall until its turn is captured
_FOLLOWING = 200  # messages read after a memory or a recall; the index finds the rest

_column = memories.c
_AFTER_RECALL = (
    select(_column.row)
    .where(_column.audience_id.in_(bindparam("audiences")), _column.deleted_at.is_(None))
    .where(_column.created_at.between(bindparam("first"), bindparam("last")))
    .order_by(_column.created_at)
    .limit(_FOLLOWING)
)


def is_later(message: Memory, source: Memory) -> bool:
    if source.role and _session(message) == _session(source) and source.session_id:
        return message.position > source.position
    # A written memory has been known since it was written, though it may be dated later.
    known = source.occurred_at if source.role else min(source.occurred_at, source.created_at)
    return (message.occurred_at, message.row) > (known, source.row)


def _session(memory: Memory) -> tuple[int, str | None]:
    return memory.audience_id, memory.session_id


class Origins:
    """The sessions in which some memories were said, and the turns that they were served for."""

    def __init__(self, transaction: Transaction, sources: Collection[Memory]) -> None:
        self._transaction, self._sources = transaction, sources
        self._served: dict[int, list[tuple[str, float, float]]] = {m.row: [] for m in sources}
        self._by_session: dict[str | None, set[int]] = defaultdict(set)
        self._first_given: dict[tuple[int, str], float] = defaultdict(lambda: math.inf)
        self._by_place = {(*_session(m), m.position + 1): m.row for m in sources if m.role}
        self._loaded: dict[tuple[int, str | None, int], Memory] = {}
        self._prompts: dict[int, list[Memory]] = {}
        self.note(sources)
        for rows in chunks(self._served):
            chosen = select(servings).where(servings.c.memory_row.in_(rows))
            for row, session, asked_in, first, last in transaction.connection.execute(chosen):
                self._first_given[row, asked_in] = min(self._first_given[row, asked_in], first)
                # Without a session, only the time tells which turn a recall was for.
                span = (first if session else last, last + TURN_SECONDS)
                self._served[row].append((session, *span))
                self._by_session[session].add(row)

    def note(self, messages: Collection[Memory]) -> Collection[Memory]:
        """Keep messages that were read anyway, which spares `prompts` a query."""
        self._loaded |= {(*_session(m), m.position): m for m in messages if m.source != REST}
        return messages

    def prompts(self, reply: Memory) -> list[Memory]:
        """List the user's messages that a reply answers, the last first."""
        if reply.row not in self._prompts:
            last, before = (
                self._loaded.get((*_session(reply), reply.position - n)) for n in (1, 2)
            )
            known = last and before and (last.role, before.role) == ("user", "assistant")
            turn = [last] if last and known else nearby(self._transaction, reply, -_TURN, -1)
            prompts = self._prompts[reply.row] = []
            for said in reversed(turn):
                if said.role == "user" and (
                    not prompts or said.position >= prompts[-1].position - 1
                ):
                    prompts.append(said)
        return self._prompts[reply.row]

    def answered(self, message: Memory) -> int:
        """Return the row of the memory that a reply follows, or 0."""
        place = (*_session(message), message.position)
        return self._by_place.get(place, 0) if message.role == "assistant" else 0

    def maybe_served(self, message: Memory) -> set[int]:
        """List the rows of the memories that a message follows, or its session was served."""
        return self._by_session[message.session_id] | {self.answered(message)}

    def was_given(self, source: Memory, message: Memory) -> bool:
        """Tell whether a message's namespace holds a memory, or had recalled it by then."""
        first = self._first_given[source.row, message.namespace]
        return source.namespace == message.namespace or first <= message.created_at

    def of(self, source: Memory, message: Memory) -> Origin:
        if message.role != "assistant" or not is_later(message, source):
            return Origin.UNKNOWN
        for session, first, last in self._served[source.row]:
            if session in ("", message.session_id) and first <= message.created_at <= last:
                return Origin.SERVED if session else Origin.SESSION
        if not source.role or _session(message) != _session(source):
            was_served = source.row in self._by_session[message.session_id or None]
            return Origin.SESSION if was_served else Origin.UNKNOWN
        if message.position == source.position + 1:
            return Origin.SERVED
        return Origin.SESSION if source.session_id else Origin.UNKNOWN

    def following(self) -> set[int]:
        """List the messages that follow each memory in its session."""
        return self._after(max(_TURN, _FOLLOWING // len(self._sources)))

    def turns(self, audience_ids: Sequence[int]) -> set[int]:
        """List the messages of the turns in which each memory was said or recalled."""
        rows = self._after(_TURN)
        for session, first, last in (span for spans in self._served.values() for span in spans):
            turns = _AFTER_RECALL.filter_by(session_id=session) if session else _AFTER_RECALL
            where = {"audiences": audience_ids, "first": first, "last": last}
            rows.update(self._transaction.connection.scalars(turns, where))
        return rows

    def _after(self, count: int) -> set[int]:
        said = (source for source in self._sources if source.role)
        return {m.row for source in said for m in nearby(self._transaction, source, 1, count)}
