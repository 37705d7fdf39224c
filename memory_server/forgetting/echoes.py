"""Withholding the replies that repeat a forgotten memory.

Such a reply is deleted whole, as if derived from the memory, so it returns when that is restored.
Meanwhile its other sentences stand in its place, as a memory of their own."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, exists, select, update

from memory_server.access import Access
from memory_server.errors import Unavailable
from memory_server.forgetting.repeats import (
    Certainty,
    Sentence,
    Statement,
    question_in,
    sentences_of,
    statements_of,
)
from memory_server.forgetting.tombstones import leave_tombstones
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, chunks, select_memories
from memory_server.ledger.tables.memories import audiences, derivations, memories, revisions
from memory_server.records import Memory
from memory_server.search.terms import text_terms

if TYPE_CHECKING:
    from memory_server.search import SearchIndex

REST = "rest of a message"  # the source of what stands in for a withheld one

_TURN = 8  # messages
_CANDIDATES = 100
_OPENING = 2  # sentences
_LATE_SECONDS, _LATE_FACTS = 3600, 10
_ASKS_TO_FORGET = re.compile(
    r"(?<!n't )(?<!not )(?<!never )\b(?:forget|erase|delete)\b|(?<![别要])忘[掉记]|删[掉除]", re.I
)

_column = memories.c
_NEARBY = select_memories(
    _column.audience_id == bindparam("audience"),
    _column.position.between(bindparam("first"), bindparam("last")),
).order_by(_column.position)
_OF_NAMESPACE = select(audiences.c.id).filter_by(
    tenant=bindparam("tenant"), namespace=bindparam("namespace")
)
_JUST_DELETED = (
    select(_column.row)
    .where(_column.audience_id.in_(_OF_NAMESPACE), _column.deleted_at > bindparam("since"))
    .order_by(_column.deleted_at.desc())
    .limit(_CANDIDATES)
)
_BY_A_CALLER = exists().where(
    revisions.c.memory_row == _column.row, revisions.c.reason.in_(("delete", "bulk_delete"))
)


@dataclass
class Echoes:
    """By id."""

    withheld: list[str] = field(default_factory=list)
    still_said_in: list[str] = field(default_factory=list)  # sources of their own, which stay

    def note(self) -> str:
        """For whoever asked to forget."""
        withheld = f" Repeats of it are hidden in {len(self.withheld)} more." * bool(self.withheld)
        others = ", ".join(self.still_said_in)
        return withheld + (f" These also say it, and stay: {others}" if others else "")


@dataclass
class _Echo:
    message: Memory
    sentences: list[tuple[Sentence, Certainty]]
    source_rows: set[int]

    def without(self, certainty: Certainty) -> str:
        """Empty if next to nothing is left."""
        kept = [sentence for sentence, found in self.sentences if found < certainty]
        enough = sum(len(sentence.terms) for sentence in kept) > 1
        return "".join(sentence.text for sentence in kept).strip() if enough else ""


class _Facts:
    """What some forgotten memories stated. An assistant, a tool or a summary only passes on."""

    def __init__(self, transaction: Transaction, forgotten: Iterable[Memory]) -> None:
        self._transaction = transaction
        self.sources = [
            m
            for m in forgotten
            if m.role in (None, "user") and m.memory_type not in ("summary", "insight")
        ]
        self._of_row = {
            m.row: list(statements_of(m.content, written=m.role is None)) for m in self.sources
        }
        self.chased = [(row, s) for row, each in self._of_row.items() for s in each if s.is_fact]
        self._by_term: dict[int, list[tuple[int, Statement]]] = defaultdict(list)
        for row, fact in self.chased:
            for term in fact.codes or fact.values or fact.terms:
                self._by_term[term].append((row, fact))
        self._turns = {
            (m.session_id, m.position + step) for m in self.sources for step in range(1, _TURN + 1)
        }

    def echo(self, message: Memory) -> _Echo | None:
        follows = (message.session_id, message.position) in self._turns
        if not follows and self._by_term.keys().isdisjoint(text_terms(message.content)):
            return None
        prompts = _prompts(self._transaction, message)
        asked = question_in(prompts[0].content if prompts else "")
        answered = [(p.row, each) for p in prompts for each in self._of_row.get(p.row, ())]
        by_assistant = message.role == "assistant"
        echo = _Echo(message, [], set())
        for at, sentence in enumerate(sentences_of(message.content)):
            near = {each for term in sentence.terms for each in self._by_term.get(term, ())}
            found = [(row, each.in_reply(sentence, at < _OPENING)) for row, each in answered]
            found += [(row, each.elsewhere(sentence, asked, by_assistant)) for row, each in near]
            echo.source_rows.update(row for row, certainty in found if certainty)
            echo.sentences.append((sentence, max((c for _, c in found), default=Certainty.NO)))
        return echo if echo.source_rows else None


def _nearby(transaction: Transaction, memory: Memory, first: int, last: int) -> list[Memory]:
    """Of its session, by their distance from it."""
    span = {"first": memory.position + first, "last": memory.position + last}
    session = _NEARBY.where(_column.session_id == memory.session_id)
    return transaction.find(session, {"audience": memory.audience_id, **span})


def _prompts(transaction: Transaction, message: Memory) -> list[Memory]:
    """The user's messages that a reply answers."""
    before = reversed(
        _nearby(transaction, message, -_TURN, -1) if message.role == "assistant" else []
    )
    return list(takewhile(_is_users, dropwhile(lambda m: not _is_users(m), before)))


def _is_users(memory: Memory) -> bool:
    return memory.role == "user"


