"""Listing, accepting and dismissing proposals, and the tool `review`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy import update
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.capture.write import write_memories
from memory_server.core.errors import Conflict, Forbidden, InvalidArguments, MemdockError, NotFound
from memory_server.core.fields import OptionalName
from memory_server.core.records import DAY, Memory, iso_time
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.ledger.tables.proposals import proposals
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.shapes import DEFAULT_STATUS
from memory_server.operations.tools.spec import ToolArguments, tool
from memory_server.proposals import (
    Decision,
    Proposal,
    close_proposal,
    count_waiting,
    find_proposals,
    waiting,
)
from memory_server.text.messages import MAX_MESSAGE_CHARS

MOST_AT_ONCE = 1000
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MESSAGE_CHARS)
]


class FromSource(Scoped):
    source: OptionalName = None
    """Every proposal from this source."""


class ListRequest(FromSource):
    limit: int = Field(20, ge=1, le=200)
    offset: int = Field(0, ge=0, le=2**31)


class Cited(TypedDict):
    id: str
    content: str
    speaker: str | None
    status: str
    timestamp: str


class Listed(TypedDict):
    id: str
    source: str
    kind: str
    title: str
    content: str
    choices: list[str]
    memories: list[Cited]
    created_at: str | None


class ListResponse(TypedDict):
    proposals: list[Listed]
    total: int
    by_source: dict[str, int]


@operation("GET /api/v1/proposals")
def list_proposals(host: Host, caller: Caller, request: ListRequest) -> ListResponse:
    """The proposals that wait for a decision, oldest first."""
    audiences = request.access(host, caller).audience_ids()
    conditions = [waiting(audiences)]
    if request.source:
        conditions.append(proposals.c.source == request.source)
    found = find_proposals(host.ledger, *conditions, limit=request.limit, offset=request.offset)
    counts = count_waiting(host.ledger, audiences)
    total = counts.get(request.source, 0) if request.source else sum(counts.values())
    return ListResponse(proposals=list(map(_listed, found)), total=total, by_source=counts)


def _listed(proposal: Proposal) -> Listed:
    return Listed(
        id=proposal.id,
        source=proposal.source,
        kind=proposal.kind,
        title=proposal.title,
        content=proposal.content,
        choices=list(proposal.choices),
        memories=[
            Cited(
                id=m.id,
                content=m.content[:500],
                speaker=m.author,
                status=m.status,
                timestamp=m.timestamp.isoformat(),
            )
            for m in proposal.sources
        ],
        created_at=iso_time(proposal.created_at),
    )


class DecisionRequest(FromSource):
    id: OptionalName = None

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        if bool(self.id) == bool(self.source):
            raise ValueError("give either id or source")
        return self


class AcceptRequest(DecisionRequest):
    choice: OptionalName = None
    """One of the proposal's `choices`; the first by default."""
    content: Text | None = None
    """Text to record in place of the proposal's."""


class DismissRequest(DecisionRequest):
    days: float | None = Field(None, gt=0, le=36500)
    """Ask again after this long. Without it, never."""


class Decided(TypedDict):
    decided: list[str]
    memory_ids: list[str]
    left: dict[str, str]  # ids that still wait, and why


@operation("POST /api/v1/proposals/{id}/accept", "POST /api/v1/proposals/accept")
def accept_proposal(host: Host, caller: Caller, request: AcceptRequest) -> Decided:
    """Do what one proposal suggests, or all those of a source."""
    if request.content and not request.id:
        raise InvalidArguments("content: goes with one id, not with a source")
    access = request.access(host, caller)
    kinds = {
        k: v
        for each in host.plugins.hook.memdock_proposal_kinds(host=host)
        for k, v in each.items()
    }

    def accept(transaction: Transaction, proposal: Proposal, place: Memory) -> list[str]:
        if proposal.kind not in kinds:
            raise Conflict(f"No installed plugin handles proposals of kind {proposal.kind}")
        if request.choice and request.choice not in proposal.choices:
            raise InvalidArguments(f"choice: must be one of {list(proposal.choices)}")
        choice = request.choice or next(iter(proposal.choices), None)
        _close(transaction, proposal, "accepted", access)
        decision = Decision(transaction, access, proposal, place, choice, request.content)
        return [memory.id for memory in kinds[proposal.kind](decision)]

    return _decide(access, request, accept)


