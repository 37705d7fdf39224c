"""Servings by the namespace that asked."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.execute("CREATE TABLE old_servings AS SELECT * FROM servings")
    op.drop_table("servings")
    op.create_table(
        "servings",
        sa.Column("memory_row", sa.BigInteger(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("asked_in", sa.Text(), nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["memory_row"], ["memories.row"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory_row", "session_id", "asked_in"),
    )
    op.create_index("servings_by_session", "servings", ["session_id"], unique=False)
    op.execute(
        "INSERT INTO servings "
        "SELECT memory_row, session_id, '', first_at, last_at FROM old_servings"
    )
    op.drop_table("old_servings")
