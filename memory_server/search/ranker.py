"""The ranker, as a list of stages."""

import math

from memory_server.core.query import Match
from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE
from memory_server.search.model import Model
from memory_server.search.question import EMBEDDED_CHARS
from memory_server.search.reading import Reading
from memory_server.search.selection import select
from memory_server.text.foreign import seems_foreign

SCORE_DECAY = 8  # a result's score falls by 1/e for each 8 that it is behind the best
DOUBT = 1  # log-odds of benefit to a doubtful prompt: a missed memory costs more than a spare one


def judge(reading: Reading, model: Model) -> list[Match]:
    exact, wanted = reading.exact.any(), reading.question.query.top_k
    one_word = reading.question.bare and len(reading.question.terms) == 1
    doubt = 0 if one_word else DOUBT
    plain = exact or reading.plainly_on_topic() or _cannot_tell(reading)
    if not (plain or model.on_topic(reading.topic) > -doubt):
        return []
    by_model = model.network(reading.inputs(model.network.inputs))
    chosen = select(reading, by_model, wanted)[:wanted]
    closest = max(reading.topic["best_cover"], reading.topic.get("best_cosine", 0), float(exact))
    strength = 0.4 + 0.6 * min(closest, 1)
    scores = [strength * math.exp((one.score - chosen[0].score) / SCORE_DECAY) for one in chosen]
    return _matches(reading, [one.index for one in chosen], scores, by_model)


def _cannot_tell(reading: Reading) -> bool:
    """Tell whether a word matches, with only a rule that was fitted on English to doubt it."""
    matched = reading.mode == "keywords" and reading.topic["matched_words"] > 0
    return matched and seems_foreign(reading.question.query.text[:EMBEDDED_CHARS])


def _matches(
    reading: Reading, chosen: list[int], scores: list[float], by_model: Array
) -> list[Match]:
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
        table = reading.shards[shard].passages
        match.cover = found["cover"].item(index)
        match.only_asks = table["asks"].item(passage) > 0.5
        if passages > 1:
            match.span = int(table["start"][passage]), int(table["end"][passage])
        if reading.question.query.explain:
            shown = {"model": by_model, **found}
            match.signals = {name: round(float(shown[name][index]), 3) for name in shown}
        matches.append(match)
    return matches
