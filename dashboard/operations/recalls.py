"""Reading the log of recalls, against the ledger as it is now."""

import re
from collections.abc import Sequence
from functools import cache

from pydantic import Field

from dashboard.recall_log import PER_NAMESPACE, PROMPT_CHARS, Entry, RecallLog
from memory_server.api import (
    Access,
    Caller,
    Host,
    Json,
    Memory,
    Scoped,
    iso_time,
    memory_line,
    operation,
)
from memory_server.api.text import UNSPACED, is_small_talk

_MOST_FORGETS = 500
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


class RecallsRequest(Scoped):
    limit: int = Field(20, ge=0, le=PER_NAMESPACE)
    offset: int = Field(0, ge=0)


@operation()
def recent_recalls(host: Host, caller: Caller, request: RecallsRequest) -> Json:
    """What this server lately recalled in a namespace, and how long that took."""
    access = request.access(host, caller)
    readable = {audience.id for audience in access.audiences()}
    logged = host.singleton(RecallLog).of(access.tenant, access.namespace) if readable else []
    entries = [entry for entry in logged if _may_see(access, entry, readable)]
    shown = entries[request.offset :][: request.limit]
    live = host.ledger.by_rows(
        {row for entry in shown for row, _, _ in (*entry.given, *entry.standing)}
    )
    every = {audience.id for audience in host.ledger.audiences(access.tenant, access.namespace)}
    prompts = _prompts(host, shown, every if _oversees(access) else readable)
    times = sorted(entry.seconds * 1000 for entry in entries)
    recalls = [
        {
            "at": iso_time(entry.at),
            "agent_id": entry.agent_id,
            "prompt": prompt,
            "answered_by": entry.answered_by,
            "ms": entry.seconds * 1000,
            "memories": [
                memory_line(memory, entry.prompt)
                | {"score": score, "edited": memory.version != version}
                for row, version, score in entry.given
                if (memory := live.get(row)) and memory.audience_id in readable
            ],
            "standing": [
                memory_line(memory) | _as_given(memory, version, spans)
                for row, version, spans in entry.standing
                if (memory := live.get(row)) and memory.audience_id in readable
            ],
        }
        for entry, prompt in zip(shown, prompts, strict=True)
    ]
    return {
        "recalls": recalls,
        "total": len(times),
        "p50_ms": times[len(times) // 2] if times else None,
        "p95_ms": times[int(len(times) * 0.95)] if times else None,
    }


def _as_given(memory: Memory, version: int, spans: Sequence[tuple[int, int]]) -> Json:
    if memory.version != version:
        return {"edited": True}
    return {"text": " … ".join(memory.content[start:end] for start, end in spans)}


def _may_see(access: Access, entry: Entry, readable: set[int]) -> bool:
    """Tell whether a recall is shown: an agent's own, or to the tenant any with nothing private."""
    own = access.agent_id is not None and entry.agent_id == access.agent_id
    return (own or _oversees(access)) and entry.audience_ids <= readable


def _oversees(access: Access) -> bool:
    return access.agent_id is None and access.sees_deleted


def _prompts(host: Host, entries: Sequence[Entry], audience_ids: set[int]) -> list[str | None]:
    """Return each recall's prompt, or None where it was stored as a message and then forgotten.
    Any purge withholds a prompt too, as there is nothing left to compare it with."""
    if not entries:
        return []
    since = min(entry.head for entry in entries)
    gone = host.ledger.forgotten_since(since, audience_ids, _MOST_FORGETS, PROMPT_CHARS)
    unread_up_to = gone[-1].seq if len(gone) == _MOST_FORGETS else 0
    words = cache(_words)

    def repeats(prompt: str, text: str | None) -> bool:
        """They have the same words, or one holds the other's and that is more than small talk."""
        if text is None:
            return False
        short, long = sorted((words(prompt), words(text)), key=len)
        return short == long or (short in long and not is_small_talk(short))

    def withheld(entry: Entry) -> bool:
        return entry.head < unread_up_to or any(
            text is None or repeats(entry.prompt, text) or repeats(entry.prompt, before)
            for seq, text, before in gone
            if seq > entry.head
        )

    return [None if withheld(entry) else entry.prompt for entry in entries]


def _words(text: str) -> str:
    """A text's words, each between spaces, less a last one that may have been cut."""
    words = _WORD.findall(text.casefold())
    return f" {' '.join(words[:-1] if len(text) == PROMPT_CHARS else words)} "
