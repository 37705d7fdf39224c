"""A query as the ranker reads it: weighted terms, speakers, dates, intent and vectors."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from memory_server.core.errors import MemdockError
from memory_server.core.query import Query
from memory_server.embedding import Embedder
from memory_server.search.arrays import Array
from memory_server.search.entries import speaker_key, wording
from memory_server.search.facts.reader import Need, reader_for
from memory_server.search.shard import Shard
from memory_server.search.traits import NAME
from memory_server.search.vectors import Packed, pack
from memory_server.text import lexicon
from memory_server.text.dates import Period, periods, without_dates
from memory_server.text.languages import LANGUAGES, languages_of, without_stop_words
from memory_server.text.terms import (
    IS_UNSPACED,
    literal_terms,
    name_term,
    split_words,
    variant_terms,
    word_pieces,
    word_term,
)

READ_CHARS, EMBEDDED_CHARS = 8000, 600  # of a longer prompt, its start and its end
NO_TERM = 1  # stands in where a query has none
FOLLOW_UP_TERMS = BARE_WORDS = 4
# How much a term counts beside a plain word of the query.
FRAMING, SPEAKER, IDEOGRAPH, RELATED, EARLIER_TURN, MIDDLE = 0.3, 0.15, 0.5, 0.4, 0.6, 0.4
STOP_WORD = 0.3  # in another language, whose published list also has such words as "house"
LONGEST_STOP_WORD = 5  # letters; the longer words of those lists often have a meaning
SPOKEN = 0.01  # the share of messages from which a query's one stop word tells their language

INTENTS = {
    name: re.compile(pattern)
    for name, pattern in {
        "asks_when": r"^when|how long|(what|which) (year|month|date|day|time)\b"
        r"|how many (days|weeks|months|years)|什么时候|哪天|哪年|几月|几号|多久|何时",
        "asks_amount": r"how (many|much|old)|多少|几[个次岁]",
        "asks_list": r"^(what|which) (\w+ ){0,3}\w+s (has|have|do|does|did|are)\b|how many|哪些",
        "asks_overview": r"summar|overview|recap|over time|so far|in order|timeline|throughout"
        r"|evolv|总结|回顾",
        "asks_advice": r"\b(should|can|do) i\b|suggest|recommend|(help|show) me|建议|推荐|帮我",
        "about_self": r"\b(i|my|mine|we|our|user)\b|(?<![帮给诉])我|用户",
        "about_reply": r"\bdid you\b|\byou (said|told|gave|wrote|\w+ed)\b|你.{0,4}(说|推荐|建议)",
        "about_past": r"^when did|\b(did|was|were|used to|before|previous\w*|first|original\w*)\b"
        r"|以前|之前|原来|曾经",
    }.items()
}
POINTS_BACK = re.compile(
    r"^(and|also|what about|how about)\b|\b(he|she|him|her|his|it|its|they|them|their|that|those"
    r"|there)\b|[他她它那]|呢\W*$|^还有"
)
EMPTY_IT = re.compile(r"\b(time|day) is it\b|\bit (going to )?(rain|snow)")
COMPLETED = re.compile(r"\b(have|has) \w+ (\w+ed|been|done)\b|happened|[了过]|刚才")
ANY_EVENT = re.compile(r"\b(happen|plan|schedul|anything)\w*|[做干聊嘛啥事]|安排|计划|发生")
ASKS = re.compile(
    r"(wh(at|ich|en|ere|o|y)|did)\b(?! (s )?(is )?(up|going on)$)|how (was|did|much)\b"
    r"|(problem|night|day|today|tomorrow|talk|luck)$"
)
COMMON_NOUN = re.compile(r"\b(?:an?|the|my|our|this) ([a-z]+)")
ASKS_WHO = re.compile(r"[Ww]h(o|ere)(['’]s| is| was) [A-Z][a-z]")  # "Who is Will?"
ABOUT_THE_ASKER = re.compile(r"\b(i|my|mine|myself|(about|for|to|with) me)\b|(?<![帮给诉])我(?!们)")
# Where a stop word can only be a name: "What does Will drive?", "will's car", or alone.
AS_NAME = re.compile(
    r"(?<=[\w,] )([A-Z][a-z]+)\b(?!['’]t| (?i:i|you|we|he|she|it|they)\b)|\b(\w+)['’]s\b"
    r"|(?<=\bdoes )(?!an?\b|the\b)(\w+)|^(\w+)(?= and\b|\W*$)"
)
ASKS_OWN_NAME = re.compile(r"^who am i\W*$|\bwho i am\W*$|我是谁")
_STOP_WORD_NAMES = frozenset(map(name_term, lexicon.STOP_WORDS))
_FRAMING = frozenset(map(word_term, lexicon.FRAMING))
CHANGES_OF_STATE = {
    word_term(state): [word_term(word) for word in changes.split()]
    for state, changes in lexicon.CHANGES_OF_STATE.items()
}
_UNSPACED_SMALL_TALK = re.compile(
    "|".join(sorted(filter(IS_UNSPACED.match, lexicon.PLEASANTRIES), key=len, reverse=True))
)


class _Days(NamedTuple):
    periods: list[Period]
    said_within: list[Period]
    only_dates: bool


@dataclass(slots=True)
class Question:
    query: Query
    terms: Array
    emphasis: Array  # for each term
    optional: Array  # for each term: whether it is a guess, which counts only where it is found
    borrowed: set[int]  # the terms that a follow-up takes from the turns before it
    ideographs: set[int]  # the terms that are a single sign
    literals: set[int]  # the terms of such as 3.1.2 and C++
    variants: dict[int, set[int]]  # for a term, those of its word's other forms
    foreign: bool  # it is not in English
    speakers: list[int]  # those that it names, in order
    asker: int  # the speaker that "I" is; 0 if unknown, or if there is no "I"
    in_group: bool  # more than two people have spoken
    periods: list[Period]
    said_within: list[Period]  # those of them in which the answer may have been said
    only_dates: bool  # it names no topic: "What did I do on Monday?"
    intents: dict[str, bool]
    bare: bool  # a few keywords, not a sentence
    wording: int
    recent_wordings: list[int]
    embedded: Packed | None
    need: Need | None


def read_question(
    query: Query, shards: Sequence[Shard], embedder: Embedder | None
) -> Question | None:
    """Read a query for the ranker. None for small talk, or if it names nothing to look for."""
    text = _ends(query.text, READ_CHARS)
    lowered, words = text.lower().strip(), split_words(text)
    intents = {name: bool(pattern.search(lowered)) for name, pattern in INTENTS.items()}
    language, sentence = _language(words, shards), _is_sentence(text)
    days = _days_asked(lowered, query.now.date(), intents, language, shards)
    known = frozenset().union(*(shard.speakers for shard in shards))
    if _is_small_talk(words, known):
        return None
    implied = lexicon.NAME_WORDS if ASKS_OWN_NAME.search(lowered) else ()
    undated = split_words(without_dates(text, only_relative=True)) if days.periods else words
    emphasis, optional = _weighted_terms([*undated, *implied])
    variants = _variants(undated, shards) if language or not sentence else {}
    if language:
        _demote_stop_words(emphasis, undated, language, variants, shards)
    if not _STOP_WORD_NAMES.isdisjoint(known):
        emphasis |= dict.fromkeys(_plain_word_names(text, known), 1)
    literals = literal_terms(text)
    emphasis |= dict.fromkeys(literals, 1)
    optional.update(literals)
    if len(text) > EMBEDDED_CHARS:  # what is asked stands at either end, and pasted matter between
        ends = _weighted_terms(split_words(_ends(text, EMBEDDED_CHARS // 2)))[0]
        emphasis = {term: weight * MIDDLE for term, weight in emphasis.items()} | ends
        optional = set(emphasis)
    own = set(emphasis)
    if sum(emphasis.values()) <= FOLLOW_UP_TERMS and (context := _referred_to(lowered, query)):
        for term, weight in _weighted_terms(split_words(context))[0].items():
            emphasis.setdefault(term, weight * EARLIER_TURN)
        text = f"{context} {text}"
    things = {word_term(word) for word in COMMON_NOUN.findall(text)}  # "a bill", and not Bill
    speakers = [term for term in emphasis if term in known and term not in things]
    if speakers:
        emphasis |= {term: SPEAKER for term in _name_pieces(words, speakers) if term in emphasis}
    if not emphasis:  # only stop words, as in "The Who": its exact wording can still match
        idle = len(words) < 2 or "?" in text or not lexicon.SECOND_PERSON.isdisjoint(words)
        if idle and not days.periods and not ASKS_WHO.match(text.strip()):
            return None
        emphasis = {NO_TERM: 1}

    # Many languages leave "I" unsaid, so any of their queries may be about the asker.
    in_person = language not in (None, "zh") or ABOUT_THE_ASKER.search(lowered)
    asker = speaker_key(query.asker) if in_person and any(known) else 0
    bare = len(words) <= BARE_WORDS and len(emphasis) <= 3 * BARE_WORDS and not _is_sentence(text)
    embedded = need = None
    if embedder:
        text = _in_first_person(_ends(text, EMBEDDED_CHARS), speakers)
        embedded, need = embed_prompt(embedder, text, query)
    return Question(
        query,
        np.array(list(emphasis), np.int64),
        np.array(list(emphasis.values()), np.float32),
        np.array([term in optional for term in emphasis]),
        emphasis.keys() - own,
        {word_term(sign) for sign in IS_UNSPACED.findall(text)},
        set(literals),
        variants,
        bool(language) or not (sentence or any(map(str.isascii, words))),
        speakers,
        asker,
        len(known - {0}) > 2,
        *days,
        intents,
        bare,
        wording(query.text),
        [wording(said) for _, said in query.recent[-4:] if len(said) < READ_CHARS],
        embedded,
        need,
    )


def embed_prompt(embedder: Embedder, text: str, query: Query) -> tuple[Packed | None, Need | None]:
    """Return a prompt's vectors, and what it needs if the query wants facts."""
    text = _ends(text, EMBEDDED_CHARS // 2 if IS_UNSPACED.search(text) else EMBEDDED_CHARS)
    with suppress(MemdockError):  # keywords answer meanwhile
        if embedder.reads(text):
            encoded = embedder.encode_query(text)
            reader, centre = reader_for(embedder), embedder.centre
            need = reader.need(text, encoded, centre) if query.facts else None
            return pack(encoded, centre), need
    return None, None


def _language(words: list[str], shards: Sequence[Shard]) -> str | None:
    """Guess a query's language; None for English. Among English memories, "son" is not French."""
    guesses = languages_of(words, least=1)
    for guess in guesses:
        spoken = sum(shard.languages[LANGUAGES.index(guess)] for shard in shards)
        if spoken > SPOKEN * sum(shard.languages.sum() for shard in shards):
            return guess
    return next(iter(guesses and languages_of(words, least=3)), None)


def _variants(words: list[str], shards: Sequence[Shard]) -> dict[int, set[int]]:
    """Find the terms of each word's other forms, in the languages that the memories are in."""
    spoken = {LANGUAGES[at] for shard in shards for at in shard.languages.nonzero()[0] if at}
    distinct = set(words[-100:] if spoken else ())
    return {word_term(word): terms for word in distinct if (terms := variant_terms(word, spoken))}


def _occur(terms: Collection[int], shards: Sequence[Shard]) -> bool:
    return any(shard.postings.count(np.array(list(terms), np.int64)).any() for shard in shards)


def _demote_stop_words(
    emphasis: dict[int, float],
    words: list[str],
    language: str,
    variants: dict[int, set[int]],
    shards: Sequence[Shard],
) -> None:
    """Weigh a language's stop words less, and drop them where nothing else would match."""
    left = without_stop_words(words, language, LONGEST_STOP_WORD)
    if topical := _weighted_terms(left)[0].keys() & emphasis.keys():
        found = _occur(topical.union(*(variants.get(term, ()) for term in topical)), shards)
        for term in emphasis.keys() - topical:
            emphasis[term] = min(emphasis[term], STOP_WORD)
            if not found:
                del emphasis[term]


def _plain_word_names(text: str, known: Collection[int]) -> list[int]:
    """Find the speakers that it names by what is otherwise a stop word, such as Will."""
    words = ("".join(groups).lower() for groups in AS_NAME.findall(text.strip()))
    names = (word for word in words if word in lexicon.STOP_WORDS)
    return [term for word in names if (term := name_term(word)) in known]


def _days_asked(
    lowered: str,
    today: date,
    intents: dict[str, bool],
    language: str | None,
    shards: Sequence[Shard],
) -> _Days:
    named = periods(lowered, today)[:4]
    if not named:
        return _Days([], [], False)
    rest = split_words(ANY_EVENT.sub(" ", without_dates(lowered)))
    unlisted = language not in (None, "zh")  # `ANY_EVENT` and `INTENTS` have no words of it
    if language and unlisted:
        rest = without_stop_words(rest, language)
        if len(rest) == 1 and not _occur(_weighted_terms(rest)[0], shards):  # its verb for "did"
            rest = []
    only_dates = all(weight < IDEOGRAPH for weight in _weighted_terms(rest)[0].values())
    looks_back = intents["about_past"] or intents["asks_overview"] or (unlisted and only_dates)
    looks_back |= bool(COMPLETED.search(lowered))
    if looks_back:  # "on Monday" spans the last one and the next
        named = [
            one._replace(last=one.first) if one.last - one.first == 7 else one for one in named
        ]
    # "What time is the standup today?" is not about what was said today.
    said = [one for one in named if one.last < today.toordinal() or looks_back or only_dates]
    return _Days(named, said, only_dates)


def _referred_to(lowered: str, query: Query) -> str:
    """The last question and its brief answer, if this query points back to them. Where that was
    a follow-up too, the question that began the chain."""
    if not (query.recent and POINTS_BACK.search(EMPTY_IT.sub("", lowered))):
        return ""
    turns: list[str] = []
    for at, (role, said) in reversed(list(enumerate(query.recent))):
        words = split_words(said[:READ_CHARS])
        if role == "user" and not _is_small_talk(words, ()):
            turns = [said, *(text for _, text in query.recent[at + 1 : at + 2] if len(text) < 120)]
            brief = sum(_weighted_terms(words)[0].values()) <= FOLLOW_UP_TERMS
            if not (brief and POINTS_BACK.search(said.lower()) and not NAME.search(said)):
                break
    return _ends(" ".join(turns), EMBEDDED_CHARS // 2)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 3]} {text[-length * 2 // 3 :]}"


def _in_first_person(text: str, speakers: list[int]) -> str:
    """Put "I" or "my" in place of the named speakers. People say "I" of themselves, so their name
    would draw the vector to the other party."""

    def reworded(word: re.Match[str]) -> str:
        return ("my" if word[2] else "I") if name_term(word[1].lower()) in speakers else word[0]

    return re.sub(r"(\w+)(['’]s\b)?", reworded, text) if speakers else text


def _is_sentence(text: str) -> bool:
    return not lexicon.STOP_WORDS.isdisjoint([*split_words(text), *IS_UNSPACED.findall(text)])


def _is_small_talk(words: list[str], speakers: Collection[int]) -> bool:
    """Tell whether the words are pleasantries, perhaps with a name. "What was the problem?" has
    such words only, but asks."""
    if len(words) > 30 or ASKS.match(" ".join(words)):
        return False
    left = [
        _UNSPACED_SMALL_TALK.sub("", word) for word in words if word not in lexicon.PLEASANTRIES
    ]
    terms = {word_term(piece) for word in left if word for piece in word_pieces(word)}
    return left != words and all(not term or term in speakers for term in terms)


def _name_pieces(words: list[str], speakers: list[int]) -> list[int]:
    """The speakers' terms and, in an unspaced script, the rest of a name of up to three signs."""
    names = [
        word[at : at + 3]
        for word in filter(IS_UNSPACED.match, words)
        for at in range(len(word) - 1)
        if word_term(word[at : at + 2]) in speakers
    ]
    return speakers + [word_term(piece) for name in names for piece in word_pieces(name)]


def _weighted_terms(words: list[str]) -> tuple[dict[int, float], set[int]]:
    emphasis: dict[int, float] = {}
    optional = set()
    for word in words:
        for piece in word_pieces(word):
            if term := word_term(piece):
                emphasis[term] = FRAMING if term in _FRAMING else 1
                if IS_UNSPACED.match(piece) and len(piece) == 1:
                    emphasis[term] *= IDEOGRAPH
                elif IS_UNSPACED.match(piece):  # the pair may straddle two words
                    optional.add(term)
                    emphasis[term] *= 1 if lexicon.STOP_WORDS.isdisjoint(piece) else FRAMING
    for related in [related for term in emphasis for related in CHANGES_OF_STATE.get(term, ())]:
        if related not in emphasis:
            emphasis[related] = RELATED
            optional.add(related)
    return emphasis, optional
