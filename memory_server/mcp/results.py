"""Tool results as a model reads them: what says nothing is left out, and a recall is lines."""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from memory_server.access.caller import DEFAULT_AGENT
from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import FREE_FORM
from memory_server.ledger.tables.memories import memories
from memory_server.operations.memories.shapes import Json
from memory_server.operations.tools.spec import find_tool
from memory_server.operations.tools.view import View
from memory_server.text.display import one_line

_SHORT_ID = re.compile(r"[0-9a-f]{8}")
_ID_ARGUMENTS = ("memory_id", "memory_ids", "target_id", "related_ids")
_USUAL = {"agent_id": DEFAULT_AGENT, "status": "active", "visibility": "scope_team"}
_USUAL_EMPTY = ("pinned", "recall_count", "entity_links", "metadata")
_BOOKKEEPING = ("tenant_id", "content_hash", "_latency_ms", "bulk_ms")
# What a line of a recall says of a memory, unless it is the usual.
_REMARKS = {
    "title": '"{}"',
    "memory_type": "{}",
    "status": "{}",
    "ts_valid_start": "from {:.10}",
    "ts_valid_end": "until {:.10}",
    "supersedes_id": "replaced by {}",
    "conflicts_with": "conflicts with {}",
    "in_reply_to": 'in reply to "{}"',
    "after": 'after "{}"',
    "truncated": "excerpt",
}
_NEWS_OF_A_WRITE = ("id", "memory_type", "status", "agent_id", "superseded_by", "conflicts_with")


def call(view: View, name: str, arguments: Mapping[str, Any]) -> Json | str:
    """Run a tool, with short ids made whole, and shape its result."""
    tool = find_tool(view.host, name)
    given = tool.understood(arguments)
    given |= {key: _whole(view, key, given[key]) for key in _ID_ARGUMENTS if key in given}
    result = view.call(name, given)
    if view.results == "full" or (isinstance(result, dict) and "diagnostic" in result):
        return result
    if isinstance(result, str):
        return result.rpartition("\n\n_latency_ms")[0]
    lean: Json = _lean(result)
    if tool.short_name == "recall":
        return _recalled(view, lean)
    if tool.short_name == "write" and "content" in lean:
        news = {key: lean[key] for key in _NEWS_OF_A_WRITE if key in lean}
        news["near_duplicate_of"] = lean.get("metadata", {}).get("near_duplicate_of")
        news["content"] = lean["content"] if lean["content"] != given["content"] else None
        return {key: value for key, value in news.items() if value}
    return lean


def _lean(value: Any) -> Any:
    if isinstance(value, list):
        return [_lean(each) for each in value]
    if not isinstance(value, dict):
        return value
    if {"content", "entity_links", "metadata"} <= value.keys():
        value = _unusual(value)
    return {
        key: inner if key in FREE_FORM else _lean(inner)
        for key, inner in value.items()
        if inner is not None and key not in _BOOKKEEPING
    }


def _unusual(memory: Json) -> Json:
    """Leave out a memory's default values, and a title that was only inferred from its text."""
    metadata = dict(memory["metadata"])
    made = metadata.pop("enrichment", None)
    inferred = isinstance(made, dict) and "title" not in str(made.get("given"))
    repeats = inferred or (memory["title"] or "") in memory["content"]
    memory = memory | {"metadata": metadata, "title": None if repeats else memory["title"]}
    return {
        key: value
        for key, value in memory.items()
        if value != _USUAL.get(key) and (value or key not in _USUAL_EMPTY)
    }


def _recalled(view: View, found: Json) -> str:
    given = [*found["results"], *found.get("facts", ())]
    lines = [_line(view, memory) for memory in given] or ["No memory bears on this."]
    notes = {"Brief": found.get("brief", {}).get("summary") if found["results"] else None}
    notes |= {"Warning": found.get("warning"), "Fallback": found.get("fallback_reason")}
    lines += [f"{label}: {text}" for label, text in notes.items() if text]
    return "\n".join("\n  ".join(line.splitlines()) for line in lines)  # no text can forge a line


def _line(view: View, memory: Json) -> str:
    if "role" in memory or memory.get("memory_type") == "fact":
        memory.pop("memory_type", None)
    if rivals := memory.get("conflicts_with"):
        memory["conflicts_with"] = " ".join(map(str, rivals))
    remarks = ", ".join(form.format(memory[key]) for key, form in _REMARKS.items() if key in memory)
    short = memory["id"][:8]
    short = short if _starting_with(view, short) == [memory["id"]] else memory["id"]
    who = memory.get("speaker") or memory.get("role") or memory.get("agent_id", "")
    day = (memory.get("date") or memory.get("timestamp") or memory["created_at"])[:10]
    about = one_line(f"{short} {day} {who} {remarks and f'({remarks})'}")
    return f"{about}: {memory['content']}"


def _whole(view: View, argument: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_whole(view, argument, each) for each in value]
    found = _starting_with(view, value) if isinstance(value, str) else []
    if len(found) > 1 and value not in found:
        raise InvalidArguments(f"{argument}: several ids start so; recall again for the whole id")
    return found[0] if len(found) == 1 else value


def _starting_with(view: View, short: str) -> list[str]:
    """Find the ids of the caller's tenant that a short id stands for."""
    if not _SHORT_ID.fullmatch(short):
        return []
    column = memories.c.id
    named = select(column, memories.c.tenant).where(column.between(short, f"{short}g"))
    return [
        name
        for name, tenant in view.host.database.read(named)
        if name.startswith(short) and tenant == view.caller.tenant
    ]
