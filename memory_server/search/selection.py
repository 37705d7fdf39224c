"""From the model's order to the results: no filler, no copies, and the newer statement first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE, Evidence
from memory_server.search.lexicon import PLEASANTRIES
from memory_server.search.question import Question
from memory_server.search.shard import Shard
from memory_server.search.signals import Signals
from memory_server.search.terms import word_term
from memory_server.search.vectors import cosines

FULL_COVER = 0.85  # a memory with this much of the query's weight holds all that matters
LEAST_COSINE = 0.2
ALREADY_SEEN = 5  # the penalty on a turn that the caller sent along with the query
NEAR_COPY, NEAR_COPY_PENALTY, ECHO = 0.7, 1.0, 0.6  # the shares are of terms in common
COMPARED = 30  # results that a later one is compared with
CONTESTED = 5  # results among which a newer statement can overtake
_FILLER = frozenset(map(word_term, PLEASANTRIES))


@dataclass(slots=True)
class Result:
    index: int
    merit: float
    terms: set[int]
    voice: tuple[int, ...]  # who said it
    setting: tuple[int, ...]  # what else must agree for two texts to be copies


def select(
    question: Question, shards: Sequence[Shard], evidence: Evidence, found: Signals, merit: Array
) -> list[tuple[int, float]]:
    """The index and adjusted merit of each result, best first."""
    wording, time = evidence["wording"], evidence["time"]
    merit = merit.astype(np.float64)
    for seen in question.recent_wordings:
        merit -= ALREADY_SEEN * (wording == seen)
    if question.bare:
        _promote(merit, found["cover"] >= FULL_COVER, 1)
    exact = wording == question.wording
    asked_before = (found["only_asks"] > 0)[exact].all()  # the same question is no answer
    _promote(merit, exact, -0.5 if asked_before else 1)
    bearing = np.flatnonzero(exact | _bears(question, evidence, found))
    order = bearing[np.lexsort((-evidence["row"][bearing], -merit[bearing].round(3)))]

    results = _without_copies(question, shards, evidence, found, merit, order)
    if not (question.periods or question.intents["about_past"] or exact.any()):
        _newer_first(results, shards, evidence, found, time)
    return [(result.index, result.merit) for result in results[: question.query.top_k]]


def _promote(merit: Array, chosen: Array, lead: float) -> None:
    """Shift the chosen, in their order, so that the last of them leads the rest by `lead`."""
    if chosen.any() and not chosen.all():
        shift = merit[~chosen].max() + lead - merit[chosen].min()
        merit[chosen] += max(shift, 0) if lead > 0 else shift


def _bears(question: Question, evidence: Evidence, found: Signals) -> Array:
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
    """Drop a text that the same voice says again, and hold back one that is nearly the same."""
    shard, message, role, speaker = (
        evidence[name].tolist() for name in ("shard", "message", "role", "speaker")
    )
    event, negated = evidence["events"][:, 0, 0].tolist(), found["negated"].tolist()
    prompt = evidence.turns["wording"].take(evidence.around[BEFORE])
    short_reply = found["reply"] & (evidence["passages"] == 1)
    results: list[Result] = []
    for index in order.tolist():
        if len(results) >= max(question.query.top_k + 3, CONTESTED):
            break
        terms = shards[shard[index]].term_set(message[index]) - _FILLER
        voice = (role[index], speaker[index])
        answers = int(prompt[index]) if len(terms) < 2 else 0  # "yes" means what was asked
        setting = (shard[index], event[index], negated[index], answers)
        overlaps = (
            _overlap(terms, other.terms)
            for other in results[-COMPARED:]
            if other.voice == voice and other.setting == setting
        )
        likeness = max(overlaps, default=0)
        if likeness < (ECHO if short_reply[index] and not found["number"][index] else 1):
            value = float(merit[index]) - NEAR_COPY_PENALTY * (likeness >= NEAR_COPY)
            results.append(Result(index, value, terms, voice, setting))
    return sorted(results, key=lambda result: -round(result.merit, 3))


def _newer_first(
    results: list[Result], shards: Sequence[Shard], evidence: Evidence, found: Signals, time: Array
) -> None:
    """Move a statement ahead of an older one that it seems to replace. Both stay."""
    leading = [result.index for result in results[:CONTESTED]]
    if len(leading) < 2:
        return
    alike = _likeness(leading, shards, evidence)
    when = list(zip(time[leading].tolist(), evidence["row"][leading].tolist(), strict=True))
    match = (found["bm25"] + found.get("cosine", 0))[leading].tolist()
    contest = list(enumerate(results[:CONTESTED]))
    for new, newer in contest[1:]:
        if found["only_asks"][newer.index] or found["reply"][newer.index]:
            continue
        announced = found["change"][newer.index] > 0
        for place, (old, older) in enumerate(contest[: contest.index((new, newer))]):
            if when[new] < when[old] or len({older.voice[1], newer.voice[1]} - {0}) > 1:
                continue
            overlap = _overlap(newer.terms, older.terms)
            if _replaces(announced, overlap, alike[new][old], match[new] / (match[old] + 1e-6)):
                contest.remove((new, newer))
                contest.insert(place, (new, newer))
                break
    merits = [result.merit for result in results[:CONTESTED]]
    for place, (_, result) in enumerate(contest):
        result.merit, results[place] = merits[place], result


def _replaces(announced: bool, overlap: float, cosine: float | None, match: float) -> bool:
    """`match` is how well the newer text fits the question, as a share of the older one's fit."""
    if announced:
        return (match >= 0.3) if cosine is None else (cosine >= 0.25 and match >= 0.45)
    return match >= 0.9 and overlap >= 0.33 and (cosine is None or cosine >= 0.5)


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
    return shared / (len(some) + len(others) - shared) if some or others else 1
