"""Collapsing duplicates and flagging contradictions."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select

from memory_server.core.records import Memory
from memory_server.knowledge.conflicts.judging import judge_batch
from memory_server.knowledge.conflicts.pairs import CONFLICTS, pair_id, pair_states
from memory_server.knowledge.conflicts.verdicts import Verdict
from memory_server.ledger.tables.proposals import proposals
from memory_server.ledger.transaction import content_hash
from memory_server.proposals import Proposal
from memory_server.reflection.changes import Change, Collapse, FlagConflict, Propose, rescored
from memory_server.reflection.run import Run, is_original

WORTH_FLAGGING, SURELY_CHANGED = 0.6, 0.8
CONFLICT_CHOICES = ("keep_newer", "keep_older", "keep_both", "merge", "discard_both")
DUPLICATE_CHOICES = ("keep_newer", "keep_older", "merge")
_INCIDENTAL = ("session_id", "tags", "batch_id")  # metadata in which duplicates may differ


def compare(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    run.wait_for_index()
    batch = [memory for memory in batch if memory.row not in run.retired]
    judged = judge_batch(run.ledger, run.index, batch, run.llm, remember=not run.dry)
    related = [
        (older, newer, verdict)
        for older, newer, verdict in judged
        if verdict.kind != "distinct" and (older.row, newer.row) not in run.judged
    ]
    states = pair_states(run.ledger, [pair_id(older, newer) for older, newer, _ in related])
    # Duplicates first and oldest first, so that a chain of repeats ends in its newest.
    related.sort(key=lambda each: (each[2].kind != "duplicate", each[0].occurred_at, each[0].row))
    for older, newer, verdict in related:
        state = states.get(pair_id(older, newer))
        if state == "resolved" or not run.retired.isdisjoint((older.row, newer.row)):
            continue
        run.judged.add((older.row, newer.row))
        if verdict.kind not in CONFLICTS:
            yield from _duplicate(run, older, newer, verdict)
        elif verdict.confidence >= WORTH_FLAGGING:
            yield from _conflict(run, older, newer, verdict, flagged=state == "open")


def _duplicate(run: Run, older: Memory, newer: Memory, verdict: Verdict) -> Iterator[Change]:
    if not _interchangeable(older, newer):
        return
    trusted = verdict.mode == "rules" or run.tenant.crystallizer.auto_crystallize
    if not trusted or verdict.confidence < run.settings.duplicate_similarity_threshold:
        yield _proposal(
            older, newer, verdict, "duplicate", "These may say the same", DUPLICATE_CHOICES
        )
        return
    run.retired.add(older.row)
    old = run.scores([older, newer])
    confirmations = old[newer.row].confirmations + old[older.row].confirmations + 1
    score, detail = rescored(old[newer.row], confirmations=confirmations)
    run.planned_scores[newer.row] = score
    yield Collapse("duplicate", older, [newer], verdict.confidence, detail, score)


def _interchangeable(older: Memory, newer: Memory) -> bool:
    """Tell whether one of two duplicates can stand for both. The same words can belong to two
    tasks, two tickets or two agents' records. A turn of a conversation has its own time and answers
    its own question, so it always stays."""
    if older.role:
        return False

    def marks(memory: Memory) -> tuple[object, ...]:
        own = {k: v for k, v in memory.metadata.items() if k not in _INCIDENTAL}
        return memory.agent_id, memory.memory_type, memory.source_uri, memory.title, own

    settled = {older.status, newer.status} <= {"active", "archived"}
    return settled and not older.pinned and is_original(newer) and marks(older) == marks(newer)


def _conflict(
    run: Run, older: Memory, newer: Memory, verdict: Verdict, flagged: bool
) -> Iterator[Change]:
    run.contested |= {older.row, newer.row}
    detail = {
        "pair": pair_id(older, newer),
        "verdict": verdict.kind,
        "mode": verdict.mode,
    }
    if not flagged:
        yield FlagConflict(
            "contradiction", older, [newer], verdict.confidence, detail, verdict=verdict
        )
    place = {
        "audience_id": older.audience_id,
        "source": "contradiction",
        "key": content_hash(pair_id(older, newer)),
    }
    doubtful = verdict.kind == "contradiction" or verdict.confidence < SURELY_CHANGED
    if doubtful and not run.ledger.database.read(select(proposals.c.id).filter_by(**place)):
        yield _proposal(
            older, newer, verdict, "contradiction", "Which of these holds?", CONFLICT_CHOICES
        )


def _proposal(
    older: Memory, newer: Memory, verdict: Verdict, source: str, title: str, choices: Sequence[str]
) -> Propose:
    proposal = Proposal(
        audience_id=older.audience_id,
        source=source,
        key=pair_id(older, newer),
        kind="pair",
        title=title,
        payload={"kind": verdict.kind, "confidence": verdict.confidence},
        choices=choices,
        sources=(older, newer),
    )
    return Propose("proposal", older, [newer], verdict.confidence, text=title, proposal=proposal)
