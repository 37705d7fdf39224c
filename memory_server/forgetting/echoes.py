"""Finding and withholding the replies that repeat a forgotten memory."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, exists, select

from memory_server.access import Access
from memory_server.errors import Unavailable
from memory_server.forgetting.facts import TURN, Echo, Facts, is_users
from memory_server.forgetting.repeats import Certainty
from memory_server.forgetting.stand_ins import add_in_place_of, hide, nearby, sources_of
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, chunks, select_memories
from memory_server.ledger.tables.memories import audiences, derivations, memories, revisions
from memory_server.records import Memory

if TYPE_CHECKING:
    from memory_server.search import SearchIndex

_CANDIDATES = 100
_LATE_SECONDS, _LATE_FACTS = 3600, 10
_ASKS_TO_FORGET = re.compile(
    r"(?<!n['’]t )(?<!not )(?<!never )(?<!\bI )(?<!always )(?<!often )\b(?:forget|erase|delete)\b"
    r"|(?<![别要])忘[掉记]|删[掉除]",
    re.IGNORECASE,
)

_column = memories.c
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
_ASKED_FOR = (
    select_memories(_column.row.in_(bindparam("rows")), _BY_A_CALLER)
    .order_by(_column.deleted_at.desc())
    .limit(_LATE_FACTS)
)
_SAID_SINCE = (
    select_memories(_column.audience_id == bindparam("audience"), LIVE, _column.role == "user")
    .where(_column.created_at > bindparam("since"))
    .order_by(_column.created_at.desc())
    .limit(_CANDIDATES)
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


def _may_withhold(facts: Facts, echo: Echo) -> bool:
    """A person's own words stay, except where they repeat the fact to have it forgotten."""
    repeating = (sentence.text for sentence, found in echo.sentences if found)
    asking = is_users(echo.message) and all(map(_ASKS_TO_FORGET.search, repeating))
    return (asking or echo.message.role == "assistant") and facts.reach(echo)


def _withhold(transaction: Transaction, echo: Echo) -> None:
    hide(transaction, echo.message, echo.without(Certainty.LIKELY), echo.source_rows)


def _candidates(
    index: "SearchIndex", transaction: Transaction, access: Access, facts: Facts, erase: bool
) -> Iterator[Memory]:
    """What follows each source, what shares its words, and deleted replies, which may return."""
    readable = access.audience_ids()
    deleted = select(_column.row).where(
        _column.audience_id.in_(readable), ~LIVE, _column.role == "assistant"
    )
    newest = deleted.order_by(_column.deleted_at.desc()).limit(None if erase else _CANDIDATES)
    rows = set(transaction.connection.scalars(newest) if facts.chased else ())
    for source in filter(is_users, facts.sources.values()):
        rows.update(message.row for message in nearby(transaction, source, 1, TURN))
    wordings = [fact.terms for _, fact in facts.chased]
    count = 5 + _CANDIDATES // (len(wordings) or 1)
    with suppress(Unavailable):  # the index is being built, which must not hold up forgetting
        rows |= index.rows_sharing(wordings, readable, count)
    for part in chunks(sorted(rows), 500):
        yield from transaction.find(select_memories(_column.row.in_(part)).order_by(_column.row))


def find_echoes(
    index: "SearchIndex",
    transaction: Transaction,
    access: Access,
    forgotten: Collection[Memory],
    *,
    erase: bool = False,
    still_true: str = "",
) -> list[tuple[Echo, bool]]:
    """Each with whether it is one to withhold. This changes nothing."""
    facts, own = Facts(transaction, forgotten, still_true), {memory.row for memory in forgotten}
    if not facts.sources:
        return []
    cited = select(derivations.c.source_row).where(derivations.c.memory_row.in_(own))
    origins = set(transaction.connection.scalars(cited))  # they stay, or neither could be restored
    return [
        (echo, _may_withhold(facts, echo) and message.row not in origins)
        for message in _candidates(index, transaction, access, facts, erase)
        if message.row not in own and (echo := facts.echo(message))
    ]


def withhold_echoes(
    index: "SearchIndex",
    transaction: Transaction,
    access: Access,
    forgotten: Collection[Memory],
    *,
    erase: bool = False,
    still_true: str = "",
) -> Echoes:
    """With `erase`, sure echoes are left to go with the purge of `forgotten`, and likely ones are
    cut loose from it, so that they can be restored. Only those are then listed as withheld."""
    echoes, own = Echoes(), {memory.row for memory in forgotten}
    found = find_echoes(index, transaction, access, forgotten, erase=erase, still_true=still_true)
    for echo, to_withhold in found:
        message, live = echo.message, echo.message.deleted_at is None
        if to_withhold:
            _withhold(transaction, echo)
            if not erase and live:
                echoes.withheld.append(message.id)
            elif erase and (unsure := _keep_what_is_unsure(transaction, echo, own)):
                echoes.withheld.append(unsure.id)
        elif live and own.isdisjoint(source.row for source in sources_of(transaction, message)):
            echoes.still_said_in.append(message.id)
    return echoes


def withhold_late_echoes(
    transaction: Transaction, access: Access, added: Sequence[Memory]
) -> list[Memory]:
    """The turn in which a fact is forgotten is captured afterwards, and tends to name the fact.
    Returns those of `added` that are hidden."""
    doubtful = [m for m in added if m.role == "assistant" or _ASKS_TO_FORGET.search(m.content)]
    since = transaction.now - _LATE_SECONDS
    where = {"tenant": access.tenant, "namespace": access.namespace, "since": since}
    if not doubtful or not (rows := transaction.connection.scalars(_JUST_DELETED, where).all()):
        return []
    forgotten = [
        m for m in transaction.find(_ASKED_FOR, {"rows": rows}) if access.permits("read", m)
    ]
    facts, hidden = Facts(transaction, forgotten), []
    for message in doubtful if facts.sources else ():
        echo = facts.echo(message)
        if echo and _may_withhold(facts, echo) and not _told_again(transaction, facts, echo):
            _withhold(transaction, echo)
            hidden.append(message)
    return hidden


def _told_again(transaction: Transaction, facts: Facts, echo: Echo) -> bool:
    since = min(facts.sources[row].deleted_at or 0 for row in echo.source_rows)
    later = transaction.find(_SAID_SINCE, {"audience": echo.message.audience_id, "since": since})
    told: set[int] = set()
    for said in (*nearby(transaction, echo.message, -1, -1), *later):
        again = is_users(said) and said.deleted_at is None and facts.echo(said)
        if again and not _may_withhold(facts, again):
            told |= again.source_rows
    return echo.source_rows <= told


def _keep_what_is_unsure(transaction: Transaction, echo: Echo, purged: set[int]) -> Memory | None:
    found = {certainty for _, certainty in echo.sentences}
    if Certainty.SURE not in found:
        ties = (derivations.c.memory_row == echo.message.row, derivations.c.source_row.in_(purged))
        transaction.connection.execute(delete(derivations).where(*ties))
        return echo.message
    if Certainty.LIKELY in found and (text := echo.without(Certainty.SURE)):
        return add_in_place_of(transaction, echo.message, text, deleted_at=transaction.now)
    return None
