"""What some forgotten memories stated, and which sentences of a message repeat it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, select

from memory_server.forgetting.repeats import (
    Certainty,
    Sentence,
    Statement,
    question_in,
    sentences_of,
    statements_of,
)
from memory_server.ledger import Transaction
from memory_server.ledger.rows import by_session
from memory_server.ledger.tables.memories import memories
from memory_server.records import Memory

TURN = 8  # messages
_OPENING = 2  # sentences
_USERS_BEFORE = by_session(
    select(*memories.c["row", "position", "speaker", "deleted_at", "content"])
    .filter_by(audience_id=bindparam("audience"), role="user")
    .where(memories.c.position.between(bindparam("first"), bindparam("last")))
    .order_by(memories.c.position.desc())
)


@dataclass
class Echo:
    message: Memory
    sentences: list[tuple[Sentence, Certainty]]
    source_rows: set[int]

    def without(self, certainty: Certainty) -> str:
        """Empty if next to nothing is left."""
        kept = [sentence for sentence, found in self.sentences if found < certainty]
        enough = sum(len(sentence.terms) for sentence in kept) > 1
        return "".join(sentence.text for sentence in kept).strip() if enough else ""


class Facts:
    """An assistant, a tool or a summary only passes on. What `still_true` says is no repeat."""

    def __init__(
        self, transaction: Transaction, forgotten: Iterable[Memory], still_true: str = ""
    ) -> None:
        self._transaction = transaction
        self._true = Sentence.of(still_true).terms
        self.sources = {
            m.row: m
            for m in forgotten
            if m.role in (None, "user") and m.memory_type not in ("summary", "insight")
        }
        self._of_row = {
            row: [
                s
                for s in statements_of(m.content, written=m.role is None)
                if not s.terms <= self._true
            ]
            for row, m in self.sources.items()
        }
        self.chased = [(row, s) for row, each in self._of_row.items() for s in each if s.is_fact]
        self._by_term: dict[int, list[tuple[int, Statement]]] = {}
        for row, fact in self.chased:
            for term in fact.telling:
                self._by_term.setdefault(term, []).append((row, fact))
        self._turns = {
            (m.session_id, m.position + step)
            for m in self.sources.values()
            for step in range(1, TURN + 1)
        }

    def echo(self, message: Memory) -> Echo | None:
        whole = Sentence.of(message.content)
        near = {each for term in self._by_term.keys() & whole.terms for each in self._by_term[term]}
        if not near and (message.session_id, message.position) not in self._turns:
            return None
        prompts = _prompts(self._transaction, message)
        asked = question_in(prompts[0].content if prompts else "")
        answered = [(p.row, each) for p in prompts for each in self._of_row.get(p.row, ())]
        possible = [
            (row, fact)
            for row, fact in near
            if fact.may_be_in(whole, asked)
            and not _told_by_another(self.sources[row], fact, prompts)
        ]
        if not (answered or possible):
            return None
        by_assistant = message.role == "assistant"
        echo = Echo(message, [], set())
        telling = {term for _, each in answered for term in each.terms}
        telling.update(term for _, each in possible for term in each.telling)
        for at, sentence in enumerate(sentences_of(message.content)):
            if telling.isdisjoint(sentence.terms):
                echo.sentences.append((sentence, Certainty.NO))
                continue
            doubtful = sentence.terms - self._true
            found = [
                (row, each.in_reply(sentence, at < _OPENING))
                for row, each in answered
                if doubtful & each.terms
            ] + [
                (row, each.elsewhere(sentence, asked, by_assistant))
                for row, each in possible
                if doubtful & each.terms and sentence.terms & each.telling
            ]
            echo.source_rows.update(row for row, certainty in found if certainty)
            echo.sentences.append((sentence, max((c for _, c in found), default=Certainty.NO)))
        return echo if echo.source_rows else None

    def reach(self, echo: Echo) -> bool:
        """Whether its writer could have had it from these memories. Other agents cannot read a
        private one, nor other fleets a fleet's."""
        message = echo.message
        return any(
            source.audience_id == message.audience_id
            or source.agent_id == message.agent_id
            or not source.owner
            for source in map(self.sources.__getitem__, echo.source_rows)
        )


def _told_by_another(source: Memory, fact: Statement, prompts: Iterable[Any]) -> bool:
    """In a group, two people may say the same of themselves."""
    return bool(source.speaker) and any(
        prompt.speaker not in (None, source.speaker)
        and prompt.deleted_at is None
        and any(fact.terms <= told.terms for told in statements_of(prompt.content, written=False))
        for prompt in prompts
    )


def _prompts(transaction: Transaction, message: Memory) -> list[Any]:
    """The user's messages that a reply answers, the last first."""
    if message.role != "assistant":
        return []
    where = {"audience": message.audience_id, "session": message.session_id}
    span = {"first": message.position - TURN, "last": message.position - 1}
    prompts: list[Any] = []
    statement = _USERS_BEFORE[message.session_id is not None]
    for said in transaction.connection.execute(statement, where | span).all():
        if not prompts or said.position >= prompts[-1].position - 1:
            prompts.append(said)
    return prompts


def is_users(memory: Memory) -> bool:
    return memory.role == "user"
