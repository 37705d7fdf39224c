"""What is known about memories. Each row goes with the memory or audience that it came from."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Table, Text

from memory_server.ledger.tables import Serial, metadata
from memory_server.ledger.tables.memories import audience_key, memory_key

# An entity has no row of its own: its id is a hash of its name, and a reader knows it only
# through the mentions and declarations that the reader may read.
mentions = Table(
    "mentions",
    metadata,
    Column("id", Serial, primary_key=True),
    memory_key(),
    Column("entity_id", Text, nullable=False),
    Column("name", Text),  # null where the caller linked it by id
    Column("entity_type", Text),
    Column("role", Text, nullable=False),
    Column("mode", Text, nullable=False),  # given, rules or llm
    Index("mentions_by_entity", "entity_id", "memory_row"),
)

declarations = Table(
    "declarations",
    metadata,
    Column("id", Serial, primary_key=True),
    audience_key(index=True),
    Column("entity_id", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("entity_type", Text, nullable=False),
    Column("attributes", JSON, nullable=False),
)

# A relation is stored once from each end.
edges = Table(
    "edges",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("memory_row", BigInteger, ForeignKey("memories.row", ondelete="CASCADE"), index=True),
    # Null where it was extracted, and so follows its memory.
    audience_key(nullable=True, index=True),
    Column("entity_id", Text, nullable=False),
    Column("other_id", Text, nullable=False),
    Column("relation", Text, nullable=False),
    Column("outgoing", Boolean, nullable=False),
    Column("weight", Double, nullable=False),
    Column("mode", Text, nullable=False),
    Index("edges_by_entity", "entity_id", "id"),
)

# Memories that state a value of the same subject and single-valued predicate share a slot.
claims = Table(
    "claims",
    metadata,
    Column("id", Serial, primary_key=True),
    memory_key(),
    Column("slot", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("valid_from", Double),  # only as the caller gave it
    Index("claims_by_slot", "slot", "memory_row"),
)

supersessions = Table(
    "supersessions",
    metadata,
    memory_key(primary_key=True),
    memory_key("successor_row", primary_key=True),
    Column("reason", Text, nullable=False),
    Column("until", Double),  # null if the memory never held
    Column("before", JSON, nullable=False),  # its status and validity, to put back
    Index("supersessions_by_successor", "successor_row"),
)

pairs = Table(
    "pairs",
    metadata,
    Column("id", Text, primary_key=True),
    memory_key("older_row"),
    memory_key("newer_row"),
    Column("kind", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("state", Text, nullable=False),  # judged, open or resolved
    Column("resolution", Text),
    Column("at", Double, nullable=False),
    Index("pairs_by_state", "state", "at"),
)

knowledge_cursors = Table(
    "knowledge_cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
)
