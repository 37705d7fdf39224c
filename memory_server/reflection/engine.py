"""Takes an audience through the stages of a job."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Select, delete, insert, select

from memory_server.access.tenant_settings import tenant_settings
from memory_server.core.records import Audience, Memory
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.reflection import cursors, scores
from memory_server.llm import LLM, Usage
from memory_server.reflection import journal
from memory_server.reflection.changes import Change
from memory_server.reflection.run import Resources, Run, is_original
from memory_server.reflection.settings import ReflectionSettings
from memory_server.reflection.stages import JobType, Stage, stages_of

BATCH = 500
MODEL_SECONDS = 60
CALLER = "reflection"


def reflection_llm(resources: Resources) -> LLM | None:
    allowed = resources.settings.section(ReflectionSettings).llm_calls_per_run
    return resources.llm.named(CALLER) if resources.llm and allowed else None


@dataclass
class Reflection:
    """One run. Without a `job_id` it is dry: it writes nothing and asks the LLM nothing."""

    resources: Resources
    job_type: JobType
    job_id: str | None
    rescan: bool = False
    batch_size: int | None = None
    now: float = field(default_factory=time.time)
    checkpoint: Callable[[], None] = lambda: None  # called between batches; raises to stop
    on_change: Callable[[Change], None] = lambda change: None
    counts: Counter[str] = field(default_factory=Counter)
    progress: float = 0.0
    uses_llm: bool = False  # in the current stage

    def __post_init__(self) -> None:
        self._settings = self.resources.settings.section(ReflectionSettings)
        self._llm = reflection_llm(self.resources)
        self._calls_before = self._calls()

    def over(self, audiences: Sequence[Audience]) -> None:
        """Reflect on audiences. Rules go first everywhere, so an LLM outage holds up nothing
        else."""
        self.resources.recalls.flush()
        runs = [self.begin(audience) for audience in audiences]
        steps = [(stage, run) for run in runs for stage in stages_of(self.job_type)]
        steps.sort(key=lambda step: self._uses_llm(step[0]))
        processed, before = Counter[int](), self.counts["processed"]
        for done, (stage, run) in enumerate(steps):
            run.llm = self._llm if self._uses_llm(stage) else None
            self.uses_llm, read = run.llm is not None, 0
            batches = (
                self._selected(run, stage.selects(run)) if stage.selects else self._new(run, stage)
            )
            for batch, share in batches:
                self.checkpoint()
                self._carry_out(run, list(stage.plan(run, batch)))
                read += len(batch)
                processed[run.audience.id] = max(processed[run.audience.id], read)
                self.counts["processed"] = before + processed.total()
                self.progress = (done + share) / len(steps)
        if self.counts["purge"] and self.job_id:
            self.resources.index.erase_forgotten()

    def begin(self, audience: Audience) -> Run:
        if self.rescan and self.job_id:
            names = [stage.name for stage in stages_of(self.job_type)]
            with self.resources.database.write() as connection:
                own = (cursors.c.audience_id == audience.id, cursors.c.stage.in_(names))
                connection.execute(delete(cursors).where(*own))
        tenant = tenant_settings(self.resources.database, audience.tenant)
        dry = self.job_id is None
        return Run(
            self.resources.ledger,
            self.resources.index,
            audience,
            self._settings,
            tenant,
            self.now,
            dry,
            self.checkpoint,
            self.rescan,
        )

    def _uses_llm(self, stage: Stage) -> bool:
        return self._llm is not None and stage.llm != "never"

    def _calls(self) -> int:
        return self._llm.usage(all_days=True).get(CALLER, Usage()).calls if self._llm else 0

    def _carry_out(self, run: Run, planned: list[Change]) -> None:
        if self.job_id is None:
            run.planned_scores |= {c.score.memory_row: c.score for c in planned if c.score}
        else:
            planned = journal.apply(self.resources.ledger, self.job_id, planned)
            run.planned_scores.clear()
        for change in planned:
            self.counts[change.kind] += 1
            self.on_change(change)

    def _new(self, run: Run, stage: Stage) -> Iterator[tuple[list[Memory], float]]:
        """What the feed holds past the stage's cursor, which moves once a batch is done."""
        audience, ledger = run.audience, self.resources.ledger
        own = (cursors.c.audience_id == audience.id, cursors.c.stage == stage.name)
        saved = self.resources.database.read(select(cursors.c.seq).where(*own))
        start = cursor = saved[0].seq if saved and not self.rescan else 0
        size = (self.batch_size or self._settings.batch_size) if run.llm else BATCH
        while cursor < audience.head:
            if run.llm and (run.dry or self._out_of_calls() or self._lacks_facts(stage)):
                waiting = ledger.count_changes(audience.id, cursor)
                self.counts["left_for_llm"] = max(self.counts["left_for_llm"], waiting)
                return
            skipped = stage.llm == "only" and not run.llm  # a model named later gets no backlog
            feed = [] if skipped else ledger.changes(cursor, size, audience.id)
            feed = [change for change in feed if change.seq <= audience.head]
            cursor = feed[-1].seq if feed else audience.head
            if batch := [c.memory for c in feed if c.memory and is_original(c.memory)]:
                yield batch, (cursor - start) / (audience.head - start)
            if not run.dry:
                with self.resources.database.write() as connection:
                    connection.execute(delete(cursors).where(*own))
                    moved = {"audience_id": audience.id, "stage": stage.name, "seq": cursor}
                    connection.execute(insert(cursors), moved)

    def _lacks_facts(self, stage: Stage) -> bool:
        if not stage.reads_facts:
            return False
        embedder = self.resources.embedder
        embedder.wait_for_first_try(MODEL_SECONDS)
        return not embedder.wait(0) or bool(embedder.problem)

    def _out_of_calls(self) -> bool:
        return self._calls() - self._calls_before >= self._settings.llm_calls_per_run

    def _selected(
        self, run: Run, condition: ColumnElement[bool]
    ) -> Iterator[tuple[list[Memory], float]]:
        found = self.resources.database.read(_rows(run, condition))
        chosen = sorted(row for (row,) in found if row not in run.retired)
        for start in range(0, len(chosen), BATCH):
            part = select_memories(memories.c.row.in_(chosen[start : start + BATCH]))
            still = part.outerjoin(scores).where(condition).order_by(memories.c.row)
            batch = [
                m for m in self.resources.ledger.find(still) if m.audience_id == run.audience.id
            ]
            yield batch, min((start + BATCH) / len(chosen), 1)


def has_work(resources: Resources, audience: Audience, job_type: JobType) -> bool:
    """Whether a job would find anything to read."""
    current = (cursors.c.audience_id == audience.id, cursors.c.seq >= audience.head)
    done = {stage for (stage,) in resources.database.read(select(cursors.c.stage).where(*current))}
    run = Reflection(resources, job_type, None).begin(audience)
    return audience.head > 0 and any(
        resources.database.read(_rows(run, stage.selects(run)).limit(1))
        if stage.selects
        else stage.name not in done
        for stage in stages_of(job_type)
    )


def _rows(run: Run, condition: ColumnElement[bool]) -> Select[int]:
    rows = select(memories.c.row).outerjoin(scores)
    return rows.where(memories.c.audience_id == run.audience.id, condition)
