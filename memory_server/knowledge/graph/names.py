"""One id for every spelling of a name."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from memory_server.text.dates import MONTHS, WEEKDAYS
from memory_server.text.lexicon import STOP_WORDS
from memory_server.text.terms import IS_UNSPACED, UNSPACED

LONGEST_NAME = 200
_DESCRIPTIVE = {"the", "a", "an", "new", "old", "current", "existing", "legacy"}
_GENERIC = """
team project user users customer client company system service server database app agent assistant
people person thing things meeting task plan note issue data file code api ok today tomorrow
yesterday btw fyi asap pm true false none null error example todo
团队 项目 用户 客户 公司 系统 我们 他们 你们
"""
CALENDAR = frozenset(f"{WEEKDAYS} {MONTHS}".split())
SHORT_CALENDAR = frozenset({word[:3] for word in CALENDAR} | {"tues", "thur", "thurs", "sept"})
_ALSO_NAMES = {"jan", "jun", "mar", "sun"}
GENERIC = frozenset(_GENERIC.split()) | STOP_WORDS | CALENDAR | (SHORT_CALENDAR - _ALSO_NAMES)
# A mark between digits counts, so that v1.2 is not v12.
_SEPARATOR = re.compile(r"(?<!\d)[\s._'’-]+|[\s._'’-]+(?!\d)")
_QUERY_WORD = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}]+(?:[.&-][^\W{UNSPACED}]+)*[+#]*")
_LITERAL = re.compile(r"[\W\d_]+|\d[\d.,:]*\s?[a-z%]{0,2}|q[1-4](?:\d{4})?")
MOST_QUERY_NAMES = 240


@lru_cache(maxsize=20_000)
def name_key(name: str) -> str:
    """Normalise a name: its case, spacing, and a descriptive first word if two words remain."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    while len(words) > 2 and words[0] in _DESCRIPTIVE:
        del words[0]
    if len(words) == 2 and words[0] == "project" and words[1].isalpha() and len(words[1]) > 2:
        del words[0]
    return _SEPARATOR.sub("", " ".join(words))


def is_name(name: str) -> bool:
    key = name_key(name)
    return 2 <= len(key) <= LONGEST_NAME and key not in GENERIC and not _LITERAL.fullmatch(key)


def hashed_id(*parts: object) -> str:
    """The same UUID for the same parts."""
    code = hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()
    return f"{code[:8]}-{code[8:12]}-8{code[13:16]}-a{code[17:20]}-{code[20:]}"


@lru_cache(maxsize=20_000)
def entity_id(tenant: str, namespace: str, name: str) -> str:
    return hashed_id(tenant, namespace, name_key(name))


def possible_names(text: str) -> list[str]:
    """The runs of words in a question that could name an entity, whatever their case."""
    words = _QUERY_WORD.findall(text[:1000])
    found: list[str] = []
    for at, word in enumerate(words):
        if IS_UNSPACED.match(word):
            found += (word[i : i + n] for i in range(len(word) - 1) for n in range(2, 9))
        elif word.lower() not in STOP_WORDS:
            found += (
                " ".join(words[at:end])
                for end in range(at + 1, min(at + 4, len(words)) + 1)
                if len(words[end - 1]) == 1 or words[end - 1].lower() not in STOP_WORDS
            )
    return list(dict.fromkeys(found))[:MOST_QUERY_NAMES]


def predicate_key(predicate: str) -> str:
    """Normalise a predicate: `livesIn`, `Lives in` and `lives-in` are all `lives_in`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", predicate)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))
