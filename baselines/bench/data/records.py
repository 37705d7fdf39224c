"""A labelled data set, whatever format it came in."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

# Not the clock's time, or no prompt of a rerun would be in the cache.
UNDATED = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    session: str
    role: str
    content: str
    name: str | None = None
    timestamp: datetime | None = None

    def wire(self) -> dict[str, Any]:
        """The message as `/store` takes it."""
        time = self.timestamp.isoformat() if self.timestamp else None
        fields = {"id": self.id, "role": self.role, "name": self.name, "timestamp": time}
        return {"content": self.content} | {key: value for key, value in fields.items() if value}


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    category: str
    answer: str | None
    evidence: tuple[str, ...]  # message ids; empty where recall cannot be scored
    asked_at: datetime | None = None
    choices: tuple[str, ...] = ()  # shown as A, B and so on; `answer` is the right one's text
    rubric: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()  # that hold the evidence, where session recall is scored


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    messages: list[Message]
    questions: list[Question]
    fitted_on: bool = False  # by the default ranker


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    conversations: list[Conversation]
    credit: str = ""
    protocol: str = ""  # the published set by whose rules answers are marked
    sha256: str = ""
    split: str = "all"
    notes: tuple[str, ...] = ()  # how it falls short of the whole


def parse_time(text: str, layout: str) -> datetime:
    """Parse a time as UTC, since the published sets name no time zone."""
    return datetime.strptime(text.strip(), layout).replace(tzinfo=UTC)
