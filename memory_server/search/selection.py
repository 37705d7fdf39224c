"""From the model's order to the results: exact matches first, no filler and no copies."""

from bisect import insort
from dataclasses import dataclass

import numpy as np

from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE, Evidence
from memory_server.search.reading import FULL_COVER, Reading
from memory_server.search.signals import Signals
from memory_server.text.lexicon import PLEASANTRIES
from memory_server.text.terms import word_term

LEAST_COSINE = 0.2
FAR_BEHIND = 8  # of the best, in score
ALREADY_SEEN = 5  # the penalty on a turn that the caller sent along with the query
ANSWERED_BEFORE = 4  # the penalty, in a follow-up, on matching only the question before it
AS_WRITTEN = 2  # the bonus for holding the query's 3.1.2 or C++, which vectors blur
SOMEONE_ELSE = 6  # the penalty on the words of a person whom the query is not about
UNFITTED_MODEL, UNFITTED_BM25 = 0.25, 7  # their weights with neither English nor vectors
NEAR_COPY = 0.6  # the share of their terms that two texts have in common
NEAR_COPY_PENALTY = 1  # for each one ahead of it
COMPARED = 30  # results that a later one is compared with
_FILLER = frozenset(map(word_term, PLEASANTRIES))


@dataclass(slots=True)
class Result:
    index: int
    score: float
    terms: set[int]
    voice: list[int]  # who said it
    setting: list[int]  # what else must agree for two texts to be copies


def select(reading: Reading, score: Array, wanted: int) -> list[Result]:
    """Choose the results, best first, each with the model's score adjusted by rules."""
    question, evidence, found = reading.question, reading.evidence, reading.signals
    wording = evidence["wording"]
    if reading.is_unfitted():
        told = found["bm25"] * np.where(found["only_asks"] > 0, 0.5, 1)
        answers = found["bm25_before"] * (found["asked_before"] > 0)
        score = UNFITTED_MODEL * score + UNFITTED_BM25 * np.maximum(told, 0.9 * answers)
    score = score.astype(np.float64).round(3)
    for seen in question.recent_wordings:
        score -= ALREADY_SEEN * (wording == seen)
    if "has_own_term" in found and found["has_own_term"].any():
        score -= ANSWERED_BEFORE * ~found["has_own_term"]
    if "literals" in found:
        score += AS_WRITTEN * found["literals"]
    if "someone_else" in found:
        score -= SOMEONE_ELSE * found["someone_else"]
    if question.only_dates:  # a message is of the day that it names, else of the day it was said
        fits = np.where(found["dated"], found["speaks_of_period"], found["said_in_period"])
        _promote(score, fits > 0.9, 1)
    if question.bare and not question.only_dates:
        _promote(score, found["cover"] >= FULL_COVER, 1)
    exact = reading.exact
    _promote(score, exact, 1 if reading.quotes_a_statement() else -0.5)  # a question is no answer
    bearing = np.flatnonzero(exact | _bears(evidence, found) & (score > score.max() - FAR_BEHIND))
    order = bearing[np.lexsort((-evidence["row"][bearing], -score[bearing]))]
    return _without_copies(reading, score, order, wanted)


def _promote(score: Array, chosen: Array, lead: float) -> None:
    """Shift the chosen, in their order, so that all lead the rest by `lead`, or trail the best."""
    if chosen.any() and not chosen.all():
        bar = score[~chosen].max() + lead
        score[chosen] += (
            max(bar - score[chosen].min(), 0) if lead > 0 else bar - score[chosen].max()
        )


def _bears(evidence: Evidence, found: Signals) -> Array:
    """Whether anything at all ties a candidate to the question."""
    tied = (found["cover_of_window"] > 0) | (found["named_speaker"] > 0)
    tied |= np.maximum(found["said_in_period"], found["speaks_of_period"]) > 0.7
    if "cosine" in found:
        cosine = evidence["cosine"]
        tied |= cosine >= min(max(LEAST_COSINE, 0.45 * cosine.max()), cosine.max())
    return np.asarray(tied)


def _without_copies(reading: Reading, score: Array, order: Array, wanted: int) -> list[Result]:
    """Drop what the same voice says again, and hold back what is nearly the same."""
    question, evidence, found = reading.question, reading.evidence, reading.signals
    voices = np.array([evidence["role"], evidence["speaker"]]).T[order].tolist()
    prompt = evidence.turns["wording"].take(evidence.around[BEFORE])
    by_day = bool(question.periods) or question.intents["asks_when"]
    setting = [evidence["shard"], evidence["events"][:, 0, 0], evidence["day"] * by_day]
    setting += [found["negated"] > 0, prompt * (found["size"] < 0.7)]  # "yes" means what was asked
    settings = np.array(setting, np.int64).T[order].tolist()
    columns = (order, score[order], evidence["message"][order], evidence["wording"][order])
    asks = found["only_asks"] > 0
    penalty = 0 if reading.is_unfitted() else NEAR_COPY_PENALTY
    results: list[Result] = []
    said = set()
    for index, value, message, wording, voice, setting in zip(
        *(column.tolist() for column in columns), voices, settings, strict=True
    ):
        if len(results) >= wanted and value <= results[wanted - 1].score:
            break
        if (copy := (wording, asks[index], *voice, *setting)) in said:
            continue
        said.add(copy)
        terms = set(reading.shards[setting[0]].terms_of(message)) - _FILLER
        value -= penalty * sum(
            other.voice == voice
            and other.setting == setting
            and _jaccard(terms, other.terms) >= NEAR_COPY
            for other in results[:COMPARED]
        )
        result = Result(index, value, terms, voice, setting)
        insort(results, result, key=lambda result: -result.score)
    return results


def _jaccard(some: set[int], others: set[int]) -> float:
    shared = len(some & others)
    return shared and shared / (len(some) + len(others) - shared)
