"""Turns evidence into the named signals that the model weighs. docs/ranking.md lists them."""

import numpy as np

from memory_server.search.arrays import Array, relative, top
from memory_server.search.candidates import said_in, speaks_of
from memory_server.search.entries import ASSISTANT, FACT, FIRST_NAME
from memory_server.search.evidence import AFTER, BEFORE, SELF, TWO_AFTER, TWO_BEFORE, Evidence
from memory_server.search.keywords import Keywords
from memory_server.search.question import Question
from memory_server.search.traits import SCALE, TRAITS
from memory_server.search.vectors import differing_bits

Signals = dict[str, Array]

PLACES = {TWO_BEFORE: "_two_before", BEFORE: "_before", SELF: "", AFTER: "_after"}
PLACES |= {TWO_AFTER: "_two_after"}
LEADERS = 5
AS_CLOSE = 0.8  # of the best match, for a person's own message to count as an answer


def mode_of(question: Question, evidence: Evidence) -> str:
    """Which kinds of match there are to go on. Each has its own weights."""
    if not (question.embedded and evidence["embedded"].any()):
        return "keywords"
    return "words" if question.embedded.terms else "sentences"


def signals(question: Question, keywords: Keywords, evidence: Evidence, mode: str) -> Signals:
    found = _keyword_signals(evidence, keywords.weights)
    if mode != "keywords":
        _stand_in_for_missing_vectors(evidence, keywords.weights)
        found |= _sentence_signals(evidence, found["bm25"])
    if mode == "words":
        found |= _word_signals(evidence, keywords.weights)
    found |= _speaker_signals(question, keywords, evidence)
    found |= _shape_signals(evidence)
    found |= _time_signals(question, evidence, found["time_word"])
    if question.borrowed:  # for selection; the network does not get it
        own = [term not in question.borrowed for term in keywords.terms.tolist()]
        found["has_own_term"] = evidence["has_term"][:, own].any(axis=1) | (
            found["named_speaker"] & bool(set(question.speakers) - question.borrowed)
        )
    if question.literals:  # for selection too
        whole = [term in question.literals for term in keywords.terms.tolist()]
        found["literals"] = evidence["has_term"][:, whole].sum(axis=1) / len(question.literals)
    if question.asker or (question.speakers and question.in_group):  # for selection too
        found["someone_else"] = _someone_else(question, keywords, evidence, found)
    found["wanted_number"] = found["number"] * question.intents["asks_amount"]
    return found


def question_signals(question: Question, topic: dict[str, float]) -> dict[str, float]:
    """Give the signals that all candidates share. They change how the model weighs the rest."""
    best = {name: value for name, value in topic.items() if name.startswith("best_")}
    return question.intents | best | {"question_size": np.log1p(min(len(question.terms), 20))}


def _with_neighbours(name: str, per_turn: Array, evidence: Evidence) -> Signals:
    values = relative(per_turn).take(evidence.around)
    return {name + suffix: values[place] for place, suffix in PLACES.items()}


def _keyword_signals(evidence: Evidence, weights: Array) -> Signals:
    has = evidence.turns["has_term"].take(evidence.around, axis=0)
    earlier = np.maximum(has[TWO_BEFORE], has[BEFORE])
    return _with_neighbours("bm25", evidence.turns["bm25"], evidence) | {
        "cover": has[SELF] @ weights,
        "cover_with_earlier": relative(np.maximum(earlier, has[SELF]) @ weights),
        "cover_of_window": relative(has.max(axis=0) @ weights),
        "cover_of_session": relative(evidence["session_cover"]),
        "bm25_of_session": relative(evidence["session_bm25"]),
        "brings_up": relative(has[SELF] * (1 - earlier) @ weights),
        "opens_topic": relative(evidence["opens_topic"]),
    }


