"""Starting, watching, cancelling and undoing jobs."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN, STANDARD
from memory_server.errors import Conflict, Forbidden, NotFound
from memory_server.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.jobs.queue import submit
from memory_server.jobs.records import (
    IS_UNFINISHED,
    UNFINISHED,
    Job,
    Status,
    change_job,
    find_jobs,
    job_by_id,
)
from memory_server.jobs.schedules import crontab, next_run
from memory_server.ledger.tables.reflection import jobs
from memory_server.operation import Arguments, operation
from memory_server.records import Audience, iso_time
from memory_server.reflection import journal
from memory_server.reflection.changes import Change
from memory_server.reflection.engine import Reflection, reflection_llm
from memory_server.reflection.settings import ReflectionSettings
from memory_server.reflection.stages import JobType


class Scoped(Arguments):
    namespace: OptionalName = None
    agent_id: OptionalName = None


class RunRequest(Scoped):
    job_type: JobType = "full"
    rescan: bool = False
    """Read every memory again, not only what is new."""


class ReflectRequest(RunRequest):
    batch_size: int | None = Field(None, ge=1, le=500)
    wait_seconds: float = Field(0, ge=0, le=600)
    """How long to wait for the job to end."""


class JobJson(TypedDict):
    id: str
    agent_id: str | None
    namespace: str
    job_type: str
    scheduled: bool
    mode: str
    status: Status
    progress_pct: int
    counts: dict[str, int]
    memories_processed: int
    memories_updated: int
    memories_archived: int
    failures: int
    error_message: str | None
    created_at: str | None
    started_at: str | None
    completed_at: str | None


def updates(counts: dict[str, int]) -> int:
    return sum(n for kind, n in counts.items() if kind not in ("processed", "left_for_llm", "link"))


def _json(job: Job) -> JobJson:
    return JobJson(
        id=job.id,
        agent_id=job.agent_id,
        namespace=job.namespace,
        job_type=job.job_type,
        scheduled=job.scheduled,
        mode=job.mode,
        status=job.status,
        progress_pct=int(job.progress * 100),
        counts=job.counts,
        memories_processed=job.counts.get("processed", 0),
        memories_updated=updates(job.counts),
        memories_archived=job.counts.get("archival", 0) + job.counts.get("duplicate", 0),
        failures=job.failures,
        error_message=job.error,
        created_at=iso_time(job.created_at),
        started_at=iso_time(job.started_at),
        completed_at=iso_time(job.completed_at),
    )


def _writable(access: Access) -> list[Audience]:
    access.require_trust(STANDARD, "run reflection", writing=True)
    return [
        a for a in access.audiences() if access.permits("write", a.blank_memory(access.agent_id))
    ]


@operation("POST /reflect")
def reflect(host: Host, caller: Caller, request: ReflectRequest) -> JobJson:
    """Start a job on the memories of a namespace that the caller may change."""
    access = host.access(caller, request.namespace, request.agent_id)
    job = Job(
        tenant=access.tenant,
        namespace=access.namespace,
        agent_id=access.agent_id,
        audience_ids=[audience.id for audience in _writable(access)],
        mode="llm" if reflection_llm(host) else "rules",
        **request.model_dump(include={"job_type", "rescan", "batch_size"}),
    )
    return _json(submit(host, job, request.wait_seconds))


class Result(TypedDict):
    result_type: str
    memory_id: str  # the caller's own id, where it gave one
    related_ids: list[str]
    confidence: float
    output: dict[str, Any]
    applied: bool


class PreviewRequest(RunRequest):
    limit: int = Field(1000, ge=0, le=100_000)
    """The most changes to list. All are counted."""


class Preview(TypedDict):
    counts: dict[str, int]
    changes: list[Result]


@operation("POST /reflect/preview")
def preview_reflection(host: Host, caller: Caller, request: PreviewRequest) -> Preview:
    """List what a job would change by rules. It writes nothing and asks the LLM nothing."""
    audiences = _writable(host.access(caller, request.namespace, request.agent_id))
    listed: list[Result] = []

    def note(change: Change) -> None:
        if change.kind != "score" and len(listed) < request.limit:
            text = {"text": change.text} if change.text else {}
            result = Result(
                result_type=change.kind,
                memory_id=change.memory.external_id or change.memory.id,
                related_ids=[other.id for other in change.others],
                confidence=change.confidence,
                output=change.detail | text,
                applied=False,
            )
            listed.append(result)

    run = Reflection(host, request.job_type, None, request.rescan, on_change=note)
    run.over(audiences)
    return Preview(counts=dict(+run.counts), changes=listed)


class ListRequest(Scoped):
    status: Status | None = None
    limit: int = Field(20, ge=1, le=200)
    offset: int = Field(0, ge=0, le=100_000)


def _may_see(host: Host, caller: Caller, job: Job, readable: dict[str | None, set[int]]) -> bool:
    """As whoever started it, if the caller may act as that agent, or else as itself."""
    if job.agent_id not in readable:
        readable[job.agent_id] = set()
        with suppress(Forbidden):
            access = host.access(caller, job.namespace, job.agent_id)
            readable[job.agent_id] = {audience.id for audience in access.audiences()}
    return readable[job.agent_id].issuperset(job.audience_ids)


@operation("GET /api/v1/jobs")
def list_jobs(host: Host, caller: Caller, request: ListRequest) -> list[JobJson]:
    """A namespace's jobs, newest first."""
    access = host.access(caller, request.namespace)
    access.require_trust(STANDARD, "see jobs")
    conditions = [jobs.c.tenant == access.tenant, jobs.c.namespace == access.namespace]
    for name in ("status", "agent_id"):
        if value := getattr(request, name):
            conditions.append(jobs.c[name] == value)

    def visible() -> Iterator[Job]:
        readable: dict[str | None, set[int]] = {}
        for offset in count(0, 500):
            if not (page := find_jobs(host.database, *conditions, limit=500, offset=offset)):
                return
            yield from (job for job in page if _may_see(host, caller, job, readable))

    return [_json(job) for job in islice(visible(), request.offset, request.offset + request.limit)]


