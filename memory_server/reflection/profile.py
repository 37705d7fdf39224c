"""An agent's profile: its preferences, its open contradictions and its scored memories."""

import json
from dataclasses import replace
from typing import Any

from pydantic import Field, JsonValue
from sqlalchemy import ColumnElement, delete, func, select

from memory_server import knowledge
from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.errors import InvalidArguments, NotFound
from memory_server.fields import Name
from memory_server.host import Host
from memory_server.jobs.operations import Scoped
from memory_server.knowledge.conflicts.pairs import CONFLICTS, Resolution
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.reflection import journal, statements
from memory_server.operation import operation
from memory_server.proposals.operations import Text
from memory_server.records import iso_time
from memory_server.reflection.conflicts import decide
from memory_server.reflection.preferences import Preference, Stated, preferences_of, save_statement
from memory_server.reflection.run import SOURCE
from memory_server.reflection.sentences import LONGEST

Json = dict[str, Any]
EDIT = f"{SOURCE}:edit"
_MOST_PAIRS = 2000


class View:
    """What one agent wrote or was told, or with no agent all that the caller may read."""

    def __init__(self, host: Host, caller: Caller, request: Scoped) -> None:
        self.access: Access = host.access(caller, request.namespace, request.agent_id)
        self.agent_id = request.agent_id
        self.audiences = {audience.id: audience for audience in self.access.audiences()}
        self.own: list[ColumnElement[bool]] = []
        if request.agent_id:
            self.own.append(memories.c.agent_id == request.agent_id)
        self.memories = [LIVE, memories.c.audience_id.in_(self.audiences), *self.own]

    def preferences(self) -> list[Preference]:
        return preferences_of(self.access.ledger, list(self.audiences), *self.own)

    def preference(self, preference_id: str) -> Preference:
        for found in self.preferences():
            if found.id == preference_id:
                return found
        raise NotFound("No preference in this profile has that id")


def _preference_json(preference: Preference, agent_id: str | None) -> Json:
    named = ("id", "category", "key", "value", "sentence", "confidence", "on_answers", "edited")
    return {name: getattr(preference, name) for name in named} | {
        "agent_id": agent_id,
        "subject": preference.subject or None,
        "confirmation_count": len(preference.source_ids),
        "source_memory_ids": preference.source_ids,
        "is_active": True,
        "first_seen_at": iso_time(preference.first_seen_at),
        "last_confirmed_at": iso_time(preference.last_confirmed_at),
    }


@operation("GET /api/v1/profiles/{agent_id}")
def get_profile(host: Host, caller: Caller, request: Scoped) -> Json:
    """Preferences by category and key, and counts of memories."""
    view = View(host, caller, request)
    by_type = select(memories.c.memory_type, func.count(), func.max(memories.c.updated_at))
    types = host.database.read(by_type.where(*view.memories).group_by(memories.c.memory_type))
    if not types:
        raise NotFound("No memories, and so no profile, for that agent")
    grouped: dict[str, Json] = {}
    for each in view.preferences():
        key = f"{each.subject}: {each.key}" if each.subject else each.key
        grouped.setdefault(each.category, {})[key] = each.value
    runs = select(func.count(journal.c.job_id.distinct())).join(memories).where(*view.memories)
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
    """The preferences that stand, each with its confirmations and sources."""
    found = View(host, caller, request).preferences()
    listed = [_preference_json(each, request.agent_id) for each in found]
    return {"agent_id": request.agent_id, "preferences": listed}


class PreferenceRequest(Scoped):
    pref_id: Name


class EditRequest(PreferenceRequest):
    value: JsonValue
    confidence: float | None = Field(None, ge=0, le=1)


def _same_matter(preference: Preference) -> list[ColumnElement[bool]]:
    named = ("audience_id", "subject", "key")
    return [statements.c[name] == getattr(preference, name) for name in named]


def _begin_change(
    transaction: Transaction, view: View, preference: Preference, action: str
) -> list[int]:
    """Checks the caller's rights and deletes any earlier edit. Returns the statements' memories."""
    stating = select(statements.c.memory_row).where(*_same_matter(preference))
    sources = transaction.find(select_memories(memories.c.row.in_(stating), *view.own))
    for memory in sources:
        view.access.require("update", memory)
        if memory.source == EDIT and memory.deleted_at is None:
            transaction.delete(memory, action)
    audit(transaction.connection, view.access, action, "preference", preference.id)
    return [memory.row for memory in sources]


