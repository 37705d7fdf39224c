"""Mirror."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "mirror_files",
        sa.Column("mirror", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("memory_row", sa.BigInteger(), nullable=True),
        sa.Column("written_at", sa.Double(), nullable=True),
        sa.Column("stamp", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("path", sa.Text(), nullable=True),
        sa.Column("agreed", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("others", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("mirror", "id"),
    )
    op.create_index(
        op.f("ix_mirror_files_memory_row"), "mirror_files", ["memory_row"], unique=False
    )
    op.create_index("mirror_files_by_path", "mirror_files", ["mirror", "path"], unique=False)
    op.create_index("mirror_files_by_problem", "mirror_files", ["mirror", "problem"], unique=False)
    op.create_index("mirror_files_by_write", "mirror_files", ["mirror", "written_at"], unique=False)
