"""Answers one search: messages, and the facts or latest turns that its kind of prompt needs."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

from memory_server.core.query import Query, Ranking
from memory_server.embedding import Embedder
from memory_server.embedding.files import is_multilingual
from memory_server.search.arrays import Array
from memory_server.search.evidence import BEFORE
from memory_server.search.facts.ranking import Signals, gate_signals, gather, rank_facts, scan
from memory_server.search.facts.reader import Need, Reader, reader_for
from memory_server.search.model import fitted
from memory_server.search.question import Question
from memory_server.search.ranker import judge
from memory_server.search.reading import FULL_COVER, Reading, Stopwatch, read_candidates
from memory_server.search.sessions import following_turns, latest_turns
from memory_server.search.shard import Shard
from memory_server.text.sentences import is_question

# How sure the reader is. The second holds messages back.
MAY_NEED_NOTHING, NEEDS_NOTHING = 0.03, 0.5
# The cosine of a message that is given whatever the reader says. Multilingual ones run higher.
CLOSE_MATCH, CLOSE_IN_ANY_LANGUAGE = 0.55, 0.75
GENERAL, SURELY_A_TASK, OF_A_TALK = 0.5, 0.8, 0.2
SUBJECT_TERMS = 4  # with so many and a plain match, a prompt is not about the memory as a whole
RARE_TERMS = 1.75  # what a match is worth, in keywords that no other memory has
MANY_FACTS = 20_000  # with fewer, a second core saves nothing


class Asked(NamedTuple):
    query: Query
    question: Question | None  # None if it has no keywords
    need: Need | None  # None if no facts are wanted, or it has no vector
    shards: Sequence[Shard]
    only_rows: Collection[int] | None


def answer(
    asked: Asked, embedder: Embedder, helper: Executor, exhaustive: bool, watch: Stopwatch
) -> Ranking:
    query, question, need, _, only_rows = asked
    shards = [shard for shard in asked.shards if shard.live_passages]
    large = [shard for shard in shards if shard.facts.size > MANY_FACTS]
    scans = {shard: _begin(helper, scan(need, shard)) for shard in large} if need else {}
    reading = read_candidates(question, shards, only_rows, exhaustive, watch) if question else None
    matches = judge(reading, fitted(reading.mode, embedder.name)) if reading else []
    ranking = Ranking(matches, watch.laps)
    watch.lap("rank")
    if need is None or not shards:
        return ranking
    if question and question.only_dates and question.periods[0].last < query.now.toordinal():
        return ranking  # "What did I do on Monday?" wants that day's messages, and no facts
    reader, kinds = reader_for(embedder), need.kinds
    gathered = gather(query, need, shards, reading.keywords if reading else None, only_rows, scans)
    plain = query.searches or bool(reading and _plainly_matches(reading, embedder))
    # The reader knows no user's names: it takes "Who is Zofia Wrobel?" for general knowledge, and
    # "How do I reach her?" for a task.
    rare = bool(reading and reading.topic["matched_terms"] >= RARE_TERMS)
    if kinds["none"] > MAY_NEED_NOTHING and not (
        gathered and _needs_facts(reader, need, gathered[1])
    ):
        keeps = plain or rare or kinds["none"] < NEEDS_NOTHING
        ranking.matches = ranking.matches if keeps else []
        return ranking

    ranking.kinds, ranking.names_speaker = kinds, bool(question and question.speakers)
    specific = ranking.names_speaker or bool(question and question.said_within)
    on_a_subject = plain and question and (question.emphasis >= 1).sum() >= SUBJECT_TERMS
    if query.searches:
        ranking.looks_up = True
    elif kinds["me"] + kinds["last"] + kinds["open"] > GENERAL and not (specific or on_a_subject):
        ranking.looks_up = False
        if kinds["me"] < kinds["last"] + kinds["open"]:
            ranking.latest_rows = latest_turns(shards, query)
        ranking.matches = ranking.matches if reading and reading.exact.any() else []
    elif not ranking.names_speaker and kinds["ask"] + kinds["said"] < kinds["task"]:
        doubtful = kinds["task"] < SURELY_A_TASK and (specific or plain)
        ranking.looks_up = doubtful or (rare and is_question(query.text))
    of_a_talk = ranking.looks_up and kinds["said"] + kinds["last"] > OF_A_TALK
    if of_a_talk and query.by_size and ranking.matches:
        ranking.following_rows = following_turns(shards, ranking.matches[0].row)
    if gathered:
        rows = _filling_rows(query, ranking, reading) if reading else None
        ranking.facts = rank_facts(reader, query, *gathered, ranking.names_speaker, rows)
    watch.lap("facts")
    return ranking


def _begin(helper: Executor, work: Callable[[], Array]) -> Callable[[], Array]:
    """Return a function that gives the result, and does the work itself if the helper is busy."""
    try:
        future = helper.submit(work)
    except RuntimeError:  # the index or the interpreter is closing
        return work
    return lambda: work() if future.cancel() else future.result()


def _filling_rows(query: Query, ranking: Ranking, reading: Reading) -> set[int] | None:
    """Return the matches and the turns before them, if messages will take every place."""
    rows, evidence = {match.row for match in ranking.matches}, reading.evidence
    if query.by_size or query.searches or not ranking.looks_up or len(rows) < query.top_k:
        return None
    before = evidence.turns["row"].take(evidence.around[BEFORE]).tolist()
    return rows | {
        row for row, own in zip(before, evidence["row"].tolist(), strict=True) if own in rows
    }


def _needs_facts(reader: Reader, need: Need, signals: Signals) -> bool:
    return bool(reader.layer("gate", gate_signals(need, signals)) > 0)


def _plainly_matches(reading: Reading, embedder: Embedder) -> bool:
    """Tell whether a memory matches too well for a guess about the prompt to hold it back."""
    topic = reading.topic
    close = CLOSE_IN_ANY_LANGUAGE if is_multilingual(embedder.name) else CLOSE_MATCH
    return bool(
        reading.question.speakers
        or reading.exact.any()
        or topic["best_cover"] >= FULL_COVER
        or topic.get("best_cosine", 0) >= close
    )
