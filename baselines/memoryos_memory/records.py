"""What the three tiers hold."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from baselines.common.state import Record, State
from baselines.common.turn import Turn
from memory_server.api import Embedder


class Page(Record):
    """A message and the reply to it, if one came."""

    turns: list[Turn]
    short_term: bool = True
    chain_id: str | None = None
    analysed: bool = False

    @property
    def at(self) -> datetime:
        return self.turns[0].at

    @property
    def text(self) -> str:
        return "\n".join(turn.line for turn in self.turns)

    @property
    def source_ids(self) -> list[str]:
        return [turn.id for turn in self.turns]

    def text_to_embed(self, as_published: bool) -> str:
        if as_published and len(self.turns) == 2:  # the authors' layout, which has no names
            return f"User: {self.turns[0].content} Assistant: {self.turns[1].content}"
        return self.text

    def is_answered_by(self, reply: Turn) -> bool:
        opening = self.turns[0]
        return (
            len(self.turns) == 1
            and opening.role == "user"
            and reply.role in ("user", "assistant")
            and reply.author != opening.author
            and reply.session_id == opening.session_id
        )


class Chain(Record):
    """Consecutive pages on one subject."""

    summary: str


class Segment(Record):
    """Pages on one topic. Its summary and keywords come from the first."""

    summary: str
    terms: frozenset[int]  # of its keywords
    page_ids: list[str]
    visited_at: float
    visits: int = 0
    interactions: int = 1


class Fact(Record):
    about: Literal["user", "assistant", "profile"]
    text: str
    source_ids: list[str]
    at: datetime


class Vector(Record):
    """A saved embedding, whose id is the text that was embedded."""

    embedder: str
    values: bytes


class Vectors:
    """Saved embeddings, made when first needed and again when the embedder has changed."""

    def __init__(self, state: State, embedder: Embedder) -> None:
        self._saved = state.table(Vector)
        self._embedder = embedder

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        saved, identity = self._saved, self._embedder.identity
        missing = [text for text in texts if text not in saved or saved[text].embedder != identity]
        for text, row in zip(missing, self._embedder.embed(missing), strict=True):
            saved.put(Vector(id=text, embedder=identity, values=row.tobytes()))
        joined = b"".join(saved[text].values for text in texts)
        return np.frombuffer(joined, np.float32).reshape(len(texts), self._embedder.dimensions)

    def keep_only(self, texts: Collection[str]) -> None:
        for vector in self._saved:
            if vector.id not in texts:
                self._saved.drop(vector.id)
