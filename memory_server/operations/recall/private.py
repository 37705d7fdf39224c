"""Keeps health and family out of a coding session, unless a prompt bears on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from memory_server.core.projects import PREFIX
from memory_server.core.records import Audience
from memory_server.host import Host
from memory_server.operations.recall.relevance import keyword_share, query_direction
from memory_server.recall.found import Found
from memory_server.recall.lines import lines_of
from memory_server.search.project import CODING
from memory_server.text.terms import text_terms

PRIVATE = {"partner", "children", "family", "friends", "allergy", "medicine", "health", "diet"}

_CLOSE_CODING, _CLOSE_FACT, _CLOSE_MESSAGE = 0.2, 0.35, 0.4  # cosines
_COVERED = 0.6  # the share of keywords that stands in for them


def is_private(item: Found) -> bool:
    return bool(item.fact and item.fact.topic in PRIVATE)


def without_private_changes(item: Found) -> Found:
    """Leave out the later facts that are private."""
    return replace(item, later=[new for new in item.later if not is_private(new)])


def close_to_prompt(host: Host, prompt: str, items: Sequence[Found]) -> list[Found]:
    """Keep what is close to the prompt. The ranker is more generous, and takes "kill the child
    process" to be about children."""
    if not items:
        return []
    terms, direction = set(text_terms(prompt)), cache(partial(query_direction, text=prompt))
    vectors = host.index.vectors([each.sources[0].row for each in items if each.sources])

    def bears(item: Found) -> bool:
        if item.fact and item.signals:
            least = _CLOSE_CODING if item.fact.topic in CODING else _CLOSE_FACT
            return item.signals["cosine"] >= least
        vector = vectors.get(item.sources[0].row) if item.sources else None
        if vector is not None:
            asked = direction(host.index.embedder_of([item.sources[0].audience_id]))
            if asked is not None:
                return float(asked @ vector) >= _CLOSE_MESSAGE
        return keyword_share(terms, item.content) >= _COVERED

    return list(map(_on_one_topic, filter(bears, items)))


def unasked_rows(
    host: Host, audiences: Sequence[Audience], query: str, rows: set[int], facts: Sequence[Found]
) -> set[int]:
    """Choose, of the user's own memories among `rows`, the private ones that a search is not
    about. `facts` are those that it found."""
    own = [each for each in audiences if not each.namespace.startswith(PREFIX)]
    lines = list(filter(is_private, lines_of(host.ledger, host.index, own, rows))) if own else []
    terms = set(text_terms(query))
    asked = close_to_prompt(host, query, [*lines, *filter(is_private, facts)])
    asked += [line for line in lines if keyword_share(terms, line.content) >= _COVERED]
    return {line.sources[0].row for line in lines} - {each.sources[0].row for each in asked}


def _on_one_topic(item: Found) -> Found:
    """Leave out the later facts that are about something else."""
    topic = item.fact and item.fact.topic
    return replace(item, later=[new for new in item.later if new.fact and new.fact.topic == topic])
