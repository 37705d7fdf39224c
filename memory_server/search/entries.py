"""What the index keeps of a memory: numbers only, in the form that is saved and loaded."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memory_server.records import Memory
from memory_server.search.dates import periods
from memory_server.search.passages import split_passages
from memory_server.search.postings import posting
from memory_server.search.terms import digest, split_words, text_terms
from memory_server.search.traits import OPENING, TRAITS, traits

FACT, USER, ASSISTANT, TOOL = range(4)
ROLES = {None: FACT, "user": USER, "assistant": ASSISTANT}
EVENTS = 2

MESSAGE = np.dtype(
    [
        ("row", "<i8"),
        ("version", "<i4"),
        ("session", "<i8"),  # see `_session`
        ("position", "<i8"),
        ("time", "<f8"),
        ("day", "<i4"),  # as an ordinal, on the speaker's clock
        ("events", "<i4", (EVENTS, 2)),  # the first and last day of periods that it speaks of
        ("traits", "u1", (len(TRAITS),)),
        ("role", "u1"),
        ("speaker", "<i8"),  # the term of the name's first word; 0 for none
        ("wording", "<i8"),  # a hash of all its words
        ("passages", "<i4"),
    ]
)
PASSAGE = np.dtype([("start", "<i4"), ("end", "<i4"), ("length", "<i2"), ("terms", "<i2")])


class Entry(NamedTuple):
    """One memory, or several with their fields joined."""

    message: bytes | bytearray  # MESSAGE
    passages: bytes | bytearray  # PASSAGE each
    postings: bytes | bytearray  # `terms` of them per passage


def describe(memory: Memory) -> Entry:
    text = memory.content
    passages, postings = [], []
    for start, end in split_passages(text):
        terms = text_terms(text[start:end])
        if start == 0 and memory.title:
            terms += set(text_terms(memory.title[:200])).difference(terms)
        counts = Counter(terms)
        passages.append((start, end, len(terms), len(counts)))
        postings += [posting(term, count) for term, count in counts.items()]
    day, words = memory.timestamp.date(), split_words(text)
    events = [(period.first, period.last) for period in periods(text[:OPENING], day)]
    message = (
        memory.row,
        memory.version,
        _session(memory),
        memory.position,
        memory.occurred_at,
        day.toordinal(),
        (events + [(0, 0)] * EVENTS)[:EVENTS],
        traits(text, words),
        ROLES.get(memory.role, TOOL),
        next(iter(text_terms(memory.speaker or "")), 0),
        wording(words),
        len(passages),
    )
    return Entry(
        np.array(message, MESSAGE).tobytes(),
        np.array(passages, PASSAGE).tobytes(),
        np.array(postings, "<u8").tobytes(),
    )


def _session(memory: Memory) -> int:
    """A hash; 0 for a fact, which stands alone. Where the caller named no session, an agent's
    messages of one hour have a negative one."""
    if not memory.role:
        return 0
    if memory.session_id:
        return digest(memory.session_id, 63)
    return -digest(f"{memory.agent_id} {memory.occurred_at // 3600}", 63)


def wording(words: Sequence[str]) -> int:
    return digest(" ".join(words), 63)
