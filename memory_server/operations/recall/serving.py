"""The one way out: every recall that a caller is given is counted and announced here."""

import time
from collections.abc import Callable
from datetime import datetime

from memory_server.access import Access, Caller
from memory_server.core.query import Query
from memory_server.host import Host
from memory_server.recall.ask import recall
from memory_server.recall.found import Found, Served


def serve(
    host: Host, access: Access, served: Served, *, count: bool = True, session_id: str | None = None
) -> bool:
    """Tell the plugins of a recall, and count it as a use of its memories unless the caller's key
    only reads. Returns whether it was counted."""
    counted = count and access.caller.kind != "read_only"
    if counted:
        rows = {memory.row for memory, _ in served.given}
        profile = [line.sources[0].row for line in served.profile]
        host.recalls.note(rows, access.namespace, session_id, profile)
    host.plugins.hook.memdock_recalled(host=host, served=served)
    return counted


def recall_chosen(
    host: Host, caller: Caller, text: str, top_k: int, keep: Callable[[Found], bool]
) -> None:
    """Offer each result of a recall to `keep`, and serve only those that it takes."""
    started, access = time.perf_counter(), host.access(caller)
    audiences = access.audiences()
    query = Query(text, top_k, datetime.now().astimezone(), facts=True, searches=True)
    recalled = recall(host.stores, audiences, query)
    kept = filter(keep, recalled.items)
    given = [(source, found.score) for found in kept for source in found.sources]
    seconds = time.perf_counter() - started
    served = Served(audiences, access.agent_id, text, given, recalled.answered_by, seconds)
    serve(host, access, served)
