"""Finding the words with which a person asked to forget, since they say the fact once more."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
from sqlalchemy import or_, select

from memory_server.access.caller import DEFAULT_AGENT
from memory_server.core.records import Memory
from memory_server.embedding import Embedder
from memory_server.forgetting.origins import TURN_SECONDS, is_later
from memory_server.forgetting.request_reader import WORD, Reading, RequestReader, names
from memory_server.forgetting.stand_ins import hidden_for
from memory_server.forgetting.words import Wording, clauses_of
from memory_server.ledger import Transaction
from memory_server.ledger.rows import select_memories, told_elsewhere
from memory_server.ledger.tables.memories import audiences, memories, revisions, servings

Terms = frozenset[int | str]

LONGEST_REQUEST = 400  # characters that are read as one
# The least chances: of a request, of one in whose turn an agent deleted, and of news.
_ASKS, _ASKS_IN_TURN, _IS_NEWS = 0.65, 0.05, 0.15
_CAPTURE_SECONDS = 60  # from a tool call until a turn that has no times of its own is captured
_CALL_SECONDS = 2  # from the start of a tool call until it has deleted

_column = memories.c


class Requests:
    """Tells which messages of users ask to forget a fact, which is given by its terms."""

    def __init__(self, transaction: Transaction, embedder: Embedder | None) -> None:
        self._transaction, self._reader = transaction, RequestReader(embedder)
        self._turns: dict[int, list[int]] = {}
        self._read: set[str] = set()
        self._most, self._wording = math.inf, cache(Wording)

    def read_only(self, count: int) -> None:
        """Read at most so many further texts, apart from one in whose turn an agent deleted."""
        self._most = len(self._read) + count

    def in_turn(self, message: Memory, source: Memory) -> bool:
        """Tell whether an agent may have deleted the memory in answer to this message."""
        if source.row not in self._turns:
            self._turns[source.row] = list(_prompts_of_delete(self._transaction, source))
        return message.row in self._turns[source.row]

    def says_so(self, text: str, fact: Terms, least: float = _ASKS) -> bool:
        """Tell by its wording alone. One with no word of its own only tells the fact again."""
        readable = len(text) <= LONGEST_REQUEST and not self._wording(text).terms.keys() <= fact
        return readable and self._reader.read(text, fact).asks > least

    def is_request(self, message: Memory, source: Memory, text: str, fact: Terms) -> bool:
        """Judge `text`, which is the message or a sentence of it."""
        is_spent = len(self._read) >= self._most and text not in self._read
        if message.content == source.content or (is_spent and not self.in_turn(message, source)):
            return False
        self._read.add(text)
        if not self.says_so(text, fact, _ASKS_IN_TURN):
            return False
        return self.says_so(text, fact) or self.in_turn(message, source)

    def parts(self, text: str, sentence: str, fact: Terms) -> Iterator[tuple[str, bool]]:
        """Split a sentence of a request into clauses, and tell of each whether it is news."""
        reading, at = self._reader.read(text, fact), text.index(sentence)
        for clause in clauses_of(sentence):
            for is_news, run in groupby(_stretches(clause, at, reading, fact), itemgetter(1)):
                part = "".join(stretch for stretch, _ in run)
                yield part, is_news or not Wording(part).numbers <= fact
            at += len(clause)


def _stretches(clause: str, at: int, reading: Reading, fact: Terms) -> Iterator[tuple[str, bool]]:
    """Yield the runs of words that name the fact and the runs between them, and whether each is
    news. One word of news keeps a whole run, which may hold its "not"."""
    starts = [0, *(word.start() for word in WORD.finditer(clause) if word.start())]
    words = [(start, clause[start:end]) for start, end in pairwise([*starts, len(clause)])]
    for naming, group in groupby(words, lambda word: names(word[1], fact)):
        places, run = zip(*group, strict=True)
        tokens = reading.starts.searchsorted(np.add(places, at), "right") - 1
        news = reading.news[tokens.clip(0)]
        yield "".join(run), bool(news.mean() > 0.5 if naming else news.max() > _IS_NEWS)


def _prompts_of_delete(transaction: Transaction, source: Memory) -> Iterator[int]:
    """Yield the rows of the user's messages in whose turn an agent may have deleted a memory."""
    history = select(*revisions.c["reason", "actor", "at"]).filter_by(memory_row=source.row)
    last = transaction.connection.execute(history.order_by(revisions.c.id.desc())).first()
    if not last or last.reason not in ("delete", "bulk_delete") or not last.actor:
        return
    if hidden := [m.row for m in hidden_for(transaction, [source.row]) if m.role == "user"]:
        yield hidden[0]
        return
    around = select_memories(
        _column.audience_id.in_(_deleted_from(transaction, source, last.at)),
        _column.deleted_at.is_(None),
        _column.role == "user",
        _column.created_at.between(last.at - TURN_SECONDS, last.at + TURN_SECONDS),
    ).limit(1)
    if last.actor != DEFAULT_AGENT:
        around = around.where(or_(_column.agent_id.is_(None), _column.agent_id == last.actor))
    before = around.where(_column.created_at < last.at).order_by(_column.row.desc())
    after = around.where(_column.created_at >= last.at).order_by(_column.row)
    for message in (*transaction.find(before), *transaction.find(after)):
        untimed = message.occurred_at == message.created_at < last.at + _CAPTURE_SECONDS
        if (untimed or message.occurred_at < last.at) and is_later(message, source):
            yield message.row


def _deleted_from(transaction: Transaction, source: Memory, at: float) -> Sequence[int]:
    """List the audiences of the project whose tool call named a memory as it was deleted, or else
    the memory's own."""
    named_in = (
        select(servings.c.asked_in)
        .filter_by(memory_row=source.row, session_id="")
        .where(servings.c.last_at.between(at - _CALL_SECONDS, at))
        .order_by(servings.c.last_at.desc())
        .limit(1)
    )
    project = select(audiences.c.id).where(
        told_elsewhere(source.tenant, source.namespace),
        audiences.c.namespace == named_in.scalar_subquery(),
    )
    return transaction.connection.scalars(project).all() or [source.audience_id]
