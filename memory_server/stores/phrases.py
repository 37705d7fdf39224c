"""Knows another audience's message in a store's answer, where the trial of the class saw none."""

import re
from collections.abc import Iterator, Sequence

from sqlalchemy import select

from memory_server.core.records import Memory
from memory_server.ledger import Ledger
from memory_server.ledger.tables.memories import memories

_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS, _FEWEST_LETTERS = 8, 14  # anyone might say what is shorter
_RUN = 5  # words


class Phrases:
    """Hashes of the first words of each message that the store was given since the start. Of a
    class that the trial could not judge, as it kept nothing, also each run of words in it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.is_judged = ledger, False
        self._said_in: dict[int, set[int]] = {}

    def note(self, audience_id: int, given: Sequence[Memory]) -> None:
        for memory in given:
            words = tuple(_WORD.findall(memory.content[:1000].lower()))
            starts = range(0 if self.is_judged else len(words) - _RUN + 1)
            for phrase in (words[:_MOST_WORDS], *(words[at : at + _RUN] for at in starts)):
                if sum(map(len, phrase)) >= _FEWEST_LETTERS:
                    self._said_in.setdefault(hash(phrase), set()).add(audience_id)

    def quotes_another(self, audience_id: int, answer: str, own_words: str) -> bool:
        """Whether the answer has words that only another audience said."""
        own = " ".join(_WORD.findall(own_words.lower()))
        for words in set(self._foreign(audience_id, answer)):
            if " ".join(words).lower() not in own:
                said = memories.c.content.icontains("%".join(words))
                here = select(memories.c.row).where(memories.c.audience_id == audience_id, said)
                if not self._ledger.database.read(here.limit(1)):
                    return True
        return False

    def _foreign(self, audience_id: int, answer: str) -> Iterator[tuple[str, ...]]:
        written = tuple(_WORD.findall(answer))
        words = tuple(word.lower() for word in written)
        for start in range(len(words)):
            for end in range(start + 1, start + _MOST_WORDS + 1):
                said_in = self._said_in.get(hash(words[start:end]))
                if said_in and audience_id not in said_in:
                    yield written[start:end]
