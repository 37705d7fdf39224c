"""Keys and agents, which belong to a tenant."""

from sqlalchemy import JSON, Column, Double, Integer, Table, Text

from memory_server.ledger.tables import metadata

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("prefix", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("agent_id", Text),
    Column("namespace", Text),
    Column("label", Text),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

agents = Table(
    "agents",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("agent_id", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("fleet_id", Text),
    Column("trust_level", Integer, nullable=False),
    Column("search_profile", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
)
