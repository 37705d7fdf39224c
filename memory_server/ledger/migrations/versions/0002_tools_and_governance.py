"""Tools and governance."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=True),
        sa.Column("key_id", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("resource_type", sa.Text(), nullable=False),
        sa.Column("resource_id", sa.Text(), nullable=False),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("audit_by_tenant", "audit_log", ["tenant", "id"], unique=False)
    op.create_table(
        "documents",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("doc_id", sa.Text(), nullable=False),
        sa.Column("fleet_id", sa.Text(), nullable=True),
        sa.Column("agent_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("mirror_id", sa.Text(), nullable=True),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("embedder", sa.Text(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("tenant", "namespace", "collection", "doc_id", name="documents_place"),
    )
    op.create_index(
        "documents_by_age",
        "documents",
        ["tenant", "namespace", "collection", "updated_at"],
        unique=False,
    )
    op.create_table(
        "tenants",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("tenant"),
    )
    op.create_table(
        "links",
        sa.Column("from_row", sa.BigInteger(), nullable=False),
        sa.Column("to_row", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["from_row"], ["memories.row"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["to_row"], ["memories.row"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("from_row", "to_row", "kind"),
    )
    op.create_index("links_by_target", "links", ["to_row"], unique=False)
    op.create_table(
        "write_attempts",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("memory_row", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["memory_row"], ["memories.row"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index(
        op.f("ix_write_attempts_memory_row"), "write_attempts", ["memory_row"], unique=False
    )
    op.create_index(
        "memories_by_kind",
        "memories",
        ["audience_id", "deleted_at", "agent_id", "fleet_id", "memory_type", "status"],
        unique=False,
    )
    op.create_index(
        "memories_by_run",
        "memories",
        ["run_id"],
        unique=False,
        sqlite_where=sa.text("run_id IS NOT NULL"),
    )
    op.create_index(
        "memories_by_successor",
        "memories",
        ["replaced_by"],
        unique=False,
        sqlite_where=sa.text("replaced_by IS NOT NULL"),
    )
