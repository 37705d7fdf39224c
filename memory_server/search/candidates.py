"""Chooses the hundred or so messages of a shard that are worth scoring in full."""

from collections.abc import Sequence

import numpy as np

from memory_server.search.arrays import Array, distinct, places, relative, top
from memory_server.search.entries import FIRST_NAME
from memory_server.search.keywords import Occurrences, Scores
from memory_server.search.question import Question
from memory_server.search.shard import Shard
from memory_server.search.vectors import cosines
from memory_server.text.dates import Period

CANDIDATES = 128
POOL = 2  # passages that each search puts forward, per candidate
YEAR = 365.25
OTHER_YEAR = 0.8  # how well "in June" fits a June that is not the nearest


def choose(
    shard: Shard,
    question: Question,
    weights: Array,
    found: Occurrences,
    scores: Scores,
    allowed: Array | None,
) -> Array:
    """Choose the best messages by keywords, vector, speaker and date, and the turns around them."""
    messages, owner = shard.messages, shard.passages["message"]
    count = max(CANDIDATES, question.query.top_k * 3 // 2)
    eligible = messages["alive"] if allowed is None else allowed
    if np.count_nonzero(eligible) <= count:
        return np.flatnonzero(eligible)

    by_vector = shard.scan(question.embedded.signs) if question.embedded else None
    if by_vector is not None and scores.by_others is not None:
        by_vector -= scores.by_others * shard.step

    def best(size: int, among: Array | None) -> list[Array]:
        hits, bm25 = found.passage, scores.handicapped
        if among is not None:
            kept = np.flatnonzero(among.take(found.message))
            hits, bm25 = hits.take(kept), bm25.take(kept)
        chosen = [hits[top(bm25, 2 * size)]]
        if among is None and by_vector is not None:
            chosen.append(top(by_vector, size))
        elif among is not None:
            inside = np.flatnonzero(among.take(owner))
            near = top(by_vector[inside], size) if by_vector is not None else slice(-size, None)
            chosen.append(inside[near])
        return chosen

    parts = best(POOL * count, allowed)
    if question.periods:
        parts += best(count, eligible & (_timely(shard, question.periods) > 0.4))
    if question.speakers and len(question.terms) == len(question.speakers):
        parts += best(
            count, eligible & np.isin(messages["speaker"] & FIRST_NAME, question.speakers)
        )
    if question.asker and len(shard.speakers) > 2:
        parts += best(count // 2, eligible & (messages["speaker"] == question.asker))
    if not len(found.passage):
        parts.append(messages["first_passage"][messages["wording"] == question.wording][-count:])
    pool = distinct(np.concatenate(parts))

    seeds, match = owner.take(pool), relative(scores.bm25.take(pool))
    if question.foreign:  # in English this finds no more evidence, and takes time
        match -= (match > 0) * (1 - _session_cover(shard, seeds, weights, found, scores))
    if question.embedded:
        match = 0.7 * match + relative(passage_cosines(shard, pool, question.embedded.vector))
    handicap = shard.passages["handicap"].take(pool)
    # On another day, a repeat is another event.
    match -= 0.2 * (handicap > 0 if question.periods else handicap)
    return _with_surroundings(shard, question, seeds, match, eligible, count)


def _session_cover(
    shard: Shard, messages: Array, weights: Array, found: Occurrences, scores: Scores
) -> Array:
    """How much of the question each message's session holds, as a share of the best."""
    holds = np.zeros((len(weights), shard.messages.size), bool)
    holds[found.term, scores.thread] = True
    return relative(weights @ holds.take(shard.messages["thread"].take(messages), axis=1))


def passage_cosines(shard: Shard, passages: Array, vector: Array) -> Array:
    """Return each passage's cosine with a vector; 0 for a passage that has none."""
    if not shard.file.size:
        return np.zeros(len(passages), np.float32)
    embedded = shard.passages["cells"].take(passages) > 0
    vectors = shard.file.vectors(shard.passages["first_cell"].take(passages) * embedded)
    return np.asarray(cosines(vector[None], vectors)[0] * embedded)


def said_in(periods: Sequence[Period], days: Array) -> Array:
    """Rate how well each day fits the periods: 1 inside one, and falling slowly after it, as events
    are told later."""
    fits = [np.zeros(len(days))]
    for period in periods:
        shift, certainty = _nearest_year(period, days)
        early, late = period.first + shift - days, days - period.last - shift
        fits.append(certainty / (1 + np.maximum(2 * early, late).clip(0) / 5))
    return np.asarray(np.max(fits, axis=0))


def speaks_of(periods: Sequence[Period], events: Array) -> Array:
    """How well the periods that each message names fit those of the question."""
    first, last = events[..., 0], events[..., 1]
    fits = [np.zeros(first.shape)]
    for period in periods:
        shift, certainty = _nearest_year(period, first)
        gap = np.maximum(first - period.last - shift, period.first + shift - last).clip(0)
        precision = np.minimum((period.last - period.first + 7) / (last - first + 1), 1) ** 0.5
        fits.append((first > 0) * certainty * precision / (1 + gap / 2))
    return np.asarray(np.max(fits, axis=(0, 2)))


def _nearest_year(period: Period, days: Array) -> tuple[Array | int, Array | int]:
    if not period.yearless:
        return 0, 1
    years = np.round((days - (period.first + period.last) / 2) / YEAR)
    return np.round(years * YEAR), np.where(years == 0, 1, OTHER_YEAR)


def _timely(shard: Shard, periods: Sequence[Period]) -> Array:
    """`said_in` for every message, worked out once per day."""
    days = shard.messages["day"]
    first, last = days[1:].min(), days.max()
    if last - first > len(days):
        return said_in(periods, days)
    by_day = said_in(periods, np.arange(first, last + 1))
    return np.asarray(by_day.take(days - first, mode="clip"))


def _with_surroundings(
    shard: Shard, question: Question, seeds: Array, match: Array, eligible: Array, count: int
) -> Array:
    """Choose the best of the seeds and the turns around them. A turn shares in the match of its
    neighbours: most of all, of the one that it answers."""
    messages = shard.messages
    after, before = messages["after"].take(seeds), messages["before"].take(seeds)
    reached = np.concatenate([seeds, after, before, messages["after"].take(after)])
    chosen = distinct(reached)
    slot = places(chosen, messages.size).take(reached).astype(np.intp)
    own, shared = np.full(len(chosen), -1.0), np.zeros(len(chosen))
    match = match.astype(float)
    np.maximum.at(own, slot[: len(seeds)], match)
    np.maximum.at(shared, slot[len(seeds) :], np.concatenate([match, 0.7 * match, 0.7 * match]))
    score = np.maximum(own, 0.6 * shared) + 0.4 * shared
    handicap = shard.passages["handicap"].take(messages["first_passage"].take(chosen))
    score += messages["substance"].take(chosen) - 0.15 * (handicap > 0)
    speakers = messages["speaker"].take(chosen)
    for speaker in question.speakers:
        score += 0.5 * ((speakers & FIRST_NAME == speaker) | (speakers == 0))
    if question.asker:
        score += 0.3 * ((speakers == question.asker) | (speakers == 0))
    if question.said_within:
        score += 0.6 * said_in(question.said_within, messages["day"].take(chosen))
    score += 9 * (messages["wording"].take(chosen) == question.wording)
    passing = eligible.take(chosen)
    return np.asarray(chosen[passing][top(score[passing], count)])
