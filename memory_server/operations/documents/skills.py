"""Shared skills: the documents in `skills`, ranked by how they have worked and how lately."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, select, update

from memory_server.access import Access
from memory_server.core.errors import NotFound
from memory_server.core.records import DAY
from memory_server.ledger.tables.skills import skill_uses
from memory_server.ledger.tables.tools import documents
from memory_server.operations.documents.storage import (
    DOCUMENTS,
    SKILLS,
    Document,
    find_document,
    readable,
)

_REWARDS = {"success": 1.0, "partial": 0.5, "failure": 0.0}
_LEARNING_RATE = 0.1
_FORGOTTEN = 0.25


class TrackRecord(NamedTuple):
    utility: float = 0.5
    uses: int = 0
    last_used_at: float = 0

    def retention(self, idle_seconds: float) -> float:
        """Score a skill from 1 down to 0. The more useful and used it is, the slower it fades."""
        days = 15 * (self.utility + min(self.uses / 20, 1) + 0.1)
        return math.exp(-max(idle_seconds, 0) / DAY / days)


_TRACK_RECORDS = select(skill_uses.c.document_id, *skill_uses.c[TrackRecord._fields])


def best_skills(access: Access, count: int) -> list[Document]:
    """List skills, the most useful first. A faded one is back with its next use or edit."""
    here = (documents.c.tenant == access.tenant, documents.c.namespace == access.namespace)
    rows = access.ledger.database.read(_TRACK_RECORDS.join(documents).where(*here))
    records, now = {row[0]: TrackRecord(*row[1:]) for row in rows}, time.time()
    ranked = []
    for skill in access.ledger.database.read(DOCUMENTS.where(*readable(access, SKILLS))):
        record = records.get(skill.id, TrackRecord())
        touched_at = max(record.last_used_at, skill.updated_at)
        if record.retention(now - touched_at) > _FORGOTTEN:
            ranked.append((record.utility, touched_at, skill.id, skill))
    return [skill for *_, skill in sorted(ranked, reverse=True)[:count]]


def record_outcome(
    connection: Connection, access: Access, slugs: Sequence[str], outcome: str
) -> list[dict[str, Any]]:
    """Move each skill's utility a step towards the outcome's reward, inside a transaction."""
    moved = []
    for slug in dict.fromkeys(slugs):
        found = (find_document(there, SKILLS, slug) for there in access.places())
        if not (skill := next(filter(None, found), None)):
            raise NotFound(f"skill_ids: no skill has the doc_id at position {slugs.index(slug)}")
        this = skill_uses.c.document_id == skill.id
        row = connection.execute(_TRACK_RECORDS.where(this)).first()
        old = TrackRecord(*row[1:]) if row else TrackRecord()
        utility = old.utility + _LEARNING_RATE * (_REWARDS[outcome] - old.utility)
        new = TrackRecord(utility, old.uses + 1, time.time())
        write = update(skill_uses).where(this) if row else insert(skill_uses)
        connection.execute(write.values(document_id=skill.id, **new._asdict()))
        moved.append({"skill_id": skill.doc_id, "utility": round(utility, 4), "uses": new.uses})
    return moved
