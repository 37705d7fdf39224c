"""`POST /retrieve`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NotRequired

from pydantic import Field, field_validator
from typing_extensions import TypedDict

from memory_server.access import Caller
from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import Moment, OptionalName
from memory_server.core.query import Query
from memory_server.host import Host
from memory_server.operation import Scoped, operation
from memory_server.operations.recall.serving import serve
from memory_server.recall.ask import recall
from memory_server.recall.context import FRAME_SIZE, render_context
from memory_server.recall.filters import Filters
from memory_server.recall.found import Found, Served
from memory_server.recall.selection import best_of, fill, not_repeated
from memory_server.text.envelopes import memories_block
from memory_server.text.messages import MAX_MESSAGE_CHARS, Message, clean_text, clean_texts

_RECENT_MESSAGES = 12
_MESSAGES, _MOST_ITEMS = 10, 60  # when the context is filled by size


class RetrieveRequest(Scoped):
    query: str | None = Field(None, max_length=MAX_MESSAGE_CHARS)
    """The question. Without it, the last user message is taken, or else `prompt`."""
    prompt: str | None = Field(None, max_length=MAX_MESSAGE_CHARS)
    messages: list[Message] | None = None
    """The conversation so far, which gives a short follow-up its meaning."""
    top_k: int | None = Field(None, ge=0, le=200)
    """The most items. Without it, the context is filled by size."""
    profile: bool | Literal["apart"] = True
    """Whether `memory_context` opens with the profile. With `apart` it also leaves out the items
    that the profile holds, for a host that places `profile` itself."""
    max_chars: int | None = Field(None, ge=1, le=MAX_MESSAGE_CHARS)
    """The most characters in `memory_context`."""
    session_id: OptionalName = None
    only_session: bool | None = None
    """Search `session_id` alone."""
    shown_since: Moment | None = None
    """The model still sees what `session_id` said from this time on, so that is left out."""
    valid_at: Moment | None = None
    """Return what held at this time."""
    now: Moment | None = None
    """The clock for dates such as "last week". Defaults to `valid_at`, else the present."""
    store: OptionalName = None
    """Ask this running store instead of the active one."""
    fallback: bool = True
    """Let the host index answer when the store cannot."""
    explain: bool | None = None
    """Add each item's signals, and the time of each stage."""
    debug_render_prompt: bool | None = None
    prompt_title: str | None = None
    base_prompt: str | None = None

    @field_validator("messages", mode="before")
    @classmethod
    def _only_recent(cls, messages: object) -> object:
        """Hosts send the whole history with every turn."""
        return messages[-_RECENT_MESSAGES:] if isinstance(messages, list) else messages


class Item(TypedDict):
    id: str | None
    content: str
    score: float
    timestamp: str | None
    speaker: str | None
    source_ids: list[str]
    signals: NotRequired[dict[str, float]]


class RetrieveResponse(TypedDict):
    query: str
    memory_context: str
    profile: str
    items: list[Item]
    answered_by: str
    later: NotRequired[list[Item]]  # what may have changed the items, if `top_k` left no place
    fallback_reason: NotRequired[str]
    backlog: NotRequired[int]  # changes that the index had yet to take in, in whole or in part
    timings_ms: NotRequired[dict[str, float]]
    debug: NotRequired[dict[str, str]]


