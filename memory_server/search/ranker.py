"""Ranks the messages of some shards for a question."""

import time
from collections.abc import Collection, Sequence

import numpy as np

from memory_server.query import Match
from memory_server.search.arrays import top
from memory_server.search.question import Question
from memory_server.search.shard import Shard
from memory_server.search.vectors import cosines, differing_bits


class Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage], self._last = round((now - self._last) * 1000, 3), now


def rank(
    question: Question, shards: Sequence[Shard], only_rows: Collection[int] | None, watch: Stopwatch
) -> list[Match]:
    terms, top_k = question.terms, question.query.top_k
    if not len(terms) or not shards:
        return []
    hits = [shard.postings.find(terms) for shard in shards]
    frequency = np.zeros(len(terms))
    for shard, (which, passages, _) in zip(shards, hits, strict=True):
        alive = shard.messages["alive"][shard.passages["message"][passages]]
        frequency += np.bincount(which, alive, len(terms))
    total = sum(shard.live_passages for shard in shards)
    idf = np.log(1 + (total + 1) / (frequency + 1))
    matches = []
    for shard, (which, passages, _) in zip(shards, hits, strict=True):
        allowed = shard.messages["alive"] if only_rows is None else shard.among(only_rows)
        owner = shard.passages["message"]
        score = 0.6 * np.bincount(passages, (idf / idf.sum())[which], len(owner))
        if embedded := question.embedded:
            usable = np.flatnonzero(allowed[owner] & (shard.passages["cells"] > 0))
            far = differing_bits(embedded.signs[None], shard.passages["signs"][usable])[0]
            near = usable[top(-far, 200 + 2 * top_k)]
            vectors = shard.file.vectors(shard.passages["first_cell"][near])
            score[near] += (cosines(embedded.vector[None], vectors)[0] - 0.25).clip(0)
        score[shard.messages["wording"][owner] == question.wording] = 1
        score *= allowed[owner]
        best = top(score, 4 * top_k)
        for passage in best[score[best] > 0.03]:
            message = owner[passage]
            span = int(shard.passages["start"][passage]), int(shard.passages["end"][passage])
            row, version = shard.messages["row"][message], shard.messages["version"][message]
            whole = shard.messages["passages"][message] == 1
            value = min(float(score[passage]), 1)
            matches.append(Match(int(row), int(version), value, None if whole else span))
    watch.lap("rank")
    best_of: dict[int, Match] = {}
    for match in sorted(matches, key=lambda match: (-match.score, -match.row)):
        best_of.setdefault(match.row, match)
    return list(best_of.values())[:top_k]