@operation("POST /api/v1/proposals/{id}/dismiss", "POST /api/v1/proposals/dismiss")
def dismiss_proposal(host: Host, caller: Caller, request: DismissRequest) -> Decided:
    """Turn down one proposal, or all those of a source. It is not made again."""
    access = request.access(host, caller)

    def dismiss(transaction: Transaction, proposal: Proposal, _place: Memory) -> list[str]:
        if request.days:
            later = update(proposals).values(hidden_until=transaction.now + request.days * DAY)
            transaction.connection.execute(later.where(proposals.c.id == proposal.id))
        else:
            _close(transaction, proposal, "dismissed", access)
        return []

    return _decide(access, request, dismiss)


def _close(transaction: Transaction, proposal: Proposal, status: str, access: Access) -> None:
    if not close_proposal(transaction, proposal, status, access.agent_id):
        raise Conflict("That proposal no longer waits")


def _decide(
    access: Access,
    request: DecisionRequest,
    act: Callable[[Transaction, Proposal, Memory], list[str]],
) -> Decided:
    audiences = {audience.id: audience for audience in access.audiences()}
    chosen = proposals.c.id == request.id if request.id else proposals.c.source == request.source
    found = find_proposals(access.ledger, waiting(list(audiences)), chosen, limit=MOST_AT_ONCE)
    if request.id and not found:
        raise NotFound("No proposal with that id waits in this namespace")
    result = Decided(decided=[], memory_ids=[], left={})
    for proposal in found:
        place = audiences[proposal.audience_id].blank_memory(access.agent_id)
        try:
            if not access.permits("write", place):
                raise Forbidden("This key or trust level may not decide that proposal")
            with access.ledger.write(actor=access.agent_id) as transaction:
                result["memory_ids"] += act(transaction, proposal, place)
                audit(transaction.connection, access, act.__name__, "proposal", proposal.id)
        except MemdockError as error:
            if request.id:
                raise
            result["left"][proposal.id] = error.message
        else:
            result["decided"].append(proposal.id)
    return result


def remember(decision: Decision) -> list[Memory]:
    """Accept the built-in kind of proposal, by recording it as a memory."""
    proposal = decision.proposal
    fields = {"memory_type": "fact", "source": proposal.source, **proposal.payload}
    fields |= {"content": decision.content or proposal.content, "title": proposal.title or None}
    fields.setdefault("status", DEFAULT_STATUS.get(fields["memory_type"], "active"))
    memory = replace(decision.place, **fields)
    decision.access.require("write", memory)
    rows = [source.row for source in proposal.sources]
    write_memories(decision.transaction, [memory], source_rows=rows)
    return [memory]


_OPERATIONS = {"list": list_proposals, "accept": accept_proposal, "dismiss": dismiss_proposal}


class ReviewRequest(ToolArguments):
    op: Literal["list", "accept", "dismiss"] = "list"
    id: str | None = None
    source: str | None = None
    """Instead of id: all from this source."""
    choice: str | None = None
    """accept: one of its choices."""
    content: str | None = None
    """accept: text to record instead."""
    days: float | None = None
    """dismiss: ask again after this long."""
    limit: int | None = None
    offset: int | None = None


@tool("review", unlisted=("offset",))
def review(host: Host, caller: Caller, request: ReviewRequest) -> dict[str, Any]:
    """List, accept or dismiss proposals: recurring topics that nobody recorded, and possible
    duplicates or contradictions. A dismissed one does not return."""
    return dict(_OPERATIONS[request.op](host, caller, request.model_dump(exclude_none=True)))
