"""How two memories relate, by rules. When in doubt they are distinct."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from memory_server.core.records import Memory
from memory_server.knowledge.graph.extraction import extract
from memory_server.knowledge.graph.names import CALENDAR, SHORT_CALENDAR
from memory_server.knowledge.graph.statements import statements, voice
from memory_server.text.lexicon import word_set
from memory_server.text.terms import MARKS, UNSPACED, notation

Kind = Literal["duplicate", "changed", "contradiction", "distinct"]
Mode = Literal["rules", "llm"]


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: Kind
    confidence: float
    reason: str
    mode: Mode = "rules"


_TOKEN = re.compile(
    rf"[{UNSPACED}]|[-+.]?\d+(?:[.,:/-]\d+)*|(?:[^\W_{UNSPACED}]|[{MARKS}])+"
    r"|[^\w\s.,;:!'\"“”‘()。，；：！、—–-]|(?<=\w)-(?![\w-])"
)
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
_CONTRACTIONS |= {"'m": " am", "'re": " are", "'ve": " have", "'ll": " will"}
_CONTRACTION = re.compile(rf"(?:{'|'.join(_CONTRACTIONS)})\b", re.I)
_ARTICLE = re.compile(r"(?:^A|\ba) (?=\w)")  # but the A of "Customer A" stays
_FILLER = word_set("the an really just please do does 啊 呀 哦")
_NEGATIONS = word_set("not no never none nobody nothing neither nor without 不 没 别 未 无")
_CHANGE = re.compile(r"\b(?:no longer|any ?more|now|these days)\b|不再|现在")
_OPPOSITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\bno longer\b|不再|没有", " not "),
        (r"\b(?:can not stand|hates?|dislikes?|detests?)\b", "not like"),
        (r"\b(?:loves?|enjoys?)\b", "like"),
        (r"\bdisabled\b", "not enabled"),
        (r"\b(?:forbidden|prohibited)\b", "not allowed"),
        (r"\bhas\b", "have"),
        (r"\b(?:any ?more|now|these days|still|always|any)\b|现在|了", " "),
        (r"讨厌", "不喜欢"),
    )
]
_NUMBER_WORDS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty"
    " hundred thousand million 零 一 二 两 三 四 五 六 七 八 九 十 百 千 万"
)
_PERSONAL = word_set("i me my mine we our us you your 我 你")
_OF_THE_MOMENT = word_set(
    "today tonight yesterday tomorrow ago last next this that it he she they again just went had"
    " got took ran saw ate met made paid bought sold sent did was were won lost"
    " 今 昨 明 刚 了 这 那"
)
_COPULAS = word_set("is are am costs cost 是 为")
_NO_CLAIM = word_set("? if maybe might it that this he she they 吗")

DISTINCT = Verdict("distinct", 0.5, "No rule relates them")
OTHER_VOICE = Verdict("distinct", 1.0, "Different speakers or audiences")
OTHER_OCCASION = Verdict("distinct", 1.0, "The same words on another occasion")


@dataclass(frozen=True, slots=True)
class _Wording:
    tokens: tuple[str, ...]
    gist: tuple[str, ...]  # without negation, tense of the moment or a verb's -s
    negated: bool
    marks_change: bool
    personal: bool
    of_the_moment: bool


@lru_cache(maxsize=512)  # of 2.5 kB each
def _wording(text: str) -> _Wording:
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    text = _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[0].lower()], text)
    text = _ARTICLE.sub("", text).casefold()
    every = _TOKEN.findall(text)
    plain = text
    for pattern, replacement in _OPPOSITES:
        plain = pattern.sub(replacement, plain)
    words = every if plain == text else _TOKEN.findall(plain)
    gist = (word for word in words if word not in _FILLER and word not in _NEGATIONS)
    return _Wording(
        tuple(token for token in every if token not in _FILLER),
        tuple(word.removesuffix("s") if len(word) > 3 else word for word in gist),
        sum(word in _NEGATIONS for word in words) % 2 == 1,
        bool(_CHANGE.search(text)),
        not _PERSONAL.isdisjoint(every),
        not _OF_THE_MOMENT.isdisjoint(every) or any(w.endswith("ed") for w in every[:3]),
    )


def in_order(one: Memory, other: Memory) -> tuple[Memory, Memory]:
    """Return two memories, the older first."""
    older, newer = sorted((one, other), key=lambda m: (m.starts_at, m.row))
    return older, newer


def judge(older: Memory, newer: Memory) -> Verdict:
    old, new = _wording(older.content), _wording(newer.content)
    captured = older.role or newer.role
    if older.audience_id != newer.audience_id or (
        voice(older) != voice(newer) and (captured or old.personal or new.personal)
    ):
        return OTHER_VOICE
    if older.valid_until and older.valid_until <= newer.starts_at:
        return OTHER_OCCASION
    same_day = older.timestamp.date() == newer.timestamp.date()
    if old.tokens == new.tokens and notation(older.content) == notation(newer.content):
        bounds = {
            (m.valid_from, m.valid_until, m.expires_at, m.object_value) for m in (older, newer)
        }
        reply = captured and len(old.tokens) < 3
        if reply or len(bounds) > 1 or (old.of_the_moment and not same_day):
            return OTHER_OCCASION
        return Verdict("duplicate", 0.99, "The same words")
    for was in statements(older.content):
        for now in statements(newer.content):
            if was[:2] == now[:2] and not _overlap(was.value, now.value):
                return Verdict("changed", 0.8, f"Another value of {now.predicate}")
    if len(old.gist) != len(new.gist) or len(old.gist) < 3 or not _NO_CLAIM.isdisjoint(old.gist):
        return DISTINCT
    if (old.of_the_moment or new.of_the_moment) and not same_day:
        return DISTINCT
    if old.gist == new.gist and old.negated != new.negated:
        if new.marks_change:
            return Verdict("changed", 0.85, "The newer one says that it has changed")
        return Verdict("contradiction", 0.8, "One denies what the other states")
    if old.negated == new.negated and _differ_in_one_value(old.gist, new.gist):
        kind: Kind = "changed" if new.marks_change else "contradiction"
        return Verdict(kind, 0.6, "The same statement with another number or date")
    return DISTINCT


def differ_in_detail(one: str, other: str) -> bool:
    """Tell whether texts differ in a number, symbol, date, name or negation, and so are no
    duplicates whatever an LLM says."""
    first, second = _wording(one), _wording(other)
    if first.negated != second.negated or set(notation(one)) != set(notation(other)):
        return True
    if any(_is_value(t) or t in SHORT_CALENDAR for t in set(first.tokens) ^ set(second.tokens)):
        return True
    return any(
        not set(_wording(name).tokens) <= set(wording.tokens)
        for text, wording in ((one, second), (other, first))
        for name in extract(text).entities
    )


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether one value only refines the other, as "Porto, Portugal" does "Porto"."""
    shorter, longer = sorted((one, other), key=len)
    unspaced = not one[0].isascii() and (one[0] in other[0] or other[0] in one[0])
    return unspaced or set(shorter) <= set(longer)


def _is_value(token: str) -> bool:
    return token in _NUMBER_WORDS or token in CALENDAR or any(map(str.isdigit, token))


def _differ_in_one_value(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Tell whether only a value just after the verb differs. "Invoice 41 is paid" and "Invoice 42
    is paid" both hold."""
    places = [at for at, (was, now) in enumerate(zip(old, new, strict=True)) if was != now]
    if len(places) != 1:
        return False
    [at] = places
    stated = not _COPULAS.isdisjoint(old[max(at - 4, 1) : at])
    return stated and _is_value(old[at]) and _is_value(new[at])
