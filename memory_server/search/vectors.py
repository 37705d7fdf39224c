"""Compact vectors, and the file that holds them.

The file is a series of cells of one bit per dimension. A passage takes eight cells for its own
vector, at a byte per dimension, then one cell of signs for each word that is a keyword. A
memory's facts follow its passages, with eight cells each.
"""

import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simsimd

from memory_server.embedding import Embedder, Encoded
from memory_server.embedding.model import unit
from memory_server.search.arrays import Array, ranges
from memory_server.search.facts.extraction import RECORD
from memory_server.text.terms import word_term

VECTOR_CELLS = 8
SPARE_FROM = 50_000  # cells; a larger file grows in steps


class Packed(NamedTuple):
    vector: Array  # int8
    signs: Array  # one cell
    terms: list[int]
    words: Array  # a cell for each term


class Embedded(NamedTuple):
    """One memory's vectors. A passage that the model cannot read has no cells."""

    row: int
    version: int
    summary: bytes  # `summary_type` for each passage
    cells: bytes
    facts: bytes  # `fact_type` for each fact


def cell_size(dimensions: int) -> int:
    return -(-dimensions // 8)


def summary_type(cell: int) -> np.dtype[np.void]:
    return np.dtype([("cells", "<i2"), ("asks", "<f2"), ("signs", "u1", (cell,))])


def fact_type(cell: int) -> np.dtype[np.void]:
    """Return a saved fact's type, in which `first_cell` counts from the memory's first."""
    return np.dtype([*RECORD.descr, ("first_cell", "<i8"), ("signs", "u1", (cell,))])


def quantise(vectors: Array) -> Array:
    """Round vectors to a byte per dimension, in whole cells."""
    size = vectors.shape[-1]
    small = np.zeros((*vectors.shape[:-1], cell_size(size) * 8), np.int8)
    largest = np.maximum(abs(vectors).max(axis=-1, keepdims=True), 1e-9)
    small[..., :size] = (vectors * (127 / largest)).round()
    return small


def pack(encoded: Encoded, centre: Array) -> Packed:
    small = quantise(encoded.vector - centre)
    signs = np.packbits(small > 0)
    terms = [word_term(word.lower()) for word in encoded.words]
    kept = [index for index, term in enumerate(terms) if term]
    words = np.zeros((0, len(signs)), np.uint8)
    if encoded.word_vectors is not None and kept:
        chosen = encoded.word_vectors[kept]
        words = np.packbits(unit(chosen) > centre if centre.any() else chosen > 0, axis=1)
    return Packed(small, signs, [terms[index] for index in kept], words)


def encode_readable(embedder: Embedder, texts: Sequence[str]) -> list[Encoded | None]:
    """Embed texts, with None for each that the model cannot read."""
    readable = [index for index, text in enumerate(texts) if embedder.reads(text)]
    encoded = dict(zip(readable, embedder.encode([texts[i] for i in readable]), strict=True))
    return [encoded.get(index) for index in range(len(texts))]


def cosines(some: Array, others: Array) -> Array:
    """Return the matrix of cosines between int8 vectors."""
    return 1 - _distances(some, others, "cosine", "int8")


def differing_bits(some: Array, others: Array) -> Array:
    """Return the matrix of Hamming distances between cells of signs."""
    return _distances(some, others, "hamming", "bin8")


def _distances(some: Array, others: Array, metric: str, dtype: str) -> Array:
    if not (len(some) and len(others)):
        return np.zeros((len(some), len(others)), np.float32)
    # Never pass `out`: SimSIMD then drops a reference to None, which crashes Python 3.11 in time.
    found = simsimd.cdist(some, others, metric=metric, dtype=dtype, out_dtype="float32")  # type: ignore[arg-type]
    return np.asarray(found)


class VectorFile:
    """An append-only file of cells. It is mapped, so only what is read takes memory."""

    def __init__(self, path: Path, cell: int, size: int) -> None:
        self.path, self.cell, self.size = path, cell, size
        self.cells: Array = np.zeros((0, cell), np.uint8)
        self._vectors: Array = np.zeros(0, f"V{VECTOR_CELLS * cell}")  # one begins at each cell
        path.touch(0o600)
        if path.stat().st_size < size * cell:
            raise EOFError("The vector file is cut short")
        self._map()

    def append(self, cells: bytes) -> None:
        size = self.size + len(cells) // self.cell
        with self.path.open("r+b") as file:
            file.seek(self.size * self.cell)  # over whatever a crash left uncommitted
            file.write(cells)
            if size > len(self.cells) and size > SPARE_FROM:
                # Room to spare, as a new mapping slows searches. Windows lets a mapped file grow
                # by a write, but not by `truncate`.
                file.seek((size + size // 16) * self.cell - 1)
                file.write(b"\0")
        if size > len(self.cells):
            self._map()
        self.size = size

    def sync(self) -> None:
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())

    def vectors(self, starts: Array) -> Array:
        return self._vectors[starts].view(np.int8).reshape(len(starts), self._vectors.itemsize)

    def agrees(self, starts: Array, signs: Array) -> bool:
        """Whether these vectors still have the signs that were saved elsewhere."""
        return np.array_equal(np.packbits(self.vectors(starts) > 0, axis=1), signs)

    def words(self, starts: Array, counts: Array) -> Array:
        return self.cells.take(ranges(starts + VECTOR_CELLS, counts), axis=0)

    def unmap(self) -> None:
        """Let go of the file, which can then no longer be read."""
        self.cells, self._vectors = self.cells[:0].copy(), self._vectors[:0].copy()

    def _map(self) -> None:
        with self.path.open("rb") as file:
            length = self.path.stat().st_size // self.cell * self.cell
            if length >= VECTOR_CELLS * self.cell:
                data = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ)
                self.cells = np.frombuffer(data, np.uint8).reshape(-1, self.cell)
                count = len(self.cells) - VECTOR_CELLS + 1
                self._vectors = np.ndarray(count, self._vectors.dtype, self.cells, 0, [self.cell])