def _stand_in_for_missing_vectors(evidence: Evidence, weights: Array) -> None:
    """Give a memory that waits for its vectors the closeness that its keywords suggest."""
    turns = evidence.turns
    missing = np.flatnonzero(~turns["embedded"] & (turns["message"] > 0))
    if len(missing):
        turns["cosine"][missing] = 0.1 + 0.6 * turns["has_term"][missing] @ weights
        turns["words"][missing] = 0.15 + 0.65 * turns["has_term"][missing]
        turns["theme"][missing] = 0.1 + 0.5 * turns["has_term"][missing]
        turns["key_word"][missing] = turns["cosine"][missing]


def _sentence_signals(evidence: Evidence, bm25: Array) -> Signals:
    found = _with_neighbours("cosine", evidence.turns["cosine"], evidence)
    signs = evidence["signs"]
    leaders = top(found["cosine"] + 0.5 * bm25, LEADERS)
    likeness = 1 - differing_bits(signs[leaders], signs) / (4 * signs.shape[1])
    likeness[np.arange(len(leaders)), leaders] = 0
    found["like_the_best"] = relative(likeness.sum(axis=0) * evidence["embedded"])
    beside = evidence.turns["signs"].take(evidence.around[[BEFORE, AFTER]], axis=0)
    alike = 1 - np.bitwise_count(beside ^ signs).sum(axis=2, dtype=np.float32) / (
        4 * signs.shape[1]
    )
    alike *= evidence.turns["embedded"].take(evidence.around[[BEFORE, AFTER]])
    return found | {"like_before": alike[0], "like_after": alike[1]}


def _word_signals(evidence: Evidence, weights: Array) -> Signals:
    words = np.maximum(evidence.turns["words"].T, 0, order="C")  # by term, then by turn
    around = words.take(evidence.around, axis=1)
    own, window = around[:, SELF], around.max(axis=1)
    # Each term shares one vote among the turns, mostly to those that match it best.
    votes = np.exp(12 * (words - words.max(axis=1, keepdims=True)))
    votes = np.log1p(votes * (300 / votes.sum(axis=1, keepdims=True))).take(evidence.around, axis=1)
    usual = words.sum(axis=1, keepdims=True) / words.shape[1]
    spread = np.sqrt(np.square(words - usual).sum(axis=1, keepdims=True) / words.shape[1])
    unusual = np.maximum((own - usual) / (spread + 0.02), 0)
    return _with_neighbours("words", weights @ words, evidence) | {
        "words_above_usual": relative(unusual.sum(axis=0)),
        "words_best_above_usual": relative(unusual.max(axis=0)),
        "words_like_question": relative(evidence["key_word"]),
        "words_like_passage": relative(evidence["theme"] @ weights),
        "words_with_earlier": relative(weights @ around[:, :AFTER].max(axis=1)),
        "words_of_window": relative(weights @ window),
        "close_words": relative(weights @ np.square(np.maximum(own - 0.4, 0))),
        "close_words_of_window": relative(weights @ np.square(np.maximum(window - 0.4, 0))),
        "word_votes": relative(votes[:, SELF].sum(axis=0)),
        "word_votes_of_window": relative(votes.max(axis=1).sum(axis=0)),
    }


def _speaker_signals(question: Question, keywords: Keywords, evidence: Evidence) -> Signals:
    speaker, role = evidence["speaker"], evidence["role"]
    named = first = np.zeros(len(role), bool)
    for term in reversed(question.speakers):
        mentioned = evidence["has_term"][:, keywords.terms == term].any(axis=1)
        first = (speaker & FIRST_NAME == term) | (mentioned & (speaker == 0))
        named = named | first
    # An assistant with a name of its own is a party to the talk, unless the user asks of himself.
    unnamed = (speaker == 0) | (question.intents["about_self"] and not question.speakers)
    beside = evidence.around[[BEFORE, AFTER]]
    voices = (evidence.turns["speaker"] ^ evidence.turns["role"]).take(beside)
    alone = ((voices == speaker ^ role) | (beside == 0)).all(axis=0) & beside.any(axis=0)
    return {
        "monologue": alone,
        "named_speaker": named,
        "first_named_speaker": first,
        "other_speaker": ~named & bool(question.speakers),
        "reply": (role == ASSISTANT) & unnamed,
        "fact": role == FACT,
    }


