"""The shared embedder and LLM, in the shapes that mem0 calls."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from pydantic import BaseModel

from memory_server.api import LLM, BadReply, Embedder, Unavailable


class Extracted(BaseModel):
    text: str = ""
    attributed_to: str | None = None
    event: str | None = None


class Extraction(BaseModel):
    memory: list[Extracted]


class SharedModels:
    """mem0's embedder and LLM. It swallows or wraps errors, so an outage is kept in `outage`."""

    def __init__(self, embedder: Embedder, llm: LLM | None) -> None:
        self._embedder = embedder
        self._llm = llm
        self.today = date.min  # when the messages being added were said
        self.outage: Unavailable | None = None
        self.extracted: list[str] | None = None  # by the latest call; None if it was unusable

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.embed_batch([text])[0]

    def embed_batch(
        self, texts: Sequence[str], memory_action: str | None = None
    ) -> list[list[float]]:
        try:
            return [row.tolist() for row in self._embedder.embed(texts)]
        except Unavailable as outage:
            self.outage = outage
            raise

    def generate_response(self, messages: Sequence[dict[str, str]], **_: Any) -> str:
        assert self._llm
        self.extracted = None
        *orders, request = messages
        dated = [*orders, {**request, "content": _as_of(self.today, request["content"])}]
        try:
            reply = self._llm.json_object(dated, Extraction, temperature=0.1, max_tokens=2000)
        except BadReply:
            return ""
        except Unavailable as outage:
            self.outage = outage
            raise
        # This mem0 only adds: it would store the text of a deletion as a new fact.
        facts = [
            fact
            for fact in reply.memory
            if fact.text.strip() and (fact.event or "").upper() != "DELETE"
        ]
        if facts or not reply.memory:
            self.extracted = [fact.text for fact in facts]
        return Extraction(memory=facts).model_dump_json()


def _as_of(day: date, prompt: str) -> str:
    """Replace the machine's date in mem0's prompt, against which "yesterday" is resolved."""
    messages, heading, dates = prompt.rpartition("## Observation Date")
    return messages + heading + re.sub(r"\d{4}-\d\d-\d\d", day.isoformat(), dates)