class Schedule(TypedDict):
    id: str
    trigger: str
    next_run_time: str


@operation("GET /api/v1/jobs/scheduled")
def scheduled_jobs(host: Host, caller: Caller, request: Arguments) -> list[Schedule]:
    """The job types that run by themselves, each with its cron expression in UTC."""
    return [
        Schedule(id=name, trigger=cron, next_run_time=next_run(cron, time.time()).isoformat())
        for name, cron in crontab(host.settings.section(ReflectionSettings)).items()
    ]


class JobRequest(Arguments):
    job_id: Name


def _job(host: Host, caller: Caller, job_id: str) -> Job:
    job = job_by_id(host.database, job_id)
    if job and job.tenant == caller.tenant and caller.namespace in (None, job.namespace):
        host.access(caller).require_trust(STANDARD, "see jobs")
        if _may_see(host, caller, job, {}):
            return job
    raise NotFound("There is no such job")


class DetailRequest(JobRequest):
    limit: int = Field(1000, ge=0, le=100_000)
    offset: int = Field(0, ge=0, le=2**31)


class JobDetail(TypedDict):
    job: JobJson
    results: list[dict[str, Any]]


@operation("GET /api/v1/jobs/{job_id}")
def get_job(host: Host, caller: Caller, request: DetailRequest) -> JobDetail:
    """A job, and the changes that it made."""
    job = _job(host, caller, request.job_id)
    entries = journal.entries_of(
        host.ledger, job.id, job.audience_ids, request.limit, request.offset
    )
    results = [
        {"id": str(entry.id), "job_id": job.id}
        | Result(
            result_type=entry.kind,
            memory_id=entry.external_id or entry.memory_id,
            related_ids=entry.other_ids,
            confidence=entry.confidence,
            output={key: value for key, value in entry.detail.items() if key != "scored_row"},
            applied=not entry.undone,
        )
        for entry in entries
    ]
    return JobDetail(job=_json(job), results=results)


def _own_job(host: Host, caller: Caller, job_id: str, purpose: str) -> tuple[Job, Access]:
    job = _job(host, caller, job_id)
    access = host.access(caller, job.namespace)
    own = job.agent_id is not None and job.agent_id == access.agent_id
    access.require_trust(STANDARD if own else ADMIN, f"{purpose} that job", writing=True)
    return job, access


@operation()
def cancel_job(host: Host, caller: Caller, request: JobRequest) -> JobJson:
    """Stop a job after its current batch. What it has changed stays, and can be undone."""
    job, _ = _own_job(host, caller, request.job_id, "cancel")
    job.status, job.completed_at = "canceled", time.time()
    ended = {"status": job.status, "completed_at": job.completed_at}
    if not change_job(host.database, job.id, IS_UNFINISHED, **ended):
        raise Conflict("That job has ended already")
    return _json(job)


class Undone(TypedDict):
    undone: int
    left: int  # changes that someone has overtaken since


@operation("POST /api/v1/jobs/{job_id}/undo")
def undo_job(host: Host, caller: Caller, request: JobRequest) -> Undone:
    """Take back a job's changes. Later jobs do not make them again unless told to rescan."""
    job, access = _own_job(host, caller, request.job_id, "undo")
    if job.status in UNFINISHED:
        raise Conflict("That job has not ended; cancel it first")
    undone, left = journal.undo(host.ledger, job.id)
    change_job(host.database, job.id, status="undone")
    with host.database.write() as connection:
        audit(connection, access, "undo", "job", job.id, changes=undone)
    return Undone(undone=undone, left=left)
