"""`POST /store`, and the routes that feed its writes to the stores: `/flush` and `/replay`."""

from dataclasses import replace
from typing import NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from memory_server.access import Caller
from memory_server.capture.conversation import capture, spoken
from memory_server.core.errors import BadRequest, Forbidden
from memory_server.core.fields import OptionalName
from memory_server.host import Host
from memory_server.operation import Arguments, Scoped, operation
from memory_server.text.messages import WholeMessage

MAX_MESSAGES = 20_000
BRIEF_WAIT_SECONDS = 1


class StoreRequest(Scoped):
    messages: list[WholeMessage] | None = Field(None, max_length=MAX_MESSAGES)
    session_id: OptionalName = None
    to_fleet: OptionalName = None
    """Write to this fleet instead of the agent's home."""
    trigger: OptionalName = None
    """What caused the write, such as a hook's name."""
    compress_prompt: str | None = Field(None, max_length=20_000)
    """Instructions for a store that compresses with the LLM."""
    wait: bool | None = None
    """Absent: wait briefly for the active store. True: until it has indexed. False: not at all."""
    defer: bool = False
    """Let stores that work in batches take this with later writes. It is found meanwhile."""


class StoreResponse(TypedDict):
    stored: bool
    ids: list[str]
    updated_ids: list[str]
    stored_count: int
    id: str | None
    item_id: str | None
    namespace: str
    session_id: str | None
    indexed: bool
    skipped: NotRequired[bool]
    reason: NotRequired[str]
    refused_count: NotRequired[int]  # resent wordings that were corrected or purged
    withheld: NotRequired[list[str]]  # of `ids`, those hidden for repeating a forgotten memory


@operation("POST /store")
def store(host: Host, caller: Caller, request: StoreRequest) -> StoreResponse:
    """Record a conversation. It is durable once this returns."""
    if not request.messages:
        raise BadRequest("messages: must be a non-empty list")
    access = request.access(host, caller).enrolled(request.to_fleet)
    template = access.blank_memory(request.to_fleet)
    template.session_id, template.source = request.session_id, request.trigger
    access.require("write", template)
    chat = access.tenant, access.namespace, template.agent_id, request.session_id
    said = spoken(request.messages, template, host.recent_chats.of(chat))
    options = (
        request.model_dump(include={"compress_prompt", "defer"}, exclude_defaults=True) or None
    )
    if request.wait is False:
        host.index.give_way()
    else:
        host.index.look_ahead([memory.content for memory, *_ in said], access.audiences())
    with host.ledger.write(actor=access.agent_id, options=options) as transaction:
        captured = capture(transaction, access, said, host.index, host.recent_purges)

    written = captured.added + captured.updated
    touched = {memory.audience_id for memory in written}
    seconds = {None: BRIEF_WAIT_SECONDS, True: host.settings.store_timeout_seconds, False: 0}
    indexed = all(
        host.stores.active.wait(
            replace(audience, head=min(audience.head, transaction.seq or audience.head)),
            seconds[request.wait],
            patient=bool(request.wait),
        )
        for audience in access.audiences()
        if audience.id in touched or (said and not written)
    )
    last_id = written[-1].id if written else None
    response = StoreResponse(
        stored=bool(written),
        ids=[memory.id for memory in captured.added],
        updated_ids=[memory.id for memory in captured.updated],
        stored_count=len(written),
        id=last_id,
        item_id=last_id,
        namespace=access.namespace,
        session_id=request.session_id,
        indexed=indexed,
    )
    if captured.refused:
        response["refused_count"] = len(captured.refused)
    if captured.withheld:
        response["withheld"] = [memory.id for memory in captured.withheld]
    if not written:
        had_text = any(message.content.strip() for message in request.messages)
        no_speech = "internal_protocol_noise" if had_text else "empty_messages"
        response["skipped"] = True
        known = captured.refused[0] if captured.refused else "duplicate_memory"
        response["reason"] = known if said else no_speech
    return response


@operation("POST /flush")
def flush(host: Host, caller: Caller, request: Scoped) -> dict[str, bool]:
    """Feed the namespace's deferred writes to the stores now."""
    audiences = request.access(host, caller).audiences()
    for running in host.stores:
        if running.feed:
            running.feed.flush(audiences)
    return {"flushed": True}


class ReplayRequest(Arguments):
    confirm: bool = False
    """Start the replays. Otherwise only the estimate is returned."""


class ReplayResponse(TypedDict):
    llm_calls: dict[str, int]
    started: bool


@operation("POST /replay")
def replay(host: Host, caller: Caller, request: ReplayRequest) -> ReplayResponse:
    """Estimate, or start, the replays of history that would spend LLM calls."""
    if caller.kind not in ("owner", "admin", "tenant") or caller.namespace:
        raise Forbidden("A replay needs a key for the whole tenant")
    whole_server = caller.kind != "tenant"
    audiences = [
        a for a in host.ledger.audiences_where() if whole_server or a.tenant == caller.tenant
    ]
    feeds = {store.name: store.feed for store in host.stores if store.feed}
    calls = {name: count for name, feed in feeds.items() if (count := feed.held_calls(audiences))}
    if request.confirm:
        for feed in feeds.values():
            feed.confirm(audiences)
    return ReplayResponse(llm_calls=calls, started=request.confirm and bool(calls))