def _may_withhold(echo: _Echo) -> bool:
    """A person's own words stay, except where they repeat the fact to have it forgotten."""
    repeating = (sentence.text for sentence, found in echo.sentences if found)
    asking = _is_users(echo.message) and all(map(_ASKS_TO_FORGET.search, repeating))
    return asking or echo.message.role == "assistant"


def _candidates(
    index: "SearchIndex", transaction: Transaction, access: Access, facts: _Facts, erase: bool
) -> Iterator[Memory]:
    """What follows each source, what shares its words, and deleted replies, which may return."""
    readable = access.audience_ids()
    deleted = select(_column.row).where(
        _column.audience_id.in_(readable), ~LIVE, _column.role == "assistant"
    )
    newest = deleted.order_by(_column.deleted_at.desc()).limit(None if erase else _CANDIDATES)
    rows = set(transaction.connection.scalars(newest))
    for source in filter(_is_users, facts.sources):
        rows.update(message.row for message in _nearby(transaction, source, 1, _TURN))
    wordings = [fact.terms for _, fact in facts.chased]
    count = 5 + _CANDIDATES // (len(wordings) or 1)
    with suppress(Unavailable):  # the index is being built, which must not hold up forgetting
        rows |= index.rows_sharing(wordings, readable, count)
    for part in chunks(sorted(rows)):
        yield from transaction.find(select_memories(_column.row.in_(part)).order_by(_column.row))


def withhold_echoes(
    index: "SearchIndex",
    transaction: Transaction,
    access: Access,
    forgotten: Collection[Memory],
    *,
    erase: bool = False,
) -> Echoes:
    """With `erase`, sure echoes are left to go with the purge of `forgotten`, and likely ones are
    cut loose from it, so that they can be restored. Only those are then listed as withheld."""
    facts, echoes = _Facts(transaction, forgotten), Echoes()
    own = {memory.row for memory in forgotten}
    origins = _sources(transaction, *own)  # they stay, or neither could be restored first
    for message in list(_candidates(index, transaction, access, facts, erase)):
        if message.row in own or not (echo := facts.echo(message)):
            continue
        live = message.deleted_at is None
        if _may_withhold(echo) and message.row not in origins:
            _withhold(transaction, echo)
            if not erase and live:
                echoes.withheld.append(message.id)
            elif erase and (unsure := _keep_what_is_unsure(transaction, echo, own)):
                echoes.withheld.append(unsure.id)
        elif live and own.isdisjoint(_sources(transaction, message.row)):
            echoes.still_said_in.append(message.id)
    return echoes


def withhold_late_echoes(transaction: Transaction, access: Access, added: Sequence[Memory]) -> None:
    """The turn in which a fact is forgotten is captured afterwards, and tends to name the fact."""
    if not any(m.role == "assistant" or _ASKS_TO_FORGET.search(m.content) for m in added):
        return
    since = transaction.now - _LATE_SECONDS
    where = {"tenant": access.tenant, "namespace": access.namespace, "since": since}
    if not (rows := transaction.connection.scalars(_JUST_DELETED, where).all()):
        return
    asked_for = select_memories(_column.row.in_(rows), _BY_A_CALLER)
    forgotten = transaction.find(asked_for.order_by(_column.deleted_at.desc()).limit(_LATE_FACTS))
    facts = _Facts(transaction, (m for m in forgotten if access.permits("read", m)))
    for message in added if facts.sources else ():
        if (echo := facts.echo(message)) and _may_withhold(echo):
            prompts = _prompts(transaction, message)
            if not any(p.deleted_at is None and facts.echo(p) for p in prompts):  # told again
                _withhold(transaction, echo)


def _sources(transaction: Transaction, *rows: int) -> set[int]:
    cited = select(derivations.c.source_row).where(derivations.c.memory_row.in_(rows))
    return set(transaction.connection.scalars(cited))


def _withhold(transaction: Transaction, echo: _Echo) -> None:
    message = echo.message
    if new_sources := echo.source_rows - _sources(transaction, message.row):
        transaction.derive(message, new_sources)
    if message.deleted_at is None:
        transaction.delete(message, "repeats a forgotten memory")
        if rest := echo.without(Certainty.LIKELY):
            _add_in_place_of(transaction, message, rest, deleted_at=None)


def _keep_what_is_unsure(transaction: Transaction, echo: _Echo, purged: set[int]) -> Memory | None:
    found = {certainty for _, certainty in echo.sentences}
    if Certainty.SURE not in found:
        ties = (derivations.c.memory_row == echo.message.row, derivations.c.source_row.in_(purged))
        transaction.connection.execute(delete(derivations).where(*ties))
        return echo.message
    if Certainty.LIKELY in found and (text := echo.without(Certainty.SURE)):
        return _add_in_place_of(transaction, echo.message, text, deleted_at=transaction.now)
    return None


def _add_in_place_of(
    transaction: Transaction, message: Memory, text: str, deleted_at: float | None
) -> Memory:
    rest = replace(message, id="", external_id=None, title=None, metadata={}, source=REST)
    rest.content, rest.deleted_at = text, deleted_at
    transaction.add([rest])
    placing = update(memories).where(_column.row == rest.row).values(position=message.position)
    transaction.connection.execute(placing)
    return rest


class Forgetting:
    """Watches the ledger for every restore and every purge."""

    def changed(self, transaction: Transaction, old: Memory, new: Memory) -> bool:
        if new.role and old.deleted_at is not None and new.deleted_at is None:
            for other in _nearby(transaction, new, 0, 0):
                stand_in = REST in (other.source, new.source) and other.row != new.row
                if stand_in and other.deleted_at is None:
                    transaction.delete(other, "the whole message is back")
            transaction.connection.execute(delete(derivations).filter_by(memory_row=new.row))
        return False

    def purging(self, transaction: Transaction, rows: Collection[int]) -> None:
        leave_tombstones(transaction, rows)
