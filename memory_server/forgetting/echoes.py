"""Finding and withholding the replies that repeat a forgotten or corrected memory."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, select

from memory_server.access import Access
from memory_server.core.errors import Unavailable
from memory_server.core.records import Memory
from memory_server.forgetting.origins import Origins, is_later
from memory_server.forgetting.repeats import (
    Match,
    Meaning,
    Origin,
    RetractedSentence,
    statements_of,
)
from memory_server.forgetting.requests import LONGEST_REQUEST, Requests, Terms
from memory_server.forgetting.sieve import Sieve
from memory_server.forgetting.stand_ins import hide, sources_of
from memory_server.forgetting.words import Wording
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, chunks, select_memories, told_of
from memory_server.ledger.tables.memories import audiences, memories, revisions
from memory_server.text.sentences import split_sentences
from memory_server.text.terms import text_terms

if TYPE_CHECKING:
    from memory_server.search import SearchIndex

# The reasons for which a person outdates a memory. A job's guess leaves the replies alone.
DECIDED = ("edit", "transition", "keep_older", "keep_newer", "merge", "discard_both")

_CANDIDATES, _CLOSEST, _PROMPTS_READ = 200, 8, 30  # messages
_LONG_CHARS = 1500
_OPENING = 2  # sentences
_MOST_ANSWERED = 5  # statements that an opening may repeat in other words
_PROMPT_CHARS = 500

_column = memories.c
_IDS = select(audiences.c.id)


@dataclass
class Echoes:
    """The ids of the messages that repeat a memory."""

    withheld: list[str] = field(default_factory=list)
    still_said_in: list[str] = field(default_factory=list)  # sources of their own, which stay

    def note(self) -> str:
        """Tell whoever asked to forget."""
        withheld = (
            f" Repeats of it are hidden in {len(self.withheld)} more." if self.withheld else ""
        )
        others = ", ".join(self.still_said_in)
        return withheld + (f" These also say it, and stay: {others}" if others else "")


@dataclass
class Echo:
    """A message that says a retracted statement, in parts."""

    message: Memory
    parts: list[tuple[str, Match]]
    source_rows: set[int]  # the memories that it has it from; none if it is a source of its own

    def without(self, match: Match) -> str:
        """Return the other parts, or nothing if next to nothing is left."""
        kept = "".join(text for text, found in self.parts if found < match).strip()
        return kept if len(text_terms(kept)) > 1 or Wording(kept).values else ""

    def withhold(self, transaction: Transaction) -> None:
        hide(transaction, self.message, self.without(Match.LOOSE), self.source_rows)


class _Part(NamedTuple):
    text: str
    near: Collection[int] = ()  # the statements to judge it by
    # The rows of the memories that it asks to forget, each with whether its wording says so.
    asking: Mapping[int, bool] = {}


def wordings_since_shared(connection: Connection, memory: Memory) -> list[str]:
    """List earlier wordings, newest first, back to when fewer could read the memory."""
    history = select(revisions.c.before).filter_by(memory_row=memory.row)
    wordings = []
    for before in connection.scalars(history.order_by(revisions.c.id.desc())).all():
        if before.get("visibility") == "scope_agent" or "fleet_id" in before:
            break
        wordings += [before["content"]] if "content" in before else []
    return list(dict.fromkeys(wordings))


class Retracted:
    """What some memories said that no longer holds: all of it if they are `gone` or deleted,
    and else what a later wording or a successor changed."""

    def __init__(
        self,
        transaction: Transaction,
        sources: Iterable[Memory],
        index: "SearchIndex | None" = None,
        *,
        gone: bool = False,
    ) -> None:
        self._transaction, self._index = transaction, index
        self._said: list[tuple[Memory, RetractedSentence]] = []
        for source in sources:  # an assistant, a tool or a summary only passes on
            if source.role in (None, "user") and source.memory_type not in ("summary", "insight"):
                true = "" if gone else self._still_true(source)
                earlier = wordings_since_shared(transaction.connection, source)
                wordings = (source.content, *earlier)
                stated = {s.text: s for text in wordings for s in statements_of(text, true)}
                self._said += [(source, statement) for statement in stated.values()]
        self._sources = {source.row: source for source, _ in self._said}
        held_in = {source.audience_id for source in self._sources.values()}
        embedder = index.embedder_of(held_in) if index else None
        self._meaning, self._requests = Meaning(embedder), Requests(transaction, embedder)
        self._sieve = Sieve([statement for _, statement in self._said])
        self._wording = cache(Wording)
        self._by_row: dict[int, list[int]] = defaultdict(list)
        for at, (source, _) in enumerate(self._said):
            self._by_row[source.row].append(at)

    def _still_true(self, source: Memory) -> str:
        if source.deleted_at is not None:
            return ""
        if source.status != "outdated":
            return source.content
        successor = select(_column.content).where(_column.id == source.replaced_by)
        return self._transaction.connection.scalar(successor) or ""

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._transaction, self._sources.values())

    def echoes(self, audience_ids: Sequence[int], *, thorough: bool = False) -> list[Echo]:
        """Find the messages that say it, deleted replies included. This changes nothing.
        Unless `thorough`, a long message is only read where the index or a recall points to it."""
        if not self._said:
            return []
        candidates = self._candidates(audience_ids, True) if thorough else self._few(audience_ids)
        return sorted(filter(None, map(self.echo, candidates)), key=lambda echo: echo.message.row)

    def withhold_repeats(self, besides: Collection[int] = ()) -> None:
        """Hide the repeats in all audiences but these. It reports nothing, so it may go where the
        caller cannot read. Unlike `echoes`, it judges no message that would stay in any case."""
        sources = self._sources.values()
        audience_ids = [
            audience_id
            for place in {(source.tenant, source.namespace) for source in sources}
            for audience_id in self._transaction.connection.scalars(_IDS.where(told_of(*place)))
            if audience_id not in besides
        ]
        passing_on = [
            message
            for message in (self._few(audience_ids) if audience_ids else ())
            if any(is_later(message, source) for source in sources)
            and (message.role == "assistant" or self.is_request(message))
        ]
        withhold(self._transaction, [*filter(None, map(self.echo, passing_on))], self._sources)

    def _few(self, audience_ids: Sequence[int]) -> list[Memory]:
        """List the likely messages. Only some prompts are read, so the latest come first."""
        self._requests.read_only(_PROMPTS_READ)
        found = self._candidates(audience_ids, False)
        return sorted(found, key=lambda each: -each.row if each.role == "user" else each.row)

    def _candidates(self, audience_ids: Sequence[int], thorough: bool) -> Iterator[Memory]:
        replies = (_column.audience_id.in_(audience_ids), _column.role.is_not(None))
        deleted = select(_column.row).where(*replies, ~LIVE).order_by(_column.deleted_at.desc())
        newest = deleted.limit(None if thorough else _CANDIDATES)
        likely = {*self._transaction.connection.scalars(newest), *self._origins.turns(audience_ids)}
        others = self._origins.following()
        statements = list({statement.text: statement for _, statement in self._said}.values())
        count = 5 + _CANDIDATES // len(statements)
        try:
            others |= self._sharing(statements, audience_ids, count)
            likely |= self._sharing([s for s in statements if s.is_brief], audience_ids, count)
            likely |= self._sharing(statements, audience_ids, _CLOSEST)
        except Unavailable:  # the index is being built, which must not hold up forgetting
            thorough = True
        for part in chunks(sorted((likely | others) - self._sources.keys()), 500):
            chosen = select_memories(_column.row.in_(part)).order_by(_column.row)
            for message in self._origins.note(self._transaction.find(chosen)):
                if thorough or message.row in likely or len(message.content) < _LONG_CHARS:
                    yield message

    def _sharing(
        self, statements: Sequence[RetractedSentence], audience_ids: Sequence[int], count: int
    ) -> set[int]:
        if not self._index:
            raise Unavailable("There is no search index")
        wordings = [set(text_terms(statement.text)) for statement in statements]
        return self._index.rows_sharing(wordings, audience_ids, count)

    def echo(self, message: Memory) -> Echo | None:
        """Judge one message. A person's words are only taken where they ask to forget."""
        parts = list(self._parts(message)) if self._said else []
        echo, says_it = Echo(message, [], set()), False
        for place, part in enumerate(parts):
            taken = Match.NONE
            for source, statement in map(self._said.__getitem__, part.near):
                found = self._match(source, statement, message, part, place < _OPENING)
                says_it |= bool(found)
                passes_on = message.role == "assistant" or source.row in part.asking
                if found and passes_on and self._could_have(source, message):
                    taken = max(taken, found)
                    echo.source_rows.add(source.row)
            echo.parts.append((part.text, taken))
        return echo if says_it else None

    def is_request(self, message: Memory) -> bool:
        """Tell whether a user asks, in this message, to forget one of the memories."""
        return message.role == "user" and any(part.asking for part in self._parts(message))

    def _parts(self, message: Memory) -> Iterator[_Part]:
        """Split a message as finely as it needs."""
        served = {at for row in self._origins.maybe_served(message) for at in self._by_row[row]}
        answered = self._by_row[self._origins.answered(message)][:_MOST_ANSWERED]
        if message.role == "assistant":
            answered += self._sieve.opening_with(message.content)
        opening = _OPENING if answered else 0
        if not (answered or self._sieve.passing(message.content, served)):
            return
        for line, code, passes in self._sieve.lines(message.content, served):
            if not (opening or passes):
                yield _Part(line)
                continue
            for sentence in [line] if code else split_sentences(line):
                near = {*self._sieve.passing(sentence, served, code=code)}
                near.update(answered if opening else ())
                opening = max(0, opening - 1)
                if message.role == "user":
                    yield from self._parts_of_prompt(message, sentence, near)
                else:
                    yield _Part(sentence, near)

    def _parts_of_prompt(self, message: Memory, sentence: str, near: set[int]) -> Iterator[_Part]:
        """Set the words that ask to forget apart from what a sentence says anew."""
        text = message.content if len(message.content) <= LONGEST_REQUEST else sentence
        facts: dict[int, Terms] = defaultdict(frozenset)
        for source, statement in map(self._said.__getitem__, near):
            if is_later(message, source) and (
                statement.is_named_in(self._wording(sentence))
                or self._requests.in_turn(message, source)
            ):
                facts[source.row] |= frozenset(statement.terms)
        asking = {
            row: self._requests.says_so(text, fact)
            for row, fact in facts.items()
            if self._requests.is_request(message, self._sources[row], text, fact)
        }
        if not asking:
            yield _Part(sentence, near)
            return
        named = frozenset(term for row in asking for term in facts[row])
        for clause, is_news in self._requests.parts(text, sentence, named):
            yield _Part(clause, near, {} if is_news else asking)

    def _match(
        self,
        source: Memory,
        statement: RetractedSentence,
        message: Memory,
        part: _Part,
        opens: bool,
    ) -> Match:
        prompts = self._origins.prompts(message) if message.role == "assistant" else []
        answers = any(prompt.row == source.row for prompt in prompts)
        other = prompts[0] if prompts and not answers else None
        prompt = self._wording(other.content[:_PROMPT_CHARS] if other else "")
        by_another = other and source.speaker and other.speaker not in (None, source.speaker)
        if by_another and not prompt.asks and statement.terms.keys() <= prompt.terms.keys():
            return Match.NONE  # in a group, two may say the same of themselves
        if answers:
            origin = Origin.ANSWER if opens else Origin.SERVED
        elif source.row in part.asking:
            origin = Origin.SERVED
        else:
            origin = self._origins.of(source, message)
        wording = self._wording(part.text)
        match = statement.match(wording, prompt, origin, self._meaning)
        if part.asking.get(source.row) and statement.is_named_in(wording):
            match = max(match, Match.LOOSE)
        # A project that was never given the fact may have found the same thing out by itself, and
        # the last prompt before a delete may have been another task.
        is_sure = self._origins.was_given(source, message) and part.asking.get(source.row, True)
        return match if is_sure else min(match, Match.LOOSE)

    def _could_have(self, source: Memory, message: Memory) -> bool:
        """Tell whether a message's author could have known a memory. Other agents cannot read a
        private one, nor other fleets a fleet's."""
        same_readers = source.audience_id == message.audience_id or not source.owner
        readable = same_readers or source.agent_id == message.agent_id
        cited = {each.row for each in sources_of(self._transaction, source)}
        return readable and is_later(message, source) and message.row not in cited


def sort_out(transaction: Transaction, found: Iterable[Echo], own: Collection[int]) -> Echoes:
    """List the live ones, as those to withhold and those that stay."""
    echoes = Echoes()
    for echo in (each for each in found if each.message.deleted_at is None):
        if echo.source_rows:
            echoes.withheld.append(echo.message.id)
        elif not any(source.row in own for source in sources_of(transaction, echo.message)):
            echoes.still_said_in.append(echo.message.id)
    return echoes


def withhold_echoes(
    index: "SearchIndex", transaction: Transaction, access: Access, forgotten: Collection[Memory]
) -> Echoes:
    """Hide the sentences that repeat memories which were just deleted."""
    retracted = Retracted(transaction, forgotten, index, gone=True)
    readable = access.reply_audience_ids()
    retracted.withhold_repeats(besides=readable)
    return withhold(transaction, retracted.echoes(readable), {memory.row for memory in forgotten})


def withhold(transaction: Transaction, found: Sequence[Echo], own: Collection[int]) -> Echoes:
    echoes = sort_out(transaction, found, own)
    for echo in found:
        if echo.source_rows:
            echo.withhold(transaction)
    return echoes
