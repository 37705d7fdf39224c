"""Memories, their history, and the change feed."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from memory_server.ledger.tables import Serial, metadata

audiences = Table(
    "audiences",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("visibility", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("head", BigInteger, nullable=False, index=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    Column("memory_count", BigInteger, nullable=False),
    Column("char_count", BigInteger, nullable=False),
    UniqueConstraint("tenant", "namespace", "visibility", "owner", name="audiences_place"),
    sqlite_autoincrement=True,
)

memories = Table(
    "memories",
    metadata,
    Column("row", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("audience_id", BigInteger, ForeignKey("audiences.id"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("external_id", Text),
    Column("tenant", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("visibility", Text, nullable=False),
    Column("fleet_id", Text),
    Column("agent_id", Text),
    Column("role", Text),
    Column("speaker", Text),
    Column("session_id", Text),
    Column("position", Integer, nullable=False),
    Column("occurred_at", Double, nullable=False),
    Column("utc_offset", Integer, nullable=False),
    Column("memory_type", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("title", Text),
    Column("weight", Double, nullable=False),
    Column("confidence", Double),
    Column("pinned", Boolean, nullable=False),
    Column("source", Text),
    Column("source_uri", Text),
    Column("run_id", Text),
    Column("content_hash", Text, nullable=False),
    Column("subject_entity_id", Text),
    Column("predicate", Text),
    Column("object_value", Text),
    Column("replaced_by", Text),
    Column("valid_from", Double),
    Column("valid_until", Double),
    Column("expires_at", Double),
    Column("recall_count", Integer, nullable=False),
    Column("last_recalled_at", Double),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("deleted_at", Double),
    # Last, so that SQLite reads the other columns without following a long text's pages.
    Column("metadata", JSON, nullable=False),
    Column("content", Text, nullable=False),
    Index(
        "memories_by_external_id",
        "tenant",
        "namespace",
        "external_id",
        unique=True,
        sqlite_where=text("external_id IS NOT NULL"),
    ),
    Index("memories_by_session", "audience_id", "session_id", "position"),
    Index("memories_by_age", "audience_id", "deleted_at", "created_at"),
    Index("memories_by_hash", "content_hash"),
    Index(
        "memories_by_kind",
        *("audience_id", "deleted_at", "agent_id", "fleet_id", "memory_type", "status"),
    ),
    Index(
        "memories_pinned",
        "audience_id",
        sqlite_where=text("pinned = 1"),
        postgresql_where=text("pinned"),
    ),
    Index("memories_by_run", "run_id", sqlite_where=text("run_id IS NOT NULL")),
    Index("memories_by_successor", "replaced_by", sqlite_where=text("replaced_by IS NOT NULL")),
    sqlite_autoincrement=True,
)


def memory_key(name: str = "memory_row", *, primary_key: bool = False) -> Column[int]:
    """A column for rows that go when their memory is purged."""
    key = ForeignKey("memories.row", ondelete="CASCADE")
    return Column(
        name, BigInteger, key, nullable=False, primary_key=primary_key, index=not primary_key
    )


def audience_key(
    *, nullable: bool = False, primary_key: bool = False, index: bool = False
) -> Column[int]:
    """A column for rows that go when their namespace is purged."""
    key = ForeignKey("audiences.id", ondelete="CASCADE")
    return Column(
        "audience_id", BigInteger, key, nullable=nullable, primary_key=primary_key, index=index
    )


changes = Table(
    "changes",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("batch", BigInteger, nullable=False),
    Column("audience_id", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("row", BigInteger, nullable=False),
    Column("memory_id", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("options", JSON(none_as_null=True)),
    Index("changes_by_audience", "audience_id", "seq"),
    sqlite_autoincrement=True,
)

revisions = Table(
    "revisions",
    metadata,
    Column("id", Serial, primary_key=True),
    memory_key(),
    Column("at", Double, nullable=False),
    Column("actor", Text),
    Column("reason", Text, nullable=False),
    Column("run_id", Text, index=True),
    Column("before", JSON, nullable=False),  # the old values of the fields that changed
    Index("revisions_by_reason", "reason", "at"),
)

derivations = Table(
    "derivations",
    metadata,
    memory_key(primary_key=True),
    memory_key("source_row", primary_key=True),
    Index("derivations_by_source", "source_row"),
)

# The sessions that a memory was recalled for, whose replies may repeat it.
servings = Table(
    "servings",
    metadata,
    memory_key(primary_key=True),
    Column("session_id", Text, primary_key=True),  # empty if the caller named none
    Column("asked_in", Text, primary_key=True),  # a namespace; empty if unknown
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
    Index("servings_by_session", "session_id"),
)
