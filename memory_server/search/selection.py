"""From the model's order to the results: no filler, no copies, and the newer statement first."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE, Evidence
from memory_server.search.lexicon import CHANGES_OF_STATE, OTHER_PEOPLE, OWN_CHANGES, PLEASANTRIES
from memory_server.search.question import Question
from memory_server.search.shard import Shard
from memory_server.search.signals import Signals
from memory_server.search.terms import word_term
from memory_server.search.vectors import cosines

FULL_COVER = 0.85  # a memory with this much of the query's weight holds all that matters
LEAST_COSINE = 0.2
FAR_BEHIND = 8  # of the best, in merit
ALREADY_SEEN = 5  # the penalty on a turn that the caller sent along with the query
NEAR_COPY = 0.6  # the share of their terms that two texts have in common
NEAR_COPY_PENALTY = 1  # for each one ahead of it
COMPARED = 30  # results that a later one is compared with
CONTESTED = 5  # results among which a newer statement can overtake
SHORT_STATEMENT = 2.1  # by the trait `size`: about 70 bytes
SAME_FRAME = 0.33  # the share of terms in common
_FILLER = frozenset(map(word_term, PLEASANTRIES))
_OWN_CHANGES = frozenset(map(word_term, OWN_CHANGES))
_OTHER_PEOPLE = frozenset(map(word_term, OTHER_PEOPLE))
_STATES = frozenset(map(word_term, CHANGES_OF_STATE))


@dataclass(slots=True)
class Result:
    index: int
    merit: float
    terms: set[int]
    subject: int  # its first term
    voice: list[int]  # who said it
    setting: list[int]  # what else must agree for two texts to be copies


def select(
    question: Question, shards: Sequence[Shard], evidence: Evidence, found: Signals, merit: Array
) -> list[tuple[int, float]]:
    """The index and adjusted merit of each result, best first."""
    wording = evidence["wording"]
    merit = merit.astype(np.float64).round(3)
    for seen in question.recent_wordings:
        merit -= ALREADY_SEEN * (wording == seen)
    if question.bare:
        _promote(merit, found["cover"] >= FULL_COVER, 1)
    exact = wording == question.wording
    asked_before = (found["only_asks"] > 0)[exact].all()  # the same question is no answer
    _promote(merit, exact, -0.5 if asked_before else 1)
    bearing = np.flatnonzero(exact | _bears(evidence, found) & (merit > merit.max() - FAR_BEHIND))
    order = bearing[np.lexsort((-evidence["row"][bearing], -merit[bearing]))]

    results = _without_copies(question, shards, evidence, found, merit, order)
    if not (question.periods or question.intents["about_past"] or exact.any()):
        _newer_first(question, results, shards, evidence, found)
    return [(result.index, result.merit) for result in results[: question.query.top_k]]


def _promote(merit: Array, chosen: Array, lead: float) -> None:
    """Shift the chosen, in their order, so that the last of them leads the rest by `lead`."""
    if chosen.any() and not chosen.all():
        shift = merit[~chosen].max() + lead - merit[chosen].min()
        merit[chosen] += max(shift, 0) if lead > 0 else shift


def _bears(evidence: Evidence, found: Signals) -> Array:
    """Whether anything at all ties a candidate to the question."""
    tied = (found["cover_of_window"] > 0) | (found["named_speaker"] > 0)
    tied |= np.maximum(found["said_in_period"], found["speaks_of_period"]) > 0.7
    if "cosine" in found:
        cosine = evidence["cosine"]
        tied |= cosine >= min(max(LEAST_COSINE, 0.45 * cosine.max()), cosine.max())
    return np.asarray(tied)


def _without_copies(
    question: Question,
    shards: Sequence[Shard],
    evidence: Evidence,
    found: Signals,
    merit: Array,
    order: Array,
) -> list[Result]:
    """Drop what the same voice says again, and hold back what is nearly the same."""
    voices = np.array([evidence["role"], evidence["speaker"]]).T[order].tolist()
    prompt = evidence.turns["wording"].take(evidence.around[BEFORE])
    by_day = bool(question.periods) or question.intents["asks_when"]
    setting = [evidence["shard"], evidence["events"][:, 0, 0], evidence["day"] * by_day]
    setting += [found["negated"] > 0, prompt * (found["size"] < 0.7)]  # "yes" means what was asked
    settings = np.array(setting, np.int64).T[order].tolist()
    echoes = found["reply"] & (evidence["passages"] == 1)
    columns = (order, merit[order], evidence["message"][order], evidence["wording"][order])
    wanted = max(question.query.top_k, CONTESTED)
    results: list[Result] = []
    said = set()
    for index, value, message, wording, voice, setting in zip(
        *(column.tolist() for column in columns), voices, settings, strict=True
    ):
        if len(results) >= wanted and value <= results[wanted - 1].merit:
            break
        if (wording, *voice, *setting) in said:
            continue
        said.add((wording, *voice, *setting))
        ordered = [term for term in shards[setting[0]].terms_of(message) if term not in _FILLER]
        terms = set(ordered)
        near = [
            other.terms
            for other in results[:COMPARED]
            if other.voice == voice
            and other.setting == setting
            and _overlap(terms, other.terms) >= NEAR_COPY
        ]
        if not (echoes[index] and any(terms <= other or other <= terms for other in near)):
            value -= NEAR_COPY_PENALTY * len(near)
            result = Result(index, value, terms, next(iter(ordered), 0), voice, setting)
            insort(results, result, key=lambda result: -result.merit)
    return results


def _newer_first(
    question: Question,
    results: list[Result],
    shards: Sequence[Shard],
    evidence: Evidence,
    found: Signals,
) -> None:
    """Move a statement ahead of an older one that it seems to replace. Both stay."""
    leading = results[:CONTESTED]
    chosen = [result.index for result in leading]
    if len(chosen) < 2:
        return
    alike = _likeness(chosen, shards, evidence)
    when = list(zip(evidence["time"][chosen], evidence["row"][chosen], strict=True))
    match = (found["bm25"] + found.get("cosine", 0))[chosen].tolist()
    cover = found["cover"][chosen].tolist()
    states = ((found["only_asks"] == 0) & ~found["reply"])[chosen].tolist()
    announces = ((found["change"] > 0) & (found["size"] <= SHORT_STATEMENT))[chosen].tolist()

    def replaces(new: int, old: int) -> bool:
        newer, older, cosine = leading[new], leading[old], alike[new][old]
        speakers = {newer.voice[1], older.voice[1]} - {0}
        if when[new] < when[old] or not states[new] or len(speakers) > 1:
            return False
        same_subject = cover[new] >= cover[old] - 0.01
        if announces[new]:
            related = match[new] >= 0.3 * match[old] and (cosine is None or cosine >= 0.25)
            own = newer.subject in _OWN_CHANGES  # "I moved", and not "My son moved"
            own = own and not _about_another(older, question)
            continues = (own or newer.subject in older.terms) and not announces[old]
            return related and (same_subject or continues)
        same_frame = _overlap(newer.terms, older.terms) >= SAME_FRAME  # "The standup is at ten"
        return same_subject and same_frame and (cosine is None or cosine >= 0.5)

    order: list[int] = []
    for new in range(len(leading)):
        order.insert(next((at for at, old in enumerate(order) if replaces(new, old)), new), new)
    merits = [result.merit for result in leading]
    for place, at in enumerate(order):
        results[place] = replace(leading[at], merit=merits[place])


def _about_another(result: Result, question: Question) -> bool:
    """As "My sister lives in Bergen" is, or "Anna works at Acme" when Anna is asked about."""
    named = result.subject in question.terms and not question.intents["about_self"]
    has_state = result.subject not in _STATES and not _STATES.isdisjoint(result.terms)
    return result.subject in _OTHER_PEOPLE or (named and has_state and not question.speakers)


def _likeness(
    chosen: list[int], shards: Sequence[Shard], evidence: Evidence
) -> list[list[float | None]]:
    """Cosines between the passages that matched; None unless all have vectors."""
    if not evidence["embedded"][chosen].all():
        return [[None] * len(chosen)] * len(chosen)
    places = zip(evidence["shard"][chosen], evidence["passage"][chosen], strict=True)
    vectors = np.concatenate(
        [shards[at].file.vectors(shards[at].passages["first_cell"][[part]]) for at, part in places]
    )
    likeness: list[list[float | None]] = cosines(vectors, vectors).tolist()
    return likeness


def _overlap(some: set[int], others: set[int]) -> float:
    shared = len(some & others)
    return shared and shared / (len(some) + len(others) - shared)
