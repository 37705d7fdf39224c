"""A text as the reader's input: the embedder's token vectors, or else its words."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from memory_server.embedding import Encoded
from memory_server.embedding.model import unit
from memory_server.search.arrays import Array
from memory_server.text.terms import UNSPACED

SLOTS = 16_384
_WORD = re.compile(rf"[^\W{UNSPACED}]{{1,6}}|\S")
_LONGEST_GAP = 120  # characters that a tokenizer may skip, as it does a very long word


class Passage(NamedTuple):
    number: int
    start: int
    end: int
    encoded: Encoded


class Tokens(NamedTuple):
    starts: Array  # where each begins in the text
    slots: Array  # for each, a hash of its text, and one of it with the token before
    inputs: Array | None = None  # the vectors of two layers, side by side
    vectors: Array | None = None  # the last layer, which sums to the vector of a span


def model_tokens(text: str, passages: Sequence[Passage]) -> Tokens:
    """Join the tokens of passages. `text` begins where the first does."""
    starts: list[int] = []
    pieces, last, inner = [], [], []
    for passage in passages:
        start, end = passage.start - passages[0].start, passage.end - passages[0].start
        encoded = passage.encoded
        assert encoded.token_vectors is not None and encoded.inner_vectors is not None
        kept = [index for index, piece in enumerate(encoded.pieces) if piece]
        own = [encoded.pieces[index] for index in kept]
        starts += [start + at for at in _find_pieces(text[start:end], own)]
        pieces += own
        last.append(encoded.token_vectors[kept])
        inner.append(encoded.inner_vectors[kept])
    vectors = np.concatenate(last)
    inputs = np.concatenate([unit(vectors), unit(np.concatenate(inner))], axis=1)
    return Tokens(np.array(starts, np.int64), _slots(pieces), inputs, vectors)


def word_tokens(text: str) -> Tokens:
    """Cut a text into words, a long one into several, for a model that has no fitted reader."""
    words = list(_WORD.finditer(text))
    starts = np.array([word.start() for word in words], np.int64)
    return Tokens(starts, _slots([word[0] for word in words]))


def _slots(pieces: Sequence[str]) -> Array:
    hashes = [0, *(zlib.crc32(piece.lower().encode(errors="replace")) for piece in pieces)]
    pairs = [(own, own ^ before >> 7) for before, own in pairwise(hashes)]
    return np.array(pairs, np.int64).reshape(-1, 2) % SLOTS


def _find_pieces(text: str, pieces: Sequence[str]) -> list[int]:
    """Locate word pieces, since the tokenizer gives no offsets."""
    folded, starts, at = _fold(text), [], 0
    for piece in pieces:
        found = folded.find(_fold(piece), at, at + len(piece) + _LONGEST_GAP)
        starts.append(min(at, len(text) - 1) if found < 0 else found)
        at = at if found < 0 else found + len(piece)
    return starts


def _fold(text: str) -> str:
    """Drop case and accents, keeping the length."""
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFKD", sign.lower())[0] for sign in text)
