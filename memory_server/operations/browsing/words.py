"""Finding memories by the very words that a person typed, which a ranker may weigh as nothing."""

from sqlalchemy import ColumnElement, or_, select

from memory_server.ledger import Database
from memory_server.ledger.tables.memories import memories
from memory_server.text.terms import IS_UNSPACED

_ABSENT, _BEGUN, _WHOLE = range(3)
_AROUND_A_WORD = "\"'“”‘’()[],.:;!?，。！？"
_ASKED_OF_THE_DATABASE = 4  # the longest words


def rows_with_words(
    database: Database, text: str, *conditions: ColumnElement[bool], oldest_first: bool
) -> tuple[list[int], list[int]]:
    """Find the rows that have every word of a text, in any case and order, and those where some
    only begin a longer word."""
    words = {word.strip(_AROUND_A_WORD) or word for word in text.lower().split()}
    longest = sorted(words, key=len, reverse=True)
    likely = select(*memories.c["created_at", "row", "content"]).where(
        *conditions, *(_may_hold(database, word) for word in longest[:_ASKED_OF_THE_DATABASE])
    )
    found = []
    with database.engine.connect() as connection:
        for created_at, row, content in connection.execute(likely).yield_per(1000):
            lowered = content.lower()
            if all(word in lowered for word in longest):
                fit = min(_fit(word, lowered) for word in longest)
                found.append((created_at, row, fit))
    found.sort(reverse=not oldest_first)
    whole, begun = ([row for _, row, fit in found if fit == each] for each in (_WHOLE, _BEGUN))
    return whole, begun


def _fit(word: str, text: str) -> int:
    best, at = _ABSENT, text.find(word)
    while at >= 0 and best != _WHOLE:
        if not _inside_a_word(text, at):
            best = _BEGUN if _inside_a_word(text, at + len(word)) else _WHOLE
        at = text.find(word, at + 1)
    return best


def _inside_a_word(text: str, at: int) -> bool:
    """Whether this place is between two letters of a script that sets its words apart."""
    pair = text[at - 1 : at + 1] if 0 < at < len(text) else ""
    return pair.isalnum() and not IS_UNSPACED.search(pair)


def _may_hold(database: Database, word: str) -> ColumnElement[bool]:
    """Select the texts that may hold a word. The databases know the case of ASCII alone, so another
    letter that has two is asked for in both, or matches any."""
    cased = [c for c in word if not c.isascii() and c.lower() != c.upper()]
    pattern = "".join("_" if c in cased or c in "%\\" else c for c in word)
    content = memories.c.content
    like = content.ilike if database.shared else content.like  # SQLite's ignores case as it is
    if not cased:
        return like(f"%{pattern}%")
    forms = {cased[0], cased[0].lower(), cased[0].upper()}
    return or_(*(content.contains(form) for form in forms)) & like(f"%{pattern}%")
