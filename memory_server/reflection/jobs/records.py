"""A job as users see it. It holds ids and counts, and no text of a memory."""

import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sqlalchemy import ColumnElement, insert, select, update

from memory_server.ledger import Database
from memory_server.ledger.tables.reflection import jobs
from memory_server.reflection.stages import JobType

Status = Literal["pending", "running", "completed", "failed", "canceled", "undone", "partly_undone"]
UNFINISHED = ("pending", "running")
IS_UNFINISHED = jobs.c.status.in_(UNFINISHED)


@dataclass(slots=True, kw_only=True)
class Job:
    tenant: str
    namespace: str
    agent_id: str | None
    audience_ids: list[int]
    job_type: JobType
    mode: str  # `llm` or `rules`
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    scheduled: bool = False
    rescan: bool = False
    batch_size: int | None = None
    status: Status = "pending"
    progress: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)
    starts: int = 0
    failures: int = 0
    error: str | None = None
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    completed_at: float | None = None


def add_job(database: Database, job: Job) -> None:
    with database.write() as connection:
        connection.execute(insert(jobs), asdict(job))


def find_jobs(
    database: Database, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[Job]:
    """List jobs, newest first."""
    chosen = select(jobs).where(*conditions).order_by(jobs.c.created_at.desc(), jobs.c.id)
    return [Job(**row._asdict()) for row in database.read(chosen.limit(limit).offset(offset))]


def job_by_id(database: Database, job_id: str) -> Job | None:
    return next(iter(find_jobs(database, jobs.c.id == job_id)), None)


def change_job(
    database: Database, job_id: str, *conditions: ColumnElement[bool], **values: Any
) -> bool:
    """Update a job if the conditions hold, and return whether they did."""
    with database.write() as connection:
        changing = update(jobs).where(jobs.c.id == job_id, *conditions).values(values)
        return bool(connection.execute(changing).rowcount)
