"""Signed-in browsers, and what people judged when comparing stores."""

from sqlalchemy import JSON, Boolean, Column, Double, Table, Text

from memory_server.ledger.tables import metadata
from memory_server.ledger.tables.memories import memory_key

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("once", Boolean, nullable=False),  # a link's token, not a cookie's
    Column("tenant", Text, nullable=False),
    Column("key_id", Text),  # NULL for the data folder's owner
    Column("expires_at", Double, nullable=False),
)

votes = Table(
    "votes",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("ballot", Text, primary_key=True),
    Column("stores", JSON, nullable=False),
    Column("winner", Text),  # NULL for a tie
    Column("created_at", Double, nullable=False),
)

marks = Table(
    "marks",
    metadata,
    memory_key(primary_key=True),
    Column("question", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
)
