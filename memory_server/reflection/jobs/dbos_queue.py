"""The queue itself, on DBOS. Importing this takes half a second, so it is put off until needed."""

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from sqlalchemy import func, select

from memory_server.core.records import DAY
from memory_server.ledger import Database
from memory_server.ledger.claims import Claim
from memory_server.ledger.engines import POSTGRES_OPTIONS
from memory_server.reflection.jobs.records import Job
from memory_server.reflection.jobs.schedules import next_run
from memory_server.reflection.stages import JobType

QUEUE = "reflection"
_LAUNCH_SECONDS = 60  # the longest wait for another process, which may have frozen


def _partition() -> str | None:
    running = DBOS.get_workflow_status(str(DBOS.workflow_id))
    return running.queue_partition_key if running else None


class DbosQueue:
    """The job queue on DBOS, which is given only job ids and job types. A process has at most one,
    as DBOS is process-wide."""

    def __init__(
        self,
        database: Database,
        work: Callable[[str], float | None],
        sweep: Callable[[JobType], None],
    ) -> None:
        """`work` returns the seconds until the job's next attempt, if it needs one."""
        self._database = database
        self._executor = f"memdock jobs {uuid.uuid4()}" if database.shared else "local"
        self._alive = Claim(database.engine, self._executor)
        self._running: list[str] = []

        def on_schedule(_at: datetime, context: Any) -> None:
            DBOS.run_step({"name": "sweep"}, sweep, context["job_type"])

        def run_job(job_id: str) -> None:
            self._running.append(job_id)
            try:
                delay = DBOS.run_step({"name": "attempt"}, work, job_id)
                # A step's own retries would hold the namespace's turn while they sleep.
                if delay is not None:
                    self._enqueue(job_id, DBOS.run_step({"name": "partition"}, _partition), delay)
            finally:
                self._running.remove(job_id)

        self._on_schedule = DBOS.workflow(name="on_schedule")(on_schedule)
        self._run_job = DBOS.workflow(name="run_job")(run_job)

    def launch(self, at_once: int) -> None:
        url = self._database.engine.url
        options = {"connect_args": dict(POSTGRES_OPTIONS)} if self._database.shared else None
        if not self._database.shared:
            url = url.set(database=str(self._database.path.with_name("jobs.sqlite")))
        self._show_alive()
        logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds its own format
        DBOS(
            config={
                "name": "memdock",
                "system_database_url": url.render_as_string(hide_password=False),
                "db_engine_kwargs": options,
                "sys_db_pool_size": 2 + at_once,
                "application_version": "1",
                "executor_id": self._executor,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        with self._turn_to_launch():
            DBOS.launch()
        DBOS.register_queue(
            QUEUE, worker_concurrency=at_once, partition_concurrency=1, polling_interval_sec=0.5
        )

    def close(self) -> None:
        grace = 5 if self._running else 0  # DBOS waits a second even for nothing
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=grace)
        self._alive.close()

    def enqueue(self, job: Job) -> None:
        """Queue a job, unless DBOS has it. A namespace's jobs take turns."""
        with SetWorkflowID(job.id):
            self._enqueue(job.id, json.dumps([job.tenant, job.namespace]))

    def _enqueue(self, job_id: str, partition: str | None, delay: float = 0) -> None:
        with SetEnqueueOptions(queue_partition_key=partition, delay_seconds=delay or None):
            DBOS.enqueue_workflow(QUEUE, self._run_job, job_id)

    def wake(self) -> None:
        DBOS.wake_queue(QUEUE)

    def follow(self, crontab: dict[JobType, str]) -> None:
        """Set the schedules, and trigger once those that came due while no process ran.

        DBOS's backfill would run every missed tick, and none of a schedule that has never fired."""
        now, missed = time.time(), []
        known = {each["schedule_name"]: each for each in DBOS.list_schedules()}
        for job_type, cron in crontab.items():
            if old := known.get(job_type):
                fired = old["last_fired_at"] and datetime.fromisoformat(old["last_fired_at"])
                since = max(old["context"]["since"], fired.timestamp() if fired else 0)
                if next_run(cron, since).timestamp() < now:
                    missed.append(job_type)
        for name in known.keys() - crontab.keys():
            DBOS.delete_schedule(name)
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": job_type,
                    "workflow_fn": self._on_schedule,
                    "schedule": cron,
                    "context": {"job_type": job_type, "since": now},
                }
                for job_type, cron in crontab.items()
            ]
        )
        for name in ["nightly"] if "nightly" in missed else missed:  # it does the work of all
            DBOS.trigger_schedule(name)

    def drop_old_records(self) -> None:
        before = datetime.fromtimestamp(time.time() - DAY, UTC).isoformat()
        old = DBOS.list_workflows(completed_before=before, load_input=False, load_output=False)
        if old:
            DBOS.delete_workflows([each.workflow_id for each in old])

    def adopt_orphans(self) -> None:
        """On PostgreSQL, queue again what a process that has died was running."""
        self._show_alive()
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        for executor in {each.executor_id for each in running if each.executor_id} - {
            self._executor
        }:
            unheld = select(func.pg_try_advisory_xact_lock(func.hashtext(executor)))
            if self._database.read(unheld)[0][0]:
                DBOS.recover_workflows([executor])

    def _show_alive(self) -> None:
        """Hold a lock that PostgreSQL frees when this process dies. An outage frees it too."""
        if self._database.shared:
            self._alive.take()

    @contextmanager
    def _turn_to_launch(self) -> Iterator[None]:
        """Launch one process at a time. DBOS guards its migrations with a session lock, which a
        transaction pooler defeats."""
        with closing(Claim(self._database.engine, "memdock jobs launch")) as turn:
            end = time.monotonic() + _LAUNCH_SECONDS
            while self._database.shared and not turn.take() and time.monotonic() < end:
                time.sleep(0.2)
            yield
