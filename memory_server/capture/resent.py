"""Telling resent history from new messages, for clients that send no ids."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from memory_server.forgetting.stand_ins import REST
from memory_server.forgetting.tombstones import Purged, look_of
from memory_server.ledger import Transaction
from memory_server.ledger.rows import by_session
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import content_hash
from memory_server.records import Memory

_SAME_MOMENT_SECONDS = 60  # hosts stamp one message slightly differently in different places
_TELLING_CHARS = 40  # people repeat shorter exchanges word for word
_SHORT_REPLY_CHARS = 16
_STARTS_TRIED = 4
_LOOK_BACK = 200  # stored messages compared, beyond the length of the request
_RETRY_SECONDS = 3600  # one exchange that comes again later than this was said again

_SESSION_END = by_session(
    select(*memories.c["row", "role", "speaker", "content_hash"])
    .add_columns(*memories.c["occurred_at", "created_at", "deleted_at"])
    .where(
        memories.c.audience_id == bindparam("audience"),
        memories.c.agent_id.is_not_distinct_from(bindparam("agent")),
        memories.c.role.is_not(None),
        memories.c.source.is_distinct_from(REST),
    )
    .order_by(memories.c.position.desc())
    .limit(bindparam("count"))
)


class Said(NamedTuple):
    fingerprint: Hashable
    at: float | None  # None where the caller gave no time
    chars: int = 0
    if_purged: tuple[Hashable, ...] = ()  # the fingerprints that its tombstone could have

    @property
    def fingerprints(self) -> tuple[Hashable, ...]:
        return self.fingerprint, *self.if_purged


def find_resent(transaction: Transaction, said: Sequence[Memory], purged: Purged) -> set[int]:
    """Deleted and purged messages are compared too, so that a resend does not bring one back."""
    if all(memory.external_id for memory in said):
        return set()
    where = {
        "audience": transaction.audience_of(said[0]),
        "agent": said[0].agent_id,
        "session": said[0].session_id,
        "count": len(said) + _LOOK_BACK,
    }
    session_end = _SESSION_END[said[0].session_id is not None]
    rows = transaction.connection.execute(session_end, where).all()
    known: list[tuple[Any, Hashable, bool]] = [
        *((row, (row.role, row.speaker, row.content_hash), bool(row.deleted_at)) for row in rows),
        *((stone, look_of(stone), True) for stone in purged.of_session(said[0])),
    ]
    if len(said) <= 2:
        known = [each for each in known if _may_be_retried(transaction, said, each[0], each[2])]
    stored = [
        Said(fingerprint, None if row.occurred_at == row.created_at else row.occurred_at)
        for row, fingerprint, _ in sorted(known, key=lambda each: each[0].row)
    ]
    incoming = [
        Said(
            (m.role, m.speaker, content_hash(m.content)),
            m.occurred_at or None,
            len(m.content),
            purged.looks(m),
        )
        for m in said
    ]
    return _runs(incoming, stored)


def _may_be_retried(transaction: Transaction, said: Sequence[Memory], old: Any, gone: bool) -> bool:
    """One exchange is no transcript, so only a retry repeats it. What is gone may be told again."""
    if times := [memory.occurred_at for memory in said if memory.occurred_at]:
        return not gone or bool(min(times) <= old.occurred_at)
    return transaction.now - old.created_at < _RETRY_SECONDS and (len(said) == 2 or not gone)


def _same(one: Said, other: Said) -> bool:
    if other.fingerprint not in one.fingerprints:
        return False
    return one.at is None or other.at is None or abs(one.at - other.at) < _SAME_MOMENT_SECONDS


def _runs(incoming: Sequence[Said], stored: Sequence[Said]) -> set[int]:
    """Indices of `incoming` that repeat runs of `stored`, the end of the same session.

    In doubt a message counts as new: a duplicate costs less than a loss.
    """
    if len(incoming) == 1 and incoming[0].chars < _SHORT_REPLY_CHARS:
        exact = incoming[0].at is not None and any(incoming[0][:2] == old[:2] for old in stored)
        return {0} if exact else set()

    places = defaultdict(list)
    for place, said in enumerate(stored):
        places[said.fingerprint].append(place)

    def run_length(index: int, place: int) -> int:
        length, most = 0, min(len(incoming) - index, len(stored) - place)
        while length < most and _same(incoming[index + length], stored[place + length]):
            length += 1
        return length

    resent: set[int] = set()
    index = floor = 0
    while index < len(incoming) and floor < len(stored):
        tried: set[int] = set()
        for starts in map(places.__getitem__, incoming[index].fingerprints):
            first = bisect_left(starts, floor)
            tried.update(starts[first : first + _STARTS_TRIED], starts[-_STARTS_TRIED:])
        runs = ((run_length(index, place), place) for place in tried if place >= floor)
        length, place = max(runs, default=(0, 0))
        run = range(index, index + length)
        telling = sum(incoming[each].chars for each in run) >= _TELLING_CHARS
        reaches_end = place + length == len(stored)
        if length and (
            length >= 3
            or (length == 2 and (telling or reaches_end or index == place == 0))
            or (reaches_end and index == 0)
            or (telling and (reaches_end or bool(resent)))
            or (incoming[index].at is not None and incoming[index].at == stored[place].at)
        ):
            resent.update(run)
            index, floor = index + length, place + length
        else:
            index += 1
    return resent
