"""What the index keeps of a memory: numbers only, in the form that is saved and loaded."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from memory_server.core.records import Memory
from memory_server.search.passages import split_passages
from memory_server.search.postings import posting
from memory_server.search.traits import OPENING, TRAITS, traits
from memory_server.text.dates import periods
from memory_server.text.languages import LANGUAGES, languages_of
from memory_server.text.lexicon import FRAMING, PLEASANTRIES
from memory_server.text.terms import (
    TERM_BITS,
    digest,
    literal_terms,
    name_term,
    split_words,
    text_terms,
    variant_terms,
    word_pieces,
    written_forms,
)

FACT, USER, ASSISTANT, TOOL = range(4)
ROLES = {None: FACT, "user": USER, "assistant": ASSISTANT}
EVENTS = 2
FIRST_NAME = (1 << TERM_BITS) - 1  # the bits of a speaker that a query can name
_LEAD_IN = re.compile(r"[A-Za-z ]{1,20}[,!] (?=\w)")
_FILLER = frozenset(text_terms(" ".join(PLEASANTRIES | FRAMING)))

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
        ("speaker", "<i8"),  # see `speaker_key`
        ("language", "u1"),  # its place in `LANGUAGES`
        ("wording", "<i8"),  # see `wording`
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
    day, words = memory.timestamp.date(), split_words(text)
    languages = languages_of(words)[:1]
    passages, postings = [], []
    for start, end in split_passages(text):
        terms = text_terms(text[start:end])
        if start == 0 and memory.title:
            terms += set(text_terms(memory.title[:200])).difference(terms)
        counts = Counter(terms + literal_terms(text[start:end]))
        for word in split_words(text[start:end]) if languages else ():
            counts.update(variant_terms(word, languages))
        passages.append((start, end, len(terms), len(counts)))
        postings += [posting(term, count) for term, count in counts.items()]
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
        speaker_key(memory.speaker),
        LANGUAGES.index(languages[0]) if languages else 0,
        wording(_without_lead_in(text) if memory.role == "assistant" else text),
        len(passages),
    )
    return Entry(
        np.array(message, MESSAGE).tobytes(),
        np.array(passages, PASSAGE).tobytes(),
        np.array(postings, "<u8").tobytes(),
    )


def speaker_key(name: str | None) -> int:
    """Join a hash of the whole name and the term of its first word; 0 for no name."""
    words = split_words(name or "")
    if not words:
        return 0
    first = next((word for word in words if word not in ("a", "the")), words[0])
    whole = digest(" ".join(words), 63 - TERM_BITS)
    return whole << TERM_BITS | name_term((word_pieces(first) or [first])[0])


def _session(memory: Memory) -> int:
    """Hash a message's session; 0 for a fact, which stands alone. Where the caller named no
    session, an agent's messages of one hour share a negative hash."""
    if not memory.role:
        return 0
    if memory.session_id:
        return digest(memory.session_id, 63)
    return -digest(f"{memory.agent_id} {memory.occurred_at // 3600}", 63)


def _without_lead_in(reply: str) -> str:
    """Drop an opening "Sure!" or "As I recall,", which makes no other statement of a reply."""
    lead_in = _LEAD_IN.match(reply)
    terms = set(text_terms(lead_in[0])) if lead_in else None
    return reply[lead_in.end() :] if lead_in and terms and terms <= _FILLER else reply


def wording(text: str) -> int:
    """Hash a text so that only spacing, sentence punctuation and the case of words are lost."""
    return digest(" ".join(form for form, _ in written_forms(text)), 63)
