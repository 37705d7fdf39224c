"""The review queue."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    ForeignKey,
    Index,
    Table,
    Text,
    UniqueConstraint,
)

from memory_server.ledger.tables import metadata
from memory_server.ledger.tables.memories import audience_key, memory_key

proposals = Table(
    "proposals",
    metadata,
    Column("id", Text, primary_key=True),
    audience_key(),
    Column("source", Text, nullable=False),
    Column("key", Text, nullable=False),  # a hash, so that a dismissal holds no text
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("run_id", Text, index=True),
    Column("created_at", Double, nullable=False),
    Column("hidden_until", Double, nullable=False),
    Column("decided_at", Double),
    Column("decided_by", Text),
    # These four are emptied by a decision.
    Column("title", Text, nullable=False),
    Column("choices", JSON, nullable=False),
    Column("payload", JSON, nullable=False),
    Column("content", Text, nullable=False),
    UniqueConstraint("audience_id", "source", "key", name="proposals_once"),
    Index("proposals_by_status", "audience_id", "status", "created_at"),
)

proposal_sources = Table(
    "proposal_sources",
    metadata,
    Column("proposal_id", Text, ForeignKey("proposals.id", ondelete="CASCADE"), primary_key=True),
    memory_key(primary_key=True),
    Column("content_hash", Text, nullable=False),
    Index("proposal_sources_by_memory", "memory_row"),
)
