"""Withholding the repeats that are captured after a memory was forgotten, purged or corrected."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from sqlalchemy import bindparam, func, or_, select, union_all

from memory_server.access import Access
from memory_server.core.projects import OWN, PREFIX
from memory_server.core.records import OWN_UPDATE, Memory
from memory_server.forgetting.echoes import DECIDED, Retracted
from memory_server.forgetting.recent_purges import (
    COVERED_SECONDS,
    MOST_FACTS,
    MOST_JUDGED,
    RecentPurges,
)
from memory_server.forgetting.words import Wording
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories, revisions, servings
from memory_server.text.terms import text_terms

if TYPE_CHECKING:
    from memory_server.search import SearchIndex

_LOOK_BACK = 200  # messages
_COMPARED_CHARS = 300

_column = memories.c
_REASONS = ("delete", "bulk_delete", OWN_UPDATE, *DECIDED)
_NO_REPLY = or_(_column.role.is_(None), _column.role == "user")
_CHANGES = (
    select(revisions.c.memory_row, revisions.c.at.label("at"))
    .add_columns(func.substr(_column.content, 1, _COMPARED_CHARS))
    .join(memories, _column.row == revisions.c.memory_row)
    .where(_NO_REPLY)
    .filter_by(tenant=bindparam("tenant"))
    .where(or_(_column.namespace == bindparam("namespace"), _column.namespace == bindparam("own")))
)
# Joined to an empty text, the reason has no index, and the planner starts from the session.
_OF_ANY_AGE = _CHANGES.where(or_(*(revisions.c.reason + "" == each for each in _REASONS)))
_CHANGED = (
    union_all(
        _CHANGES.where(
            or_(*(revisions.c.reason == each for each in _REASONS)),
            revisions.c.at > bindparam("since"),
        ),
        _OF_ANY_AGE.where(
            _column.audience_id == bindparam("audience"),
            _column.session_id == bindparam("session"),
            _column.position > bindparam("position"),
        ),
        _OF_ANY_AGE.join(servings, servings.c.memory_row == _column.row).where(
            servings.c.session_id == bindparam("session")
        ),
    )
    .order_by(revisions.c.at.label("at").desc())
    .limit(MOST_FACTS)
)
_SAID_SINCE = (
    select_memories(_column.audience_id == bindparam("audience"), LIVE, _NO_REPLY)
    .where(_column.created_at >= bindparam("since"))
    .order_by(_column.created_at.desc())
    .limit(_LOOK_BACK)
)


class _Change(NamedTuple):
    row: int
    at: float
    content: str


_Fact = TypeVar("_Fact", _Change, Memory)


def withhold_late_echoes(
    transaction: Transaction,
    access: Access,
    written: Sequence[Memory],
    index: "SearchIndex | None" = None,
    purges: RecentPurges | None = None,
) -> list[Memory]:
    """Hide and return those of one session's new messages that repeat what no longer holds.

    A model keeps seeing what was said in its session or served to it, so that counts at any age."""
    if not written:
        return []
    places = {access.namespace, _own(access)}
    purged = [m for place in places for m in purges.of(access.tenant, place)] if purges else []
    if not (changes := _changes(transaction, access, written[0])) and not purged:
        return []
    changed_at = {each.row: each.at for each in _likeliest(changes, written)}
    purged = _likeliest(purged[::-1], written)
    changed = transaction.find(select_memories(_column.row.in_(changed_at))) + purged
    purged_at = {memory.row: memory.deleted_at or 0 for memory in purged}
    changed_at |= purged_at
    known = (m for m in changed if replace(access, namespace=m.namespace).permits("read", m))
    retracted = Retracted(transaction, known, index)
    echoes = [echo for echo in map(retracted.echo, written) if echo and echo.source_rows]
    audience = written[0].audience_id
    repeated = {row for echo in echoes for row in echo.source_rows}
    told = {
        source.row
        for source in changed
        if source.row in repeated
        and _is_told_again(transaction, index, source, audience, changed_at[source.row])
    }
    for echo in echoes:
        echo.source_rows -= told
        if echo.source_rows & purged_at.keys():  # no restore of a source may bring it back
            replace(echo, source_rows=set()).withhold(transaction)
        elif echo.source_rows:
            echo.withhold(transaction)
    return [echo.message for echo in echoes if echo.source_rows]


def _own(access: Access) -> str:
    """Name the user's own namespace, which a project reads too."""
    return OWN if access.namespace.startswith(PREFIX) else access.namespace


def _likeliest(facts: list[_Fact], written: Sequence[Memory]) -> list[_Fact]:
    """Choose those with most of their words in the new messages, and else the first."""
    if len(facts) <= MOST_JUDGED:
        return facts
    said = {term for message in written for term in text_terms(message.content)}

    def shared(fact: _Fact) -> float:
        terms = set(text_terms(fact.content[:_COMPARED_CHARS]))
        return len(terms & said) / (len(terms) + 1)

    return nlargest(MOST_JUDGED, facts, key=shared)


def _changes(transaction: Transaction, access: Access, first: Memory) -> list[_Change]:
    """List the last change of each memory that a message could repeat, newest first."""
    where = {
        "tenant": access.tenant,
        "namespace": access.namespace,
        "own": _own(access),
        "since": transaction.now - COVERED_SECONDS,
        "audience": first.audience_id,
        "session": first.session_id,
        "position": first.position - _LOOK_BACK,
    }
    changes: dict[int, _Change] = {}
    for change in map(_Change._make, transaction.connection.execute(_CHANGED, where).all()):
        changes.setdefault(change.row, change)
    return list(changes.values())


def _is_told_again(
    transaction: Transaction,
    index: "SearchIndex | None",
    source: Memory,
    audience: int,
    since: float,
) -> bool:
    """Tell whether, in this audience or its own, a user has said it since or a written memory has
    all of its words."""
    retracted, terms = Retracted(transaction, [source], index), Wording(source.content).terms.keys()
    places = ({"audience": each, "since": since} for each in {audience, source.audience_id})
    for memory in (each for place in places for each in transaction.find(_SAID_SINCE, place)):
        if memory.row == source.row or not retracted.echo(memory):
            continue
        said = Wording(memory.content)
        states = not retracted.is_request(memory) if memory.role else terms <= said.said
        if states and not said.asks:
            return True
    return False
