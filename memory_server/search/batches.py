"""Embeds memories for the index, a batch of passages at a time. A long one takes several."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby

import numpy as np

from memory_server.core.errors import BadRequest
from memory_server.core.records import Memory
from memory_server.embedding import Embedder, Encoded
from memory_server.search.facts.extraction import RECORD, Extracted, extract
from memory_server.search.facts.reader import reader_for
from memory_server.search.facts.tokens import Passage
from memory_server.search.passages import split_passages
from memory_server.search.vectors import (
    VECTOR_CELLS,
    Embedded,
    cell_size,
    encode_readable,
    fact_type,
    pack,
    quantise,
    summary_type,
)

VECTOR_BATCH = 64  # passages
RUN = 8  # passages that are read together, so that a pasted text is known by what led to it
LOCAL_CHARS, ENDPOINT_CHARS = 4000, 16_000  # in a batch, which all other audiences wait for


class Gathered:
    """One memory's vectors and facts, collected while its passages are being embedded."""

    def __init__(self, memory: Memory, embedder: Embedder) -> None:
        self._memory, self._reader, self._centre = memory, reader_for(embedder), embedder.centre
        self._spans, self._done = split_passages(memory.content), 0
        self._cell = cell_size(embedder.dimensions)
        self._summary = np.zeros(len(self._spans), summary_type(self._cell))
        self._cells: list[bytes] = []
        self._found: list[Extracted] = []

    @property
    def is_complete(self) -> bool:
        return self._done == len(self._spans)

    def runs(self) -> Iterator[list[str]]:
        """Yield the texts that are still to be embedded, a run at a time."""
        for at in range(self._done, len(self._spans), RUN):
            yield [self._memory.content[start:end] for start, end in self._spans[at : at + RUN]]

    def add(self, run: Sequence[Encoded | None]) -> None:
        """Take in the next run, with None for a passage that the model cannot read."""
        for readable, part in groupby(enumerate(run, self._done), lambda one: one[1] is not None):
            if readable:
                self._read(
                    [Passage(at, *self._spans[at], encoded) for at, encoded in part if encoded]
                )
        self._done += len(run)

    def embedded(self) -> Embedded:
        facts = np.zeros(sum(len(one.records) for one in self._found), fact_type(self._cell))
        cells = b"".join(self._cells)
        if len(facts):
            vectors = quantise(np.concatenate([one.vectors for one in self._found]))
            facts[list(RECORD.names or ())] = np.concatenate([one.records for one in self._found])
            facts["first_cell"] = len(cells) // self._cell + np.arange(len(facts)) * VECTOR_CELLS
            facts["signs"] = np.packbits(vectors > 0, axis=1)
            cells += vectors.tobytes()
        memory = self._memory
        return Embedded(memory.row, memory.version, self._summary.tobytes(), cells, facts.tobytes())

    def _read(self, passages: Sequence[Passage]) -> None:
        found = extract(self._reader, self._memory, passages, self._centre)
        self._found.append(found)
        for passage in passages:
            packed = pack(passage.encoded, self._centre)
            cells = VECTOR_CELLS + len(packed.words)
            self._summary[passage.number] = (cells, found.asks, packed.signs)
            self._cells += [packed.vector.tobytes(), packed.words.tobytes()]


class Batches:
    def __init__(self, embedder: Embedder, hurried: Callable[[], bool]) -> None:
        self._embedder, self._hurried = embedder, hurried
        self._helper = ThreadPoolExecutor(1, "index vectors")
        self._begun: dict[tuple[str, int], Gathered] = {}  # by id and version
        self._ahead: dict[str, Future[list[Encoded | None]]] = {}  # by text

    def close(self) -> None:
        self._helper.shutdown(wait=False)

    def drop_unfinished(self) -> None:
        self._begun.clear()

    def look_ahead(self, texts: Sequence[str]) -> None:
        """Begin to embed texts that a batch is about to need. Earlier ones are let go."""
        for earlier in list(self._ahead.values()):
            earlier.cancel()
        with suppress(RuntimeError):  # the index is closing
            self._ahead = {text: self._helper.submit(self._embed, [text]) for text in {*texts}}

    def first_of(self, memories: Sequence[Memory]) -> list[Embedded]:
        """Embed the memories' next batch of passages, and return those that it completes."""
        room = LOCAL_CHARS if self._embedder.is_local else ENDPOINT_CHARS
        batch: list[tuple[Memory, Gathered, list[str]]] = []
        passages = 0
        for memory in memories:
            if room <= 0 or passages > VECTOR_BATCH - RUN:
                break
            if (key := (memory.id, memory.version)) not in self._begun:
                self._begun[key] = Gathered(memory, self._embedder)
            for texts in self._begun[key].runs():
                if room <= 0 or passages > VECTOR_BATCH - RUN:
                    break
                batch.append((memory, self._begun[key], texts))
                room, passages = room - sum(map(len, texts)), passages + len(texts)
        encoded = iter(self._with_those_ahead([text for _, _, texts in batch for text in texts]))
        complete = []
        for memory, gathered, texts in batch:
            gathered.add([next(encoded) for _ in texts])
            if gathered.is_complete:
                complete.append(self._begun.pop((memory.id, memory.version)).embedded())
        return complete

    def _with_those_ahead(self, texts: list[str]) -> list[Encoded | None]:
        ahead = {text: one for text in texts if (one := self._ahead.pop(text, None))}
        begun = {text: one for text, one in ahead.items() if not one.cancel()}
        rest = iter(self._embed_batch([text for text in texts if text not in begun]))
        return [begun[text].result()[0] if text in begun else next(rest) for text in texts]

    def _embed_batch(self, texts: list[str]) -> list[Encoded | None]:
        """Embed texts; in a hurry, half on the core that the embedder leaves free for searches."""
        half = len(texts) // 2
        if not (half and self._embedder.is_local and self._hurried()):
            return self._embed(texts)
        second = self._helper.submit(self._embed, texts[half:])
        return self._embed(texts[:half]) + second.result()

    def _embed(self, texts: list[str]) -> list[Encoded | None]:
        """Embed texts, with None for one that the model refuses, so that it blocks no other."""
        try:
            return encode_readable(self._embedder, texts)
        except BadRequest:
            if len(texts) > 1:
                return [encoded for text in texts for encoded in self._embed([text])]
            return [None]