@operation("PUT /api/v1/profiles/{agent_id}/preferences/{pref_id}")
def edit_preference(host: Host, caller: Caller, request: EditRequest) -> Json:
    """Set a preference's value. It is kept as a memory, and wins over later extraction."""
    view = View(host, caller, request)
    old, value = view.preference(request.pref_id), request.value
    shown = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if value is None or not 0 < len(shown) <= LONGEST:
        raise InvalidArguments(f"value: must have 1 to {LONGEST} characters")
    sentence = f"{old.key.replace('_', ' ')}: {shown}"
    confidence = 1.0 if request.confidence is None else request.confidence
    [source] = host.ledger.by_rows(old.source_rows[-1:]).values()
    memory = replace(
        view.audiences[old.audience_id].blank_memory(source.agent_id),
        content=f"{old.subject or 'The user'} set the preference {sentence}",
        memory_type="preference",
        source=EDIT,
        pinned=True,
    )
    stated = Stated(old.category, old.key, value, sentence, confidence, old.on_answers, old.subject)
    with host.ledger.write(actor=view.access.agent_id) as transaction:
        _begin_change(transaction, view, old, "update")
        transaction.add([memory])
        save_statement(transaction, memory, stated, run_id=None)
    return _preference_json(view.preference(old.id), request.agent_id)


@operation("DELETE /api/v1/profiles/{agent_id}/preferences/{pref_id}")
def drop_preference(host: Host, caller: Caller, request: PreferenceRequest) -> Json:
    """Take a preference out of the profile. The messages that stated it stay."""
    view = View(host, caller, request)
    old = view.preference(request.pref_id)
    with host.ledger.write(actor=view.access.agent_id) as transaction:
        rows = _begin_change(transaction, view, old, "delete")
        dropped = delete(statements).where(*_same_matter(old), statements.c.memory_row.in_(rows))
        transaction.connection.execute(dropped)
        transaction.revise(old.audience_id)
    return {"id": old.id, "deleted": True}


def _pair_json(pair: knowledge.Pair, agent_id: str | None) -> Json:
    """Side `a` is the newer."""
    return {
        "id": pair.id,
        "agent_id": agent_id,
        "memory_id_a": pair.newer.external_id or pair.newer.id,
        "memory_id_b": pair.older.external_id or pair.older.id,
        "value_a": pair.newer.content,
        "value_b": pair.older.content,
        "field": "general",
        "kind": pair.verdict.kind,
        "reason": pair.verdict.reason,
        "confidence": pair.verdict.confidence,
        "mode": pair.verdict.mode,
        "detected_at": iso_time(pair.at),
        "resolved": pair.state == "resolved",
    }


@operation("GET /api/v1/profiles/{agent_id}/contradictions")
def list_contradictions(host: Host, caller: Caller, request: Scoped) -> list[Json]:
    """The newest pairs of memories that disagree and that nobody has resolved."""
    view = View(host, caller, request)
    return [
        _pair_json(pair, request.agent_id)
        for pair in knowledge.flagged(host, list(view.audiences), CONFLICTS, limit=_MOST_PAIRS)
        if request.agent_id in (None, pair.older.agent_id, pair.newer.agent_id)
    ]


class ResolveRequest(Scoped):
    contradiction_id: Name
    resolution: Resolution
    merged_text: Text | None = None


@operation()
def resolve_contradiction(host: Host, caller: Caller, request: ResolveRequest) -> Json:
    """Keep either memory or both, merge them, or discard both. What loses stays in history."""
    view = View(host, caller, request)
    pair = knowledge.pair(host, list(view.audiences), request.contradiction_id)
    with host.ledger.write(actor=view.access.agent_id) as transaction:
        kept = decide(transaction, view.access, pair, request.resolution, request.merged_text)
        audit(transaction.connection, view.access, request.resolution, "contradiction", pair.id)
    winner = kept and (kept.external_id or kept.id)
    return _pair_json(replace(pair, state="resolved"), request.agent_id) | {
        "winner_memory_id": winner
    }
