"""What the LLM was asked for, by UTC day and caller."""

from sqlalchemy import BigInteger, Column, Table, Text

from memory_server.ledger.tables import metadata

llm_usage = Table(
    "llm_usage",
    metadata,
    Column("day", Text, primary_key=True),
    Column("caller", Text, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cached_calls", BigInteger, nullable=False),
    Column("failures", BigInteger, nullable=False),
)
