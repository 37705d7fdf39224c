"""How well each shared skill has worked."""

from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text

from memory_server.ledger.tables import metadata

skill_uses = Table(
    "skill_uses",
    metadata,
    Column("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("utility", Double, nullable=False),
    Column("uses", Integer, nullable=False),
    Column("last_used_at", Double, nullable=False),
)
