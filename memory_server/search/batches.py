"""Embeds memories for the index, a batch of passages at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from memory_server.embedding import Embedder
from memory_server.errors import BadRequest
from memory_server.records import Memory
from memory_server.search.passages import split_passages
from memory_server.search.vectors import Embedded, Packed, cell_size, embed_passages, join_passages

VECTOR_BATCH = 64  # passages


class Batches:
    def __init__(
        self, embedder: Embedder, closed: threading.Event, hurried: Callable[[], bool]
    ) -> None:
        self._embedder, self._closed, self._hurried = embedder, closed, hurried
        self._helper = ThreadPoolExecutor(1, "index vectors")

    def close(self) -> None:
        self._helper.shutdown(wait=False)

    def first_of(self, memories: Sequence[Memory]) -> list[Embedded]:
        """Embed as many of the memories as make one batch."""
        cell = cell_size(self._embedder.dimensions)
        batch: list[tuple[Memory, int]] = []
        texts: list[str] = []
        for memory in memories:
            if len(texts) < VECTOR_BATCH:
                spans = split_passages(memory.content)
                batch.append((memory, len(spans)))
                texts += [memory.content[start:end] for start, end in spans]
        packed: list[Packed | None] = []
        for start in range(0, len(texts), VECTOR_BATCH):
            if self._closed.is_set():
                return []
            packed += self._embed_batch(texts[start : start + VECTOR_BATCH])
        parts = iter(packed)
        return [
            join_passages(memory.row, memory.version, [next(parts) for _ in range(count)], cell)
            for memory, count in batch
        ]

    def _embed_batch(self, texts: list[str]) -> list[Packed | None]:
        """The embedder leaves a core free for searches. In a hurry, that one works too."""
        half = len(texts) // 2
        if not (half and self._embedder.is_local and self._hurried()):
            return self._embed(texts)
        second = self._helper.submit(self._embed, texts[half:])
        return self._embed(texts[:half]) + second.result()

    def _embed(self, texts: list[str]) -> list[Packed | None]:
        """A text that the model refuses stays findable by keywords, and blocks no other."""
        try:
            return embed_passages(self._embedder, texts)
        except BadRequest:
            if len(texts) > 1:
                return [packed for text in texts for packed in self._embed([text])]
            self._embedder.embed(["hello"])  # if all texts are refused, that is an outage
            return [None]
