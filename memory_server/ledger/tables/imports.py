"""Runs of `memdock import`, and a receipt for each thing that they brought in."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Table, Text

from memory_server.ledger.tables import metadata

import_runs = Table(
    "import_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("state", Text, nullable=False),  # unfinished, done or undone
    Column("started_at", Double, nullable=False),
    Column("added", BigInteger, nullable=False),
    Column("updated", BigInteger, nullable=False),
)

# A receipt holds no text and outlives its memory, so that a purged one is not imported again.
import_receipts = Table(
    "import_receipts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("run_id", Text),  # the run that added it; null if it was there before
    Column("undone", Boolean, nullable=False),
    Column("memory_row", BigInteger, index=True),
    Column("digest", Text),  # of the source's version
    Column("twin", Text, index=True),  # the same for a note that was moved or copied
    Column("target", JSON(none_as_null=True)),  # table and columns, if it is not a memory
    Index("import_receipts_by_run", "run_id", "undone"),
)
