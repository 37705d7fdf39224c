from datetime import date, datetime, time, timedelta
from typing import get_args
from urllib.parse import urlencode

from pydantic import Field

from dashboard.web.visit import Visit, page
from memory_server.api import Arguments, Json, Status, validate

PAGE_SIZE = 30
_FILTERS = ("q", "agent", "type", "status", "session", "since", "until")
_FIRST_DAY, _LAST_DAY = date(1971, 1, 1), date(2999, 1, 1)
_LINKS = {
    "supersessors": "Replaced by",
    "replaced": "Replaces",
    "sources": "Stands on",
    "derived": "Source of",
    "links": None,  # each has its own kind
}
STATUS_MEANINGS = {
    "active": "It holds, and is recalled.",
    "pending": "A task or plan that is still open. It is recalled.",
    "confirmed": "Checked or done. It is recalled.",
    "cancelled": "Called off. It stays out of the profile, but can still be recalled.",
    "outdated": "No longer true. It is left out of recalls, and answers questions about the past.",
    "conflicted": "Another memory disagrees with it. It is recalled.",
    "archived": "Put away as long unused. It can still be recalled.",
}


class Days(Arguments):
    since: date | None = Field(None, ge=_FIRST_DAY, le=_LAST_DAY)
    until: date | None = Field(None, ge=_FIRST_DAY, le=_LAST_DAY)


@page("/ui/memories", "memories.html", query="Search", since="From", until="To")
def memories(visit: Visit) -> Json:
    query, days = visit.query, validate(Days, visit.query)
    zone = visit.host.settings.dashboard_timezone

    def midnight(day: date) -> datetime:
        return datetime.combine(day, time(), zone).astimezone(zone)

    status = query.get("status")
    found = visit.fetch(
        "browse_memories",
        "memories",
        PAGE_SIZE,
        query=query.get("q", ""),
        written_by=query.get("agent"),
        memory_type=query.get("type"),
        status=None if status == "pinned" else status,
        pinned=status == "pinned",
        session_id=query.get("session"),
        since=days.since and midnight(days.since),
        until=days.until and midnight(days.until + timedelta(days=1)),
    )
    counts = visit.run("memory_stats", scope=None)
    return {
        **found,
        "held": counts["total"],
        "private": visit.run("private_counts"),
        "types": sorted({*counts["by_type"], query.get("type", "")} - {""}),
        "authors": sorted({*counts["by_agent"], query.get("agent", "")} - {"(none)", ""}),
        "statuses": ["pinned", *get_args(Status)],
        "filters": {name: query[name] for name in _FILTERS if name in query},
        "back": urlencode({name: query[name] for name in (*_FILTERS, "page") if name in query}),
    }


@page("/ui/memory", "memory.html", content="Text")
def memory(visit: Visit) -> Json:
    opened: Json = visit.run("open_memory", id=visit.query.get("id"))
    opened["repeats"] = _on_repeats(visit, "list_repeats")
    editable = {name: opened["memory"][name] for name in ("content", "status")}
    opened["draft"] = visit.draft(editable, action="edit")
    links = [(name, other) for key, name in _LINKS.items() for other in opened["lineage"][key]]
    opened["links"] = visit.paged(links, parameter="links")
    return opened | {"statuses": STATUS_MEANINGS, "back": visit.query.get("back")}


def _on_repeats(visit: Visit, operation: str) -> Json:
    """Run an operation on the memory's repeats, which may be in projects too."""
    where = {"namespace": visit.namespace, "agent_id": visit.agent_id}
    result: Json = visit.run_for_tenant(operation, id=visit.query.get("id"), **where)
    return result


def _manage(visit: Visit, op: str, **fields: object) -> None:
    visit.run("memory_manage", op=op, memory_id=visit.query.get("id"), **fields)


@memory.action("Saved. What it was before is in the history.")
def edit(visit: Visit) -> None:
    visit.run("edit_memory", memory_id=visit.query.get("id"), **visit.changes())


@memory.action("Pinned.")
def pin(visit: Visit) -> None:
    _manage(visit, "update", pinned=True)


@memory.action("Unpinned.")
def unpin(visit: Visit) -> None:
    _manage(visit, "update", pinned=False)


@memory.action("Forgotten, with the replies' sentences that repeat it. It can be restored.")
def forget(visit: Visit) -> None:
    _manage(visit, "delete")


@memory.action("Hidden. The other sentences of those replies stay.")
def hide_repeats(visit: Visit) -> None:
    _on_repeats(visit, "hide_repeats")


@memory.action("Restored.")
def restore(visit: Visit) -> None:
    _manage(visit, "restore")


@memory.action("Marked. The question is in the data set on the Compare page.")
def mark(visit: Visit) -> None:
    visit.run("compare_mark", **visit.fields("question"), memory_ids=[visit.query.get("id")])
