"""Summaries of sessions, added beside the messages that they cite."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel
from sqlalchemy import exists

from memory_server.core.records import DIGEST, REFLECTION, Memory
from memory_server.ledger.rows import LIVE, chunks, select_memories
from memory_server.ledger.tables.memories import derivations, memories, revisions
from memory_server.reflection.changes import Change, Derive
from memory_server.reflection.run import Run
from memory_server.text.sentences import own_sentences
from memory_server.text.terms import text_terms

LEAST_MESSAGES, MOST_MESSAGES = 4, 50
MOST_SENTENCES = 5
LEAST_CHARS = 120
_PLEASANTRY = re.compile(r"\?|？|\b(?:thanks?|sorry|hello|hey|wow|glad|sounds)\b", re.IGNORECASE)

_TASK = """\
Summarise this conversation in at most five sentences, in its own language. Keep names, numbers and
dates exact, say who said what, and add nothing. Give up to five topics of a word or two."""

_made = memories.alias()
# A summary that someone deleted counts too, so that it is not made again. So does one that was
# undone, until a rescan.
_SUMMARISED = exists().where(
    derivations.c.source_row == memories.c.row,
    _made.c.row == derivations.c.memory_row,
    _made.c.memory_type == "summary",
)
_UNDONE = _made.c.deleted_at.is_not(None) & exists().where(
    revisions.c.memory_row == _made.c.row, revisions.c.reason == "undo"
)


class _Summary(BaseModel):
    summary: str
    topics: list[str] = []


def summarise(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    positions = defaultdict(list)
    for memory in batch:
        if memory.session_id and memory.memory_type == "episode":
            positions[memory.session_id, memory.agent_id].append(memory.position)
    for (session, agent), touched in positions.items():
        near = select_memories(
            memories.c.audience_id == run.audience.id,
            memories.c.session_id == session,
            memories.c.position.between(min(touched) - MOST_MESSAGES, max(touched) + MOST_MESSAGES),
            LIVE,
            ~(_SUMMARISED.where(~_UNDONE) if run.rescan else _SUMMARISED),
        )
        waiting = [
            m
            for m in run.ledger.find(near.order_by(memories.c.position))
            if (m.memory_type, m.agent_id) == ("episode", agent)
            and m.role != "tool"
            and m.status != "outdated"
            and m.expires_at is None
            and not (m.row in run.summarised or m.row in run.retired)
        ]
        for part in chunks(waiting, MOST_MESSAGES):
            enough = len(part) >= LEAST_MESSAGES
            size = sum(len(memory.content) for memory in part)
            if enough and size >= LEAST_CHARS and part[0].position <= max(touched):
                run.summarised.update(memory.row for memory in part)
                yield from _summary(run, part, size)


def _summary(run: Run, part: Sequence[Memory], size: int) -> Iterator[Change]:
    reply = run.ask(_TASK, part, _Summary, chars=800)
    metadata: dict[str, object] = {"session_id": part[0].session_id}
    if reply and 0 < len(reply.summary.strip()) < size:
        text, source, mode = reply.summary, REFLECTION, "llm"
        metadata["tags"] = [topic[:50] for topic in reply.topics[:5]]
    else:
        text, source, mode = _digest(part, size), DIGEST, "rules"
    if not text:
        return
    last = part[-1]
    new = replace(
        run.audience.blank_memory(last.agent_id),
        content=text.strip(),
        memory_type="summary",
        source=source,
        confidence=0.6,
        occurred_at=last.occurred_at,
        valid_from=last.occurred_at,
        utc_offset=last.utc_offset,
        metadata=metadata,
    )
    yield Derive("summary", part[0], part[1:], detail={"mode": mode}, text=new.content, new=new)


def _digest(part: Sequence[Memory], size: int) -> str:
    """The sentences that best cover what the session keeps coming back to, word for word."""
    said = [
        (memory, sentence, terms)
        for memory in part
        for sentence in own_sentences(memory.content[:2000])
        if len(terms := set(text_terms(sentence))) >= 2 and not _PLEASANTRY.search(sentence)
    ]
    frequency = Counter(term for _, _, terms in said for term in terms)

    def worth(at: int) -> float:
        memory, _, terms = said[at]
        own = 0.6 if memory.role == "assistant" else 1
        return float(own * sum(frequency[term] for term in terms) / (len(terms) + 4) ** 0.5)

    chosen: list[int] = []
    room = size * 0.3
    while room > 0 and len(chosen) < min(MOST_SENTENCES, len(said)):
        best = max((at for at in range(len(said)) if at not in chosen), key=worth)
        chosen.append(best)
        room -= len(said[best][1])
        for term in said[best][2]:
            frequency[term] = 0
    lines = (said[at][:2] for at in sorted(chosen))
    return "\n".join(f"{m.author}: {text}" if m.author else text for m, text in lines)
