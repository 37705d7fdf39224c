"""Documents, typed links between memories, and the attempts that make a retry harmless."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from memory_server.ledger.tables import metadata
from memory_server.ledger.tables.memories import memory_key

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("namespace", Text, nullable=False),  # "" for keystones, which belong to the tenant
    Column("collection", Text, nullable=False),
    Column("doc_id", Text, nullable=False),
    Column("fleet_id", Text),
    Column("agent_id", Text),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("mirror_id", Text),  # the memory that holds its body
    Column("summary", Text),
    Column("embedder", Text),  # what made `vector`
    Column("vector", LargeBinary),
    Column("data", JSON, nullable=False),
    UniqueConstraint("tenant", "namespace", "collection", "doc_id", name="documents_place"),
    Index("documents_by_age", "tenant", "namespace", "collection", "updated_at"),
)

links = Table(
    "links",
    metadata,
    memory_key("from_row", primary_key=True),
    memory_key("to_row", primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("weight", Double, nullable=False),
    Column("evidence", Text),
    Column("created_by", Text),
    Column("created_at", Double, nullable=False),
    Index("links_by_target", "to_row"),
)

write_attempts = Table(
    "write_attempts",
    metadata,
    Column("digest", Text, primary_key=True),
    memory_key(),
)
