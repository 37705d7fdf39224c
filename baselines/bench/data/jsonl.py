"""A user's own data set: one message or one question on each line."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from baselines.bench.data.records import UNDATED, Conversation, Message, Question
from memory_server.api import InvalidArguments, SetupError, validate

Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    conversation: str = "default"


class MessageLine(Line):
    id: str | None = Field(None, min_length=1)
    session: str = "default"
    role: Literal["user", "assistant", "tool"] = "user"
    content: str
    name: str | None = None
    timestamp: Time | None = None


class QuestionLine(Line):
    question: str = Field(min_length=1)
    answer: str | None = None
    evidence: list[str] = []
    category: str = "uncategorised"
    asked_at: Time | None = None


def read_jsonl(text: str, file: str) -> list[Conversation]:
    messages: dict[str, dict[str, Message]] = {}
    asked: list[tuple[str, QuestionLine]] = []
    for place, line in _lines(text, file):
        if isinstance(line, QuestionLine):
            asked.append((place, line))
            continue
        known = messages.setdefault(line.conversation, {})
        id = line.id or f"#{len(known) + 1}"
        if id in known:
            raise SetupError(f"{place}: the id {id!r} is already used in this conversation")
        before = next(reversed(known.values()), None)
        time = line.timestamp or (before.timestamp if before else UNDATED)
        known[id] = Message(id, line.session, line.role, line.content, line.name, time)

    found = {id: Conversation(id, list(known.values()), []) for id, known in messages.items()}
    for place, line in asked:
        if line.conversation not in found:
            raise SetupError(f"{place}: the conversation {line.conversation!r} has no messages")
        if unknown := [id for id in line.evidence if id not in messages[line.conversation]]:
            raise SetupError(
                f"{place}: no message of {line.conversation!r} has the id {unknown[0]!r}"
            )
        evidence = tuple(dict.fromkeys(line.evidence))
        found[line.conversation].questions.append(
            Question(line.question, line.category, line.answer, evidence, line.asked_at)
        )
    return list(found.values())


def _lines(text: str, file: str) -> Iterator[tuple[str, MessageLine | QuestionLine]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{file}, line {number}"
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise SetupError(f"{place}: each line must be one whole JSON object")
        try:
            if "question" in fields:
                yield place, validate(QuestionLine, fields)
            else:
                yield place, validate(MessageLine, fields)
        except InvalidArguments as error:
            raise SetupError(f"{place}: {error.message}") from None