def _someone_else(
    question: Question, keywords: Keywords, evidence: Evidence, found: Signals
) -> Array:
    """Mark what others than the asker and the named said, and the replies to them.

    The mark is 1 if those have an answer of their own. Otherwise it is slight, since anyone may
    answer "What should I bring?"."""
    before = evidence.turns["speaker"].take(evidence.around[BEFORE])
    person = np.where(evidence["role"] == ASSISTANT, before, evidence["speaker"])
    meant = found["named_speaker"] | ((person != 0) & (person == question.asker))
    names = [term in question.speakers for term in keywords.terms.tolist()]
    meant |= evidence["has_term"][:, names].any(axis=1)
    match = np.where(
        found["asked_before"] > 0, found["cover_with_earlier"], relative(found["cover"])
    )
    if "cosine" in found:
        match = np.maximum(match, evidence["cosine"] / max(evidence["cosine"].max(), 0.3))
    answers = (meant & (match >= AS_CLOSE) & (found["only_asks"] == 0)).any()
    return np.asarray((~meant & (person != 0)) * (1 if answers else 0.2))


def _shape_signals(evidence: Evidence) -> Signals:
    around = evidence.turns["traits"].take(evidence.around[BEFORE : AFTER + 1], axis=0)
    before, own, after = around.transpose(0, 2, 1) * np.float32(1 / SCALE)
    size, asks = TRAITS.index("size"), TRAITS.index("asks")
    present = evidence.around > 0
    return dict(zip(TRAITS, own, strict=True)) | {
        "size_before": before[size],
        "size_after": after[size],
        "asked_before": before[asks],
        "asked_after": after[asks],
        "addressed_after": after[TRAITS.index("second_person")],
        "passages": np.log(np.minimum(evidence["passages"], 16)),
        "opens_session": ~present[TWO_BEFORE],
        "closes_session": ~present[TWO_AFTER],
    }


def _time_signals(question: Question, evidence: Evidence, time_word: Array) -> Signals:
    events = evidence["events"]
    dated = events[:, 0, 0] > 0
    age = np.lexsort((evidence["row"], evidence["time"])).argsort() / len(dated)
    said = event = missed = np.zeros(len(dated))
    if question.periods:
        said, event = (
            said_in(question.said_within, evidence["day"]),
            speaks_of(question.periods, events),
        )
        # Of a day to come, an undated memory ("The standup is at ten") still holds.
        missed = (1 - np.maximum(said, event)) * (bool(question.said_within) | dated)
    return {
        "said_in_period": said,
        "speaks_of_period": event,
        "outside_period": missed,
        "dated": dated,
        "early_in_overview": (0.5 - age) * question.intents["asks_overview"],
        "wanted_time": np.maximum(dated, time_word / 2) * question.intents["asks_when"],
    }


def topic_signals(
    question: Question, keywords: Keywords, evidence: Evidence, mode: str
) -> dict[str, float]:
    """How well anything matches at all, on absolute scales, to tell an off-topic prompt."""
    cover = evidence["has_term"] @ keywords.weights
    rarest = np.log(2 + keywords.passages / 2)
    whole = [term not in question.ideographs for term in keywords.terms.tolist()]
    found = {
        "best_cover": cover.max(),
        "matched_words": (evidence["has_term"] @ (keywords.weights * whole)).max() > 0,
        "matched_terms": min(cover.max() * keywords.worth / rarest, 3),
        "matched_per_size": min(cover.max() * keywords.worth / rarest, 3) / rarest,
        "known_terms": keywords.known,
        "collection_size": np.log(min(keywords.passages, 2000)),
        "question_size": np.log1p(keywords.worth / rarest),
        "personal": question.intents["about_self"] or question.intents["about_reply"],
        "looks_back": question.intents["about_past"] or question.intents["asks_overview"],
    }
    if mode != "keywords":
        found["best_cosine"] = evidence["cosine"].max()
    if mode == "words":
        found["best_words"] = (evidence["words"] @ keywords.weights).max()
    return {name: float(value) for name, value in found.items()}
