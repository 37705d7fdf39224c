"""What memories say: their entities, triples, repeats and conflicts."""

from memory_server.knowledge.conflicts.judging import compare, near_duplicate
from memory_server.knowledge.conflicts.pairs import (
    Pair,
    flag,
    flagged,
    pair,
    pair_id,
    resolve,
)
from memory_server.knowledge.conflicts.supersession import supersede
from memory_server.knowledge.conflicts.verdicts import Verdict
from memory_server.knowledge.enrichment import enrich
from memory_server.knowledge.findings import patterns
from memory_server.knowledge.graph.linking import Links
from memory_server.knowledge.graph.walking import GRAPH_BOOST, expand, notes
from memory_server.knowledge.outcomes import track_records
from memory_server.knowledge.upkeep import Upkeep, record

__all__ = [
    "GRAPH_BOOST",
    "Links",
    "Pair",
    "Upkeep",
    "Verdict",
    "compare",
    "enrich",
    "expand",
    "flag",
    "flagged",
    "near_duplicate",
    "notes",
    "pair",
    "pair_id",
    "patterns",
    "record",
    "resolve",
    "supersede",
    "track_records",
]
