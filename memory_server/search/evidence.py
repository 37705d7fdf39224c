"""Measures the candidates, and the two turns on either side of each, against the question."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from memory_server.search.arrays import Array, distinct, offsets, places, ranges
from memory_server.search.candidates import choose, passage_cosines
from memory_server.search.keywords import Keywords, Occurrences
from memory_server.search.question import Question
from memory_server.search.shard import Shard
from memory_server.search.vectors import VECTOR_CELLS, differing_bits

TWO_BEFORE, BEFORE, SELF, AFTER, TWO_AFTER = range(5)
COPIED = ("row", "version", "time", "day", "events", "traits", "role", "speaker", "wording")


@dataclass(slots=True)
class Evidence:
    """Columns with an entry for each turn that was measured. Turn 0 is blank: "no such turn"."""

    turns: dict[str, Array]
    around: Array  # the five turns around each candidate, by `TWO_BEFORE` and so on
    _own: dict[str, Array] = field(default_factory=dict)

    def __getitem__(self, column: str) -> Array:
        """Return a column's entries for the candidates alone."""
        if column not in self._own:
            self._own[column] = self.turns[column].take(self.around[SELF], axis=0)
        return self._own[column]


def gather(
    question: Question,
    keywords: Keywords,
    shards: Sequence[Shard],
    only_rows: Collection[int] | None,
    exhaustive: bool,
) -> Evidence | None:
    parts: list[dict[str, Array]] = []
    arounds, size = [], 0
    for number, (shard, found) in enumerate(zip(shards, keywords.found, strict=True)):
        scores = keywords.scores[number]
        allowed = None if only_rows is None else shard.among(only_rows)
        if without := question.query.without_rows:
            allowed = (shard.messages["alive"] if allowed is None else allowed) & ~shard.among(
                without
            )
        if exhaustive:
            chosen = np.flatnonzero(shard.messages["alive"] if allowed is None else allowed)
        else:
            chosen = choose(shard, question, keywords.weights, found, scores, allowed)
        if len(chosen):
            messages, around = _surroundings(shard, chosen)
            parts.append(_measure(shard, messages, question, keywords, found))
            parts[-1] |= _in_sessions(shard, messages, keywords, found, scores.thread)
            parts[-1]["shard"] = np.full(len(messages), number)
            arounds.append(np.where(around, around + size, 0))
            size += len(messages)
    if len(parts) < 2:
        return Evidence(parts[0], arounds[0]) if parts else None
    turns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Evidence(turns, np.concatenate(arounds, axis=1))


def _surroundings(shard: Shard, chosen: Array) -> tuple[Array, Array]:
    before, after = shard.messages["before"], shard.messages["after"]
    earlier, later = before.take(chosen), after.take(chosen)
    around = np.concatenate([[0], before.take(earlier), earlier, chosen, later, after.take(later)])
    messages = distinct(around)
    return messages, places(messages, len(after)).take(around[1:]).astype(np.intp).reshape(5, -1)


def _measure(
    shard: Shard, messages: Array, question: Question, keywords: Keywords, found: Occurrences
) -> dict[str, Array]:
    turns = {name: shard.messages[name].take(messages, axis=0) for name in COPIED}
    counts = shard.messages["passages"].take(messages)
    counts[0] = 1  # the blank message has the blank passage
    firsts = offsets(counts)
    starts = shard.messages["first_passage"].take(messages)
    passages = ranges(starts, counts)

    slot = places(passages, shard.passages.size).take(found.passage)
    (inside,) = (slot > 0).nonzero()
    strengths = np.zeros((len(passages), len(keywords.terms)), np.float32)
    strengths[slot[inside], found.term[inside]] = found.strength[inside]
    bm25 = strengths @ keywords.weights
    cosine = np.zeros_like(bm25)
    if question.embedded:
        cosine = passage_cosines(shard, passages, question.embedded.vector)

    best = firsts
    if len(passages) > len(messages):  # a long message is judged by its best passage
        owner = np.arange(len(messages)).repeat(counts)
        best = (owner * 16.0 - cosine - 0.5 * bm25).argsort().take(firsts)
        strengths = np.maximum.reduceat(strengths, firsts)
    passage = passages.take(best)
    turns |= {
        "message": messages,
        "passages": counts,
        "passage": passage,
        "embedded": shard.passages["cells"].take(passage) > 0,
        "signs": shard.signs_of(passage),
        "has_term": np.sign(strengths),
        "bm25": bm25.take(best),
        "cosine": cosine.take(best),
    }
    return turns | _word_matches(shard, passage, turns["signs"], question, keywords.terms)


def _word_matches(
    shard: Shard, passages: Array, signs: Array, question: Question, terms: Array
) -> dict[str, Array]:
    """Cosines, from signs: of each term to a passage's closest word and to the whole passage, and
    of the whole question to its closest word."""
    closest = np.zeros((len(passages), len(terms) + 1), np.float32)
    whole = np.zeros_like(closest)
    counts = shard.passages["cells"].take(passages).astype(np.int64) - VECTOR_CELLS
    worded = np.flatnonzero(counts > 0)
    if (embedded := question.embedded) and embedded.terms and len(worded):
        cells = dict(zip(embedded.terms, embedded.words, strict=True)) | {0: embedded.signs}
        sought = [*terms.tolist(), 0]
        asked = [index for index, term in enumerate(sought) if term in cells]
        wanted = np.array([cells[sought[index]] for index in asked])
        counts = counts[worded]
        words = shard.file.words(shard.passages["first_cell"].take(passages[worded]), counts)
        bits = differing_bits(wanted, words).view(np.int32)  # ordered as the floats, and quicker
        fewest = np.minimum.reduceat(bits, offsets(counts), axis=1).view(np.float32)
        angle = np.float32(np.pi / (8 * shard.file.cell))
        closest[worded[:, None], asked] = np.cos(fewest.T * angle)
        whole[:, asked] = np.cos(differing_bits(signs, wanted) * angle)
    return {"words": closest[:, :-1], "key_word": closest[:, -1], "theme": whole[:, :-1]}


def _in_sessions(
    shard: Shard, messages: Array, keywords: Keywords, found: Occurrences, found_in: Array
) -> dict[str, Array]:
    """How much of the question each turn's session holds, and where its terms first came up."""
    own = shard.messages["thread"].take(messages)
    threads = distinct(own)
    slots = places(threads, shard.messages.size)
    thread, slot = slots.take(own), slots.take(found_in)
    (inside,), terms = (slot > 0).nonzero(), len(keywords.terms)
    cell = slot[inside].astype(np.intp) * terms + found.term[inside]
    counts = np.bincount(cell, minlength=len(threads) * terms).reshape(-1, terms)
    earliest = np.full(len(threads) * terms, shard.messages.size, np.int32)
    np.minimum.at(earliest, cell, found.message[inside])
    opens = earliest.reshape(-1, terms).take(thread, axis=0) == messages[:, None]
    return {
        "session_cover": ((counts > 0) @ keywords.weights).take(thread),
        "session_bm25": (counts / (counts + 1.5) @ keywords.weights).take(thread),
        "opens_topic": opens @ keywords.weights,
    }
