"""The ranker, as a list of stages."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memory_server.query import Match
from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE, Evidence, gather
from memory_server.search.keywords import find_keywords
from memory_server.search.model import Model, fitted
from memory_server.search.question import Question
from memory_server.search.selection import FULL_COVER, select
from memory_server.search.shard import Shard
from memory_server.search.signals import Signals, mode_of, question_signals, signals, topic_signals

SCORE_DECAY = 8  # a result's score falls by 1/e for each 8 that it is behind the best
DOUBT = 1  # log-odds of benefit to a doubtful prompt: a missed memory costs more than a spare one


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage], self._last = round((now - self._last) * 1000, 3), now


@dataclass(slots=True)
class Reading:
    """All that is known of the candidates before any weights apply."""

    question: Question
    shards: Sequence[Shard]
    evidence: Evidence
    mode: str
    signals: Signals
    topic: dict[str, float]

    def inputs(self, names: Sequence[str]) -> Array:
        shared = question_signals(self.question, self.topic)
        table = np.empty((len(names), self.evidence.around.shape[1]), np.float32)
        for index, name in enumerate(names):
            table[index] = shared[name] if name in shared else self.signals[name]
        return table.T

    def plainly_on_topic(self) -> bool:
        question = self.question
        recalls = question.intents["about_self"] or question.intents["about_past"]
        timely = question.periods and recalls and self.signals["outside_period"].min() < 0.3
        return bool(question.speakers or timely or self.topic["best_cover"] >= FULL_COVER)


def rank(
    question: Question,
    shards: Sequence[Shard],
    only_rows: Collection[int] | None,
    exhaustive: bool,
    watch: Stopwatch,
) -> list[Match]:
    reading = read_candidates(question, shards, only_rows, exhaustive, watch)
    if reading is None:
        return []
    matches = judge(reading, fitted(reading.mode))
    watch.lap("rank")
    return matches


def read_candidates(
    question: Question,
    shards: Sequence[Shard],
    only_rows: Collection[int] | None,
    exhaustive: bool,
    watch: Stopwatch,
) -> Reading | None:
    shards = [shard for shard in shards if shard.live_passages]
    if not shards:
        return None
    keywords = find_keywords(question, shards)
    watch.lap("keywords")
    evidence = gather(question, keywords, shards, only_rows, exhaustive)
    watch.lap("candidates")
    if evidence is None:
        return None
    mode = mode_of(question, evidence)
    found = signals(question, keywords, evidence, mode)
    topic = topic_signals(question, keywords, evidence, mode)
    watch.lap("signals")
    return Reading(question, shards, evidence, mode, found, topic)


def judge(reading: Reading, model: Model) -> list[Match]:
    evidence, found = reading.evidence, reading.signals
    exact = (evidence["wording"] == reading.question.wording).any()
    one_word = reading.question.bare and len(reading.question.terms) == 1
    doubt = 0 if one_word else DOUBT
    if not (exact or reading.plainly_on_topic() or model.on_topic(reading.topic) > -doubt):
        return []
    merit = model.network(reading.inputs(model.network.inputs))
    chosen = select(reading.question, reading.shards, evidence, found, merit)
    closest = max(reading.topic["best_cover"], reading.topic.get("best_cosine", 0), float(exact))
    strength = 0.4 + 0.6 * min(closest, 1)
    scores = [strength * np.exp((value - chosen[0][1]) / SCORE_DECAY) for _, value in chosen]
    return _matches(reading, [index for index, _ in chosen], scores, merit)


def _matches(reading: Reading, chosen: list[int], scores: list[float], merit: Array) -> list[Match]:
    evidence, found = reading.evidence, reading.signals
    # A short answer, or one that matches less than its question, is unclear by itself.
    leans = (found["size"] < 1.8) | (found["bm25_before"] > found["bm25"] + 0.2)
    asked = evidence.turns["row"].take(evidence.around[BEFORE]) * (
        leans & (found["asked_before"] > 0)
    )
    columns = (evidence[name] for name in ("row", "version", "shard", "passage", "passages"))
    matches = []
    for index, score, row, version, shard, passage, passages, question_row in zip(
        chosen, scores, *(column[chosen].tolist() for column in (*columns, asked)), strict=True
    ):
        match = Match(row, version, round(float(score), 4), question_row=question_row or None)
        if passages > 1:
            table = reading.shards[shard].passages
            match.span = int(table["start"][passage]), int(table["end"][passage])
        if reading.question.query.explain:
            shown = {"model": merit, **found}
            match.signals = {name: round(float(shown[name][index]), 3) for name in shown}
        matches.append(match)
    return matches
