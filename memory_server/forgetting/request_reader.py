"""The small fitted network that tells whether a message asks to forget a fact, and which of its
words say something new. `scripts/fit_requests` fits it."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memory_server.core.errors import Unavailable
from memory_server.embedding import Embedder, Encoded
from memory_server.forgetting.repeats import MOST_EMBEDDED
from memory_server.forgetting.words import Wording
from memory_server.search.arrays import Array
from memory_server.search.facts.reader import BY_WORDS, Reader, reader_for, sigmoid
from memory_server.search.facts.tokens import Passage, model_tokens, word_tokens
from memory_server.text.terms import MARKS, UNSPACED

WEIGHTS = Path(__file__).with_name("weights")
SLOTS = 16_384
WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{MARKS}])+")
_BLANKS = re.compile("\0[\0 ]*")
_SPELLINGS = np.array([1, 2, 3, 4, 5, 7, 10, 14])  # characters, from the start of a token
_PRIME = 2**31 - 1
_FACTORS = np.array([pow(48_271, at + 3, _PRIME) for at in range(_SPELLINGS[-1])], np.int64)
_HOPELESS = 0.1  # the chance by its words, below which a text is not embedded
_wording = lru_cache(maxsize=5000)(Wording)


class Features(NamedTuple):
    starts: Array  # where each token begins
    slots: Array  # for each, hashes of how the text goes on from there
    vectors: Array | None  # the embedder's


class Reading(NamedTuple):
    asks: float  # the chance that it asks to forget the fact
    starts: Array
    news: Array  # for each token of a request, the chance that it says something new


def names(word: str, fact: Collection[int | str]) -> bool:
    terms = _wording(word).terms
    return bool(terms) and all(term in fact for term in terms)


def features_of(text: str, fact: Collection[int | str], encoded: Encoded | None) -> Features:
    """Describe each token. The fact's terms are blanked, so that the wording around them counts."""
    tokens = (
        model_tokens(text, [Passage(0, 0, len(text), encoded)]) if encoded else word_tokens(text)
    )
    rest = WORD.sub(lambda word: "\0" * len(word[0]) if names(word[0], fact) else word[0], text)
    return Features(tokens.starts, _spellings(rest, tokens.starts), tokens.inputs)


def _spellings(text: str, starts: Array) -> Array:
    """Hash the characters that follow each start. Blanked words in a row count as one."""
    kept = np.ones(len(text), bool)
    for blank in _BLANKS.finditer(text):
        kept[blank.start() + 1 : blank.end()] = False
    plain = text.replace("İ", "i").lower().encode("utf-32-le", "replace")
    signs = np.append(np.frombuffer(plain, np.uint32)[kept] + 1, np.zeros_like(_FACTORS))
    onward = signs[(kept.cumsum() - 1)[starts, None] + np.arange(len(_FACTORS))]
    hashes = (onward * _FACTORS).cumsum(axis=1)[:, _SPELLINGS - 1] + _SPELLINGS
    return np.asarray(hashes % _PRIME % SLOTS)


def read(reader: Reader, features: Features) -> Reading:
    weights = reader.weights
    states = weights["spelling"][features.slots].sum(axis=1)
    states = reader.layer("spelt", states)
    if features.vectors is not None:
        states += features.vectors @ weights["embedding"]
    states = np.maximum(states, 0)
    for layer, reach in enumerate(weights["reaches"].astype(int)):
        edge = np.zeros((reach, states.shape[1]), states.dtype)
        padded = np.concatenate([edge, states, edge])
        window = np.hstack([padded[: -2 * reach], states, padded[2 * reach :]])
        states = states + np.maximum(reader.layer(f"window{layer}", window), 0)
    votes = weights["votes"][features.slots].sum() / np.sqrt(len(states))
    asks = reader.layer("asks", np.hstack([states.max(axis=0), states.mean(axis=0)]))[0] + votes
    return Reading(
        float(sigmoid(asks)), features.starts, sigmoid(reader.layer("news", states)[:, 0])
    )


class RequestReader:
    """Reads a text by its words, and then by a local model if it may well be a request."""

    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder if embedder and embedder.is_local else None
        self._encoded: dict[str, Encoded] = {}
        self.read = cache(self._read)

    def _read(self, text: str, fact: frozenset[int | str]) -> Reading:
        reading = read(reader_for(None, WEIGHTS), features_of(text, fact, None))
        if reading.asks > _HOPELESS and (encoded := self._encode(text)):
            return read(reader_for(self._embedder, WEIGHTS), features_of(text, fact, encoded))
        return reading

    def _encode(self, text: str) -> Encoded | None:
        embedder, encoded = self._embedder, self._encoded
        is_fitted = reader_for(embedder, WEIGHTS).name != BY_WORDS
        if embedder and is_fitted and embedder.reads(text) and len(encoded) < MOST_EMBEDDED:
            with suppress(Unavailable):
                encoded[text] = encoded.get(text) or embedder.encode([text])[0]
        return encoded.get(text)
