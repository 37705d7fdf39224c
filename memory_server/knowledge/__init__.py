"""What memories say: their entities, triples, repeats and conflicts."""

from memory_server.knowledge.conflicts.judging import judge_pairs, near_duplicate, similar_pairs
from memory_server.knowledge.conflicts.pairs import (
    Pair,
    flag,
    flagged,
    pair,
    pair_id,
    reopen,
    resolve,
)
from memory_server.knowledge.conflicts.supersession import supersede
from memory_server.knowledge.conflicts.verdicts import Verdict, judge
from memory_server.knowledge.enrichment import enrich
from memory_server.knowledge.findings import Finding, patterns, save_findings
from memory_server.knowledge.graph.linking import Links, link_entities
from memory_server.knowledge.graph.walking import GRAPH_BOOST, Notes, expand, notes
from memory_server.knowledge.outcomes import track_records
from memory_server.knowledge.upkeep import Upkeep, record

__all__ = [
    "GRAPH_BOOST",
    "Finding",
    "Links",
    "Notes",
    "Pair",
    "Upkeep",
    "Verdict",
    "enrich",
    "expand",
    "flag",
    "flagged",
    "judge",
    "judge_pairs",
    "link_entities",
    "near_duplicate",
    "notes",
    "pair",
    "pair_id",
    "patterns",
    "record",
    "reopen",
    "resolve",
    "save_findings",
    "similar_pairs",
    "supersede",
    "track_records",
]
