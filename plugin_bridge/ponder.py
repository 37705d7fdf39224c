"""Co-Engram's tool `ponder`: an agent studies a question, and its insights wait for review."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints

from memory_server.api import (
    Access,
    Arguments,
    Caller,
    Host,
    InvalidArguments,
    Name,
    Proposal,
    ToolArguments,
    file_proposal,
    tool,
)
from memory_server.api.text import shortened

SOURCE = "ponder"
_MEMORIES, _SKILLS = 20, 3


class Insight(Arguments):
    content: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=10, max_length=10_000)
    ]
    memory_ids: list[Name] = Field(min_length=1, max_length=50)
    """What it rests on."""


class PonderRequest(ToolArguments):
    question: str = Field(min_length=1, max_length=5000)
    insights: list[Insight] | None = Field(None, max_length=10)


@tool("ponder", profile="full")
def ponder(host: Host, caller: Caller, request: PonderRequest) -> dict[str, Any]:
    """Think a question through. With `question` alone it returns the memories and skills that
    bear on it. Study them, answer the user, then call again with the `insights` that are new and
    should last; they wait for review."""
    if request.insights is None:
        asked = {"query": request.question, "agent_id": request.agent_id}
        skills = {"op": "search", "collection": "skills", "top_k": _SKILLS}
        return {
            "memories": host.run("memory_recall", caller, asked | {"top_k": _MEMORIES})["results"],
            "skills": host.run("memory_doc", caller, asked | skills)["results"],
        }
    access = host.access(caller, agent_id=request.agent_id).enrolled()
    with host.ledger.write(actor=access.agent_id) as transaction:
        proposals = [_proposal(access, request.question, each) for each in request.insights]
        filed = [each.id for each in proposals if file_proposal(transaction, each)]
    return {"proposal_ids": filed, "already_decided": len(proposals) - len(filed)}


def _proposal(access: Access, question: str, insight: Insight) -> Proposal:
    """Propose an insight. It has the readers of what it rests on, and goes when any of that is
    forgotten."""
    cited = list({memory.row: memory for memory in map(access.memory, insight.memory_ids)}.values())
    if len({memory.audience_id for memory in cited}) > 1:
        raise InvalidArguments("memory_ids: those of one insight must have the same readers")
    access.require("write", cited[0])
    return Proposal(
        audience_id=cited[0].audience_id,
        source=SOURCE,
        key=insight.content,
        title=shortened(insight.content),
        content=insight.content,
        payload={"metadata": {"question": question}},
        sources=cited,
    )
