"""What is left of a purged memory, by which a resent copy is known. Nothing here is text."""

from sqlalchemy import BigInteger, Column, Double, Table

from memory_server.ledger.tables import Serial, metadata
from memory_server.ledger.tables.memories import audience_key

tombstones = Table(
    "tombstones",
    metadata,
    Column("row", Serial, primary_key=True, autoincrement=False),  # the memory's
    audience_key(),
    Column("outline", BigInteger, nullable=False, index=True),
    Column("seal", BigInteger, nullable=False),
    Column("sealed_by", BigInteger, nullable=False),
    Column("thread", BigInteger, nullable=False),  # digest of its agent and session
    Column("name", BigInteger),  # digest of the caller's id
    Column("occurred_at", Double, nullable=False),
    Column("created_at", Double, nullable=False),
)
