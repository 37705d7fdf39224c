"""Finding the words with which a person asked to forget, since they say the fact once more."""

import re
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import or_, select

from memory_server.access.caller import DEFAULT_AGENT
from memory_server.core.records import Memory
from memory_server.forgetting.origins import TURN_SECONDS, is_later
from memory_server.forgetting.repeats import RetractedSentence
from memory_server.forgetting.stand_ins import hidden_for
from memory_server.forgetting.words import Wording, clauses_of
from memory_server.ledger import Transaction
from memory_server.ledger.rows import select_memories, told_elsewhere
from memory_server.ledger.tables.memories import audiences, memories, revisions, servings

# For a delete that no agent made, which nothing ties to a turn.
_SAYS_FORGET = re.compile(
    r"\b(?:forget|erase|delete)\b|(?<![别要])忘[掉记]|删[掉除]", re.IGNORECASE
)
# Up to a word before the verb, a negation or the speaker as its subject makes it no request.
_NO_REQUEST = re.compile(r"(?:\b(?:not|never|I|we|dont)|n['’]t) (?:\w+ )?$", re.IGNORECASE)
_LONGEST_REQUEST = 300  # characters; in a longer message, "delete" is about something else
_CAPTURE_SECONDS = 60  # from a tool call until a turn that has no times of its own is captured
_CALL_SECONDS = 2  # from the start of a tool call until it has deleted
_BEFORE_SPACE = re.compile(r"(?<=\s)(?=\S)")

_column = memories.c


def says_forget(text: str) -> bool:
    return len(text) <= _LONGEST_REQUEST and any(
        not _NO_REQUEST.search(text, 0, verb.start()) for verb in _SAYS_FORGET.finditer(text)
    )


def request_for(transaction: Transaction, source: Memory) -> int | None:
    """Find the row of the user's message in whose turn an agent deleted a memory."""
    history = select(*revisions.c["reason", "actor", "at"]).filter_by(memory_row=source.row)
    last = transaction.connection.execute(history.order_by(revisions.c.id.desc())).first()
    if not last or last.reason not in ("delete", "bulk_delete") or not last.actor:
        return None
    if hidden := [m.row for m in hidden_for(transaction, [source.row]) if m.role == "user"]:
        return hidden[0]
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
    fact = Wording(source.content)
    for message in (*transaction.find(before), *transaction.find(after)):
        untimed = message.occurred_at == message.created_at < last.at + _CAPTURE_SECONDS
        in_turn = (untimed or message.occurred_at < last.at) and is_later(message, source)
        if in_turn and _may_name(Wording(message.content), fact):
            return message.row
    return None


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


def _may_name(message: Wording, fact: Wording) -> bool:
    """Tell whether they share a word. Another name in place of one points to another subject,
    and a message with no word of its own only tells the fact again."""
    if message.said <= fact.said:
        return False
    varied = fact.values - message.said and message.values - fact.said
    if varied and not (fact.codes & message.codes or says_forget(message.text)):
        return False
    return not fact.terms.keys().isdisjoint(message.terms)


def request_parts(sentence: str, keys: Collection[int | str]) -> Iterator[str]:
    """Split a sentence into clauses, and each of them where it has done naming the fact."""
    for clause in clauses_of(sentence):
        words = _BEFORE_SPACE.split(clause)
        naming = (at for at, word in enumerate(words, 1) if not Wording(word).said.isdisjoint(keys))
        end = max(naming, default=0)
        if len(Wording("".join(words[end:])).terms) < 2:
            end = 0
        yield from filter(None, ("".join(words[:end]), "".join(words[end:])))


def only_names(clause: Wording, statement: RetractedSentence, *, in_turn: bool) -> bool:
    """Tell whether a clause says nothing new. With no word of its own, it tells the fact again."""
    rest = Wording(_SAYS_FORGET.sub("", clause.text))
    if not rest.values <= statement.said:
        return False
    if in_turn and clause.said - statement.said:
        return rest.share(statement.terms) > 0.35
    return rest.share(statement.terms) > 0.6