@operation("POST /retrieve")
def retrieve(host: Host, caller: Caller, request: RetrieveRequest) -> RetrieveResponse:
    """Find the memories that bear on a prompt, and the context to inject."""
    started = time.perf_counter()
    if request.only_session and not request.session_id:
        raise InvalidArguments("session_id: is needed with only_session")
    access = request.access(host, caller)
    query = _query(request, host.settings.top_k, access.agent_id)
    filters = Filters(
        valid_at=request.valid_at.timestamp() if request.valid_at else None,
        session_id=request.session_id if request.only_session else None,
    )
    audiences = access.audiences()
    asked = replace(query, top_k=query.top_k * 2) if request.shown_since else query
    recalled = recall(
        host.stores, audiences, asked, filters, store=request.store, fallback=request.fallback
    )
    max_chars = request.max_chars or host.settings.context_max_chars
    profile_chars = 0 if filters else (max_chars - FRAME_SIZE) // 2
    profile = host.profiles.get(audiences, query.asker, access.agent_id, profile_chars)
    opening = profile.text if request.profile is True else ""
    unseen = _unseen(recalled.items, request) if request.shown_since else recalled.items
    if query.by_size:
        room = recalled.share * max_chars - len(profile.text.encode()) - FRAME_SIZE
        items = lines = fill(unseen, room, _MOST_ITEMS, profile.lines)
    else:
        items, lines = best_of(unseen, query.top_k, query.text)
    held = not_repeated(profile.lines, unseen, lines) if request.profile else ()
    inspecting = request.explain or request.store or not request.fallback
    context = render_context(lines, query.text, max_chars, opening, held, query.asker)
    given = [(source, found.score) for found in lines for source in found.sources]
    seconds = time.perf_counter() - started
    served = Served(audiences, access.agent_id, query.text, given, recalled.answered_by, seconds)
    served.profile = profile.lines
    serve(host, access, served, count=not inspecting, session_id=request.session_id)
    response = RetrieveResponse(
        query=query.text,
        memory_context=context,
        profile=profile.text,
        items=[_item(found, query.explain) for found in items],
        answered_by=recalled.answered_by,
    )
    listed = {found.id for found in items}
    if later := [found for found in lines if found.id not in listed]:
        response["later"] = [_item(found, query.explain) for found in later]
    if recalled.fallback_reason:
        response["fallback_reason"] = recalled.fallback_reason
    by_index = recalled.fallback_reason or not host.stores.get(request.store).feed
    if by_index and (backlog := host.index.backlog(audiences)):
        response["backlog"] = backlog
    if request.explain:
        response["timings_ms"] = {**recalled.timings_ms, "total": seconds * 1000}
    if request.debug_render_prompt:
        title = request.prompt_title or "Related memory context"
        block = memories_block(title, context)
        parts = filter(None, (block.rstrip(), request.base_prompt))
        response["debug"] = {
            "prompt_title": title,
            "memory_block_preview": block,
            "final_prompt_preview": "\n\n".join(parts),
        }
    return response


def _query(request: RetrieveRequest, default_top_k: int | None, agent_id: str | None) -> Query:
    said = [(m.role, m.content) for m in request.messages or () if m.role in ("user", "assistant")]
    turns = [(role, text) for (role, _), text in zip(said, clean_texts(said), strict=True) if text]
    asked = max((index for index, (role, _) in enumerate(turns) if role == "user"), default=None)
    last_said = "" if asked is None else turns[asked][1]
    text = clean_text(request.query or "") or last_said or clean_text(request.prompt or "")
    names = [message.name for message in request.messages or () if message.role == "user"]
    top_k = request.top_k or default_top_k
    return Query(
        text,
        top_k or _MESSAGES,
        request.now or request.valid_at or datetime.now().astimezone(),
        turns[:asked] if text == last_said else turns,
        request.session_id,
        bool(request.explain),
        facts=True,
        by_size=not top_k,
        asker=names[-1] if names else None,
        agent_id=agent_id,
    )


def _unseen(found: Sequence[Found], request: RetrieveRequest) -> list[Found]:
    shown = request.shown_since, request.session_id
    kept = (each for each in found if not each.is_said_since(*shown))
    return [replace(each, later=_unseen(each.later, request)) for each in kept]


def _item(found: Found, explain: bool) -> Item:
    item = Item(
        id=found.id,
        content=found.content,
        score=found.score,
        timestamp=found.timestamp.isoformat() if found.timestamp else None,
        speaker=found.author,
        source_ids=[source.external_id or source.id for source in found.sources],
    )
    if explain:
        item["signals"] = found.signals or {}
    return item
