"""What a recall found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memory_server.core.query import FactMatch
from memory_server.core.records import Audience, Memory
from memory_server.knowledge.marks import Mark
from memory_server.text.sentences import Span


@dataclass(slots=True)
class Found:
    id: str | None
    content: str  # the passage that matched
    score: float
    sources: list[Memory]  # empty if the store names none
    timestamp: datetime | None
    signals: dict[str, float] | None = None
    spans: Sequence[Span] = ()  # where `content` stands in its one source, if that is known
    fact: FactMatch | None = None
    after: "Found | None" = None  # what it is unclear without: a question, or who "she" is
    later: Sequence["Found"] = ()  # facts that may have changed it
    only_asks: bool = False
    by_date: bool = False  # it is shown in order of time, as facts are
    mark: Mark | None = None
    left_out: bool = False  # a fact that was dropped or replaced; only its `later` are given

    @property
    def is_pinned(self) -> bool:
        return bool(self.mark and self.mark.state == "pinned")

    @property
    def is_instruction(self) -> bool:
        return bool(self.fact and self.fact.instruction)

    @property
    def announces_change(self) -> bool:
        return bool(self.fact and self.fact.announces_change)

    def said_at(self) -> tuple[float, int]:
        return self.sources[0].occurred_at, self.sources[0].row

    def is_said_since(self, since: datetime | None, session_id: str | None) -> bool:
        """Tell whether all of it is from messages that a session has had since then."""
        if since is None or not self.sources:
            return False
        return all(
            source.role and source.session_id == session_id and source.timestamp >= since
            for source in self.sources
        )

    def is_within(self, others: Sequence["Found"]) -> bool:
        """Tell whether the others quote all of it."""
        row = self.sources[0].row if self.spans else None
        held = [span for each in others for span in each.spans if each.sources[0].row == row]
        return bool(held) and all(
            any(low <= start and end <= high for low, high in held) for start, end in self.spans
        )

    @property
    def author(self) -> str | None:
        """Only where it stands on one speaker's words."""
        authors = {source.author for source in self.sources}
        return authors.pop() if len(authors) == 1 else None


def in_force(items: Iterable[Found]) -> list[Found]:
    """Put in place of each dropped or replaced fact the later ones that it has."""
    return [each for item in items for each in (item.later if item.left_out else [item])]


def quote(memory: Memory, spans: Iterable[Span], score: float) -> Found:
    """Quote parts of a memory word for word, with an ellipsis for each gap between them."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not memory.content[joined[-1][1] : start].strip():
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    content = " … ".join(memory.content[start:end] for start, end in joined)
    return Found(memory.id, content, score, [memory], memory.timestamp, spans=joined)


@dataclass(slots=True)
class Recalled:
    items: list[Found]
    answered_by: str
    fallback_reason: str | None = None  # why the host index answered for the store
    timings_ms: dict[str, float] = field(default_factory=dict)
    share: float = 1  # of the most characters, that its context may take
    facts: Sequence[Found] = ()  # for a query that `searches`


@dataclass(slots=True)
class Served:
    """A recall as its caller got it."""

    audiences: Sequence[Audience]  # those searched, all of one namespace
    agent_id: str | None
    query: str
    given: Sequence[tuple[Memory, float]]  # each with its score
    answered_by: str
    seconds: float
    profile: Sequence[Found] = ()  # given beside them: the profile's, or further facts
