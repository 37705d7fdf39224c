"""Has the LLM word facts so that they stand alone, add what they imply, and settle changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field

from memory_server.core.records import REFLECTION, Memory
from memory_server.knowledge.marks import LONGEST_LINE, overlap, rewordings
from memory_server.ledger.rows import chunks
from memory_server.recall.facts import load_facts
from memory_server.recall.filters import Filters
from memory_server.recall.found import Found
from memory_server.recall.lines import lines_of, mark_of
from memory_server.reflection.changes import Change, Derive, Settle
from memory_server.reflection.run import Run

PER_CALL, PER_MEMORY = 40, 10
TURNS_BEFORE, CONTEXT_CHARS = 2, 300
WORTH_ASKING = -2  # the log-odds that a fact changes an earlier one
SURE = 0.8

_TASK = """\
Each entry is a statement, with the words just before it and earlier statements that resemble it.
Pass over questions, jokes, quoted or invented text, and what holds only for the moment. For each
lasting fact among the rest, using nothing from other entries and writing in its language, give:
wording: only if it is unclear alone, one sentence with names and dates in place of "she", "there"
or "next week". Add nothing.
implies: up to two short sentences that surely follow and would matter for a task, as "coeliac"
implies "must avoid gluten". Name whom they are about.
ends: the numbers of its earlier statements of which nothing holds any longer because of it. A
second pet, a plan, a visit or a detail ends nothing.
confidence: from 0 to 1."""


class _Reading(BaseModel):
    entry: int
    wording: str | None = None
    implies: list[str] = []
    ends: list[int] = []
    confidence: float = Field(ge=0, le=1)


class _Readings(BaseModel):
    readings: list[_Reading]


@dataclass
class _Entry:
    line: Found
    turns: list[Memory]
    earlier: list[Found]

    def shown(self) -> dict[str, Any]:
        lead = self.line.sources[0].content[: self.line.spans[0][0]]
        before = [f"{turn.author}: {turn.content[-CONTEXT_CHARS:]}" for turn in self.turns]
        earlier = [{"number": at, **_said(each)} for at, each in enumerate(self.earlier)]
        before += [lead[-CONTEXT_CHARS:]] if lead else []
        return {**_said(self.line), "before": before, "earlier": earlier}


def improve(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    run.wait_for_index()
    own = [m for m in batch if not m.source_uri and m.memory_type not in ("insight", "outcome")]
    settled: list[Change] = []
    for part in chunks(_entries(run, [memory.row for memory in own]), PER_CALL):
        reply = run.ask_about(_TASK, [entry.shown() for entry in part], _Readings)
        readings = {each.entry: each for each in reply.readings} if reply else {}
        for number, entry in enumerate(part):
            if (reading := readings.get(number)) and reading.confidence >= SURE:
                yield from _reworded(run, entry, reading)
                settled += _settled(entry, reading)
    yield from settled  # last, so that they reach the new wordings too


def _entries(run: Run, rows: Sequence[int]) -> Iterator[_Entry]:
    audiences = [run.audience]
    lines: dict[int, list[Found]] = defaultdict(list)
    for line in reversed(lines_of(run.ledger, run.index, audiences, rows)):
        lines[line.sources[0].row] += [] if line.left_out else [line]
    matches = run.index.earlier_facts(audiences, lines, WORTH_ASKING)
    earlier = defaultdict(list)
    for old in load_facts(run.ledger, [run.audience.id], matches, Filters()):
        if old.fact and old.fact.later and _may_end(old):
            earlier[old.fact.later[0].row].append((old.fact.later[0].span, old))
    for row, own in lines.items():
        for line in sorted(own, key=lambda line: line.spans[0])[:PER_MEMORY]:
            like = [old for span, old in earlier[row] if overlap(span, line.spans[0])]
            yield _Entry(line, _turns_before(run, line.sources[0]), like)


def _may_end(old: Found) -> bool:
    """Tell whether the LLM may mark a line as replaced. A person's decision on it stands."""
    return not (old.left_out or old.is_pinned or old.sources[0].source == REFLECTION)


def _turns_before(run: Run, memory: Memory) -> list[Memory]:
    if not (memory.role and memory.session_id):
        return []
    near = run.ledger.around(memory, before=TURNS_BEFORE, after=0)
    spoken = (turn for turn in near if turn.role not in (None, "tool") and turn.deleted_at is None)
    return [turn for turn in spoken if turn.position < memory.position]


def _said(line: Found) -> dict[str, Any]:
    date = f"{line.sources[0].timestamp:%Y-%m-%d}"
    return {"date": date, "by": line.author, "text": line.content[: 2 * LONGEST_LINE]}


def _reworded(run: Run, entry: _Entry, reading: _Reading) -> Iterator[Change]:
    """Add the model's words beside the person's. They go with any message that it was shown."""
    line, memory, key = entry.line, entry.line.sources[0], mark_of(entry.line).key
    texts = (text.strip() for text in (reading.wording or "", *reading.implies[:2]))
    new = "\n".join(
        text for text in texts if 0 < len(text) <= LONGEST_LINE and text != line.content
    )
    if not new or line.is_instruction or rewordings(run.ledger, memory, key):
        return
    made = replace(run.audience.blank_memory(memory.agent_id), content=new, memory_type="fact")
    made = replace(made, source=REFLECTION, confidence=reading.confidence, metadata={"fact": key})
    for name in ("occurred_at", "utc_offset", "valid_until", "expires_at"):
        setattr(made, name, getattr(memory, name))
    made.valid_from = memory.starts_at
    shown = {each.row: each for each in (*entry.turns, *(old.sources[0] for old in entry.earlier))}
    others = list(shown.values())
    yield Derive("fact", memory, others, reading.confidence, {"mode": "llm"}, text=new, new=made)


def _settled(entry: _Entry, reading: _Reading) -> Iterator[Change]:
    newer = entry.line.sources[0]
    for number, old in enumerate(entry.earlier):
        elsewhere = old.is_instruction and old.sources[0].agent_id != newer.agent_id
        if number in reading.ends and not elsewhere:
            mark = replace(mark_of(old), state="replaced", successor_row=newer.row)
            mark = replace(mark, successor_text=entry.line.content)
            yield Settle("settled", old.sources[0], [newer], reading.confidence, mark=mark)
