"""An agent's profile as claw-reflect gives it. Its preferences are the agent's facts."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from pydantic import JsonValue
from sqlalchemy import ColumnElement, func, select

from memory_server.access import Access, Caller
from memory_server.core.errors import InvalidArguments, NotFound
from memory_server.core.fields import Name
from memory_server.core.records import iso_time
from memory_server.host import Host
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.reflection import journal
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.shapes import Json
from memory_server.recall.found import Found
from memory_server.recall.lines import is_edited, line_id, list_lines, load_lines

MOST_PREFERENCES = 500
_CATEGORIES = {  # by topic; any other is `personal`
    **dict.fromkeys(("answers", "writing", "language"), "communication_style"),
    **dict.fromkeys(("tools", "devices"), "tool_usage"),
    **dict.fromkeys(("schedule", "event", "todo"), "scheduling"),
    **dict.fromkeys(("codestyle", "testing", "deploy", "design"), "technical"),
    **dict.fromkeys(("job", "study"), "domain_knowledge"),
}


def agents_memories(access: Access, agent_id: str | None) -> list[ColumnElement[bool]]:
    """Select what one agent wrote or was told, or with no agent all that the caller may read."""
    own = [memories.c.agent_id == agent_id] if agent_id else []
    return [LIVE, memories.c.audience_id.in_(access.audience_ids()), *own]


def _preferences(
    host: Host, access: Access, agent_id: str | None, rows: Collection[int] | None = None
) -> list[Json]:
    """Shape the newest facts as claw-reflect's preferences, with copies as confirmations."""
    audiences = access.audiences()
    listed = list_lines(host.ledger, host.index, audiences, rows)
    if agent_id:
        own = select(memories.c.row).where(*agents_memories(access, agent_id))
        listed = listed[np.isin(listed["row"], [row for (row,) in host.database.read(own)])]
    copies = defaultdict(list)
    for line in load_lines(host.ledger, audiences, listed[:MOST_PREFERENCES]):
        copies[line.sources[0].speaker, line.content].append(line)
    return [_preference(same, agent_id) for same in copies.values() if not same[0].left_out]


def _preference(copies: Sequence[Found], agent_id: str | None) -> Json:
    line, sources = copies[0], [each.sources[0] for each in reversed(copies)]
    key = line.fact.topic if line.fact else ""
    return {
        "id": line_id(line),
        "agent_id": agent_id,
        "subject": line.sources[0].speaker,
        "category": _CATEGORIES.get(key, "personal"),
        "key": key,
        "value": line.content,
        "sentence": line.content,
        "confidence": round(line.score, 2),
        "on_answers": line.is_instruction,
        "edited": is_edited(line),
        "confirmation_count": len(sources),
        "source_memory_ids": [memory.external_id or memory.id for memory in sources],
        "is_active": True,
        "first_seen_at": iso_time(sources[0].occurred_at),
        "last_confirmed_at": iso_time(sources[-1].occurred_at),
    }


@operation("GET /api/v1/profiles/{agent_id}")
def get_profile(host: Host, caller: Caller, request: Scoped) -> Json:
    """Preferences by category and key, and counts of memories."""
    access = request.access(host, caller)
    own = agents_memories(access, request.agent_id)
    by_type = select(memories.c.memory_type, func.count(), func.max(memories.c.updated_at))
    types = host.database.read(by_type.where(*own).group_by(memories.c.memory_type))
    if not types:
        raise NotFound("No memories, and so no profile, for that agent")
    grouped: dict[str, Json] = {}
    for each in reversed(_preferences(host, access, request.agent_id)):
        key = ": ".join(filter(None, (each["subject"], each["key"])))
        said = grouped.setdefault(each["category"], {})
        said[key] = f"{said.get(key, '')} {each['value']}".strip()
    runs = select(func.count(journal.c.job_id.distinct())).join(memories).where(*own)
    return {
        "agent_id": request.agent_id,
        "preferences": grouped,
        "facts": {"memory_type_counts": {kind: count for kind, count, _ in types}},
        "behaviour_patterns": {},
        "memory_count": sum(count for _, count, _ in types),
        "profile_version": host.database.read(runs)[0][0],
        "last_updated_at": iso_time(max(changed for _, _, changed in types)),
    }


@operation("GET /api/v1/profiles/{agent_id}/preferences")
def list_preferences(host: Host, caller: Caller, request: Scoped) -> Json:
    """List the newest facts that an agent wrote or was told, each with its sources."""
    preferences = _preferences(host, request.access(host, caller), request.agent_id)
    return {"agent_id": request.agent_id, "preferences": preferences}


class PreferenceRequest(Scoped):
    pref_id: Name

    def line(self) -> Json:
        return {"id": self.pref_id, "namespace": self.namespace, "agent_id": self.agent_id}


def _find_preference(host: Host, caller: Caller, request: PreferenceRequest) -> Json:
    access = request.access(host, caller)
    memory = access.memory(request.pref_id.rpartition(".")[0])
    for found in _preferences(host, access, request.agent_id, [memory.row]):
        if found["id"] == request.pref_id:
            return found
    raise NotFound("No preference in this profile has that id")


class EditRequest(PreferenceRequest):
    value: JsonValue


@operation("PUT /api/v1/profiles/{agent_id}/preferences/{pref_id}")
def edit_preference(host: Host, caller: Caller, request: EditRequest) -> Json:
    """Put "key: value" in the fact's place, and pin it."""
    value = request.value
    label = f"{_find_preference(host, caller, request)['key']}: "
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if value is None or not text:
        raise InvalidArguments("value: must not be empty")
    host.run("edit_fact", caller, {**request.line(), "text": label + text.removeprefix(label)})
    return _find_preference(host, caller, request)


@operation("DELETE /api/v1/profiles/{agent_id}/preferences/{pref_id}")
def drop_preference(host: Host, caller: Caller, request: PreferenceRequest) -> Json:
    """Drop a fact. The message that stated it stays."""
    _find_preference(host, caller, request)
    host.run("drop_fact", caller, request.line())
    return {"id": request.pref_id, "deleted": True}
