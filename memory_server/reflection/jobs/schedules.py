"""When jobs run by themselves, and on what."""

import time
from datetime import UTC, datetime

from sqlalchemy import delete, exists

from memory_server.core.records import DAY
from memory_server.ledger.tables.reflection import jobs, journal
from memory_server.reflection.engine import has_work, reflection_llm
from memory_server.reflection.jobs.records import IS_UNFINISHED, Job, find_jobs
from memory_server.reflection.run import Resources
from memory_server.reflection.settings import ReflectionSettings
from memory_server.reflection.stages import JobType

KEEP_IDLE_JOBS_DAYS = 30


def crontab(settings: ReflectionSettings) -> dict[JobType, str]:
    """Give each job type's cron schedule, in UTC. An interval that does not divide the hour or the
    day ends early at its turn."""
    if not settings.scheduled:
        return {}
    hours, minutes = divmod(settings.interval_minutes, 60)
    return {
        "full": f"0 */{hours} * * *" if hours else f"*/{minutes} * * * *",
        "decay": f"10 */{settings.decay_interval_hours} * * *",
        "score": f"20 */{settings.score_refresh_interval_hours} * * *",
        "nightly": f"0 {settings.nightly_hour} * * *",
    }


def next_run(cron: str, after: float) -> datetime:
    from croniter import croniter

    moment: datetime = croniter(cron, datetime.fromtimestamp(after, UTC)).get_next(datetime)
    return moment


def due_jobs(resources: Resources, job_type: JobType) -> list[Job]:
    """Make a job for each audience that has work and no such job waiting."""
    queued = find_jobs(resources.database, IS_UNFINISHED, jobs.c.job_type == job_type)
    taken = {audience for job in queued for audience in job.audience_ids}
    return [
        Job(
            tenant=audience.tenant,
            namespace=audience.namespace,
            agent_id=audience.blank_memory().agent_id,
            audience_ids=[audience.id],
            job_type=job_type,
            mode="llm" if reflection_llm(resources) else "rules",
            scheduled=True,
        )
        for audience in resources.ledger.audiences_where()
        if audience.id not in taken and has_work(resources, audience, job_type)
    ]


def drop_idle_jobs(resources: Resources) -> None:
    """Delete old jobs that changed nothing. The others are kept, so that they can be undone."""
    old = jobs.c.completed_at < time.time() - KEEP_IDLE_JOBS_DAYS * DAY
    with resources.database.write() as connection:
        connection.execute(delete(jobs).where(old, ~exists().where(journal.c.job_id == jobs.c.id)))
