"""The small fitted network that reads clauses and prompts. `scripts/fit_facts` fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from memory_server.embedding import Embedder, Encoded
from memory_server.embedding.model import unit
from memory_server.search.arrays import Array
from memory_server.search.facts.labels import FACT, INSTRUCTION, KINDS, LABELS, TOPICS
from memory_server.search.facts.tokens import Passage, Tokens, model_tokens, word_tokens

WEIGHTS = Path(__file__).with_name("weights")
BY_WORDS = "words"
SAME_MODEL = 0.95  # the cosine between two models' vectors for one text


@dataclass(frozen=True, slots=True)
class Need:
    """What a prompt needs from memory."""

    kinds: dict[str, float]  # the chance of each of `KINDS`
    topics: Array  # the square root of each topic's share
    vector: Array  # the prompt's own
    sought: Array  # what a fact that bears on it would look like


class Reader:
    def __init__(self, name: str, weights: Mapping[str, Array]) -> None:
        self.name = name
        self.weights = {key: value.astype(np.float32) for key, value in weights.items()}

    def tokens(self, text: str, passages: Sequence[Passage]) -> Tokens:
        return word_tokens(text) if self.name == BY_WORDS else model_tokens(text, passages)

    def states(self, tokens: Tokens) -> Array:
        """Return a vector for each token that takes in its neighbours."""
        embedding = self.weights["embedding"]
        if tokens.inputs is None:
            own = embedding[tokens.slots[:, 0] % len(embedding)]
        else:
            own = tokens.inputs @ embedding
        padded = np.zeros((len(own) + 2, own.shape[1]), np.float32)
        np.maximum(own + self.weights["embedding_bias"], 0, out=padded[1:-1])
        window = np.concatenate([padded[:-2], padded[1:-1], padded[2:]], axis=1)
        return np.asarray(padded[1:-1] + np.maximum(self.layer("window", window), 0))

    def clauses(self, tokens: Tokens, states: Array, firsts: Array) -> tuple[Array, Array]:
        """Return the labels and topics of the clauses that begin at these tokens."""
        outputs = self.layer("clause", _summaries(tokens, states, firsts))
        labels = outputs[:, : len(LABELS)] + self._by_wording("clause", tokens, firsts)
        labels, topics = sigmoid(labels), _softmax(outputs[:, len(LABELS) :])
        about_answers = labels[:, FACT] * topics[:, TOPICS.index("answers")]  # "I like it brief"
        labels[:, FACT] -= about_answers
        labels[:, INSTRUCTION] = np.minimum(labels[:, INSTRUCTION] + about_answers, 1)
        return labels, np.sqrt(topics)

    def need(self, text: str, encoded: Encoded, centre: Array) -> Need | None:
        """Read a prompt. None if it has no tokens."""
        tokens = self.tokens(text, [Passage(0, 0, len(text), encoded)])
        if not len(tokens.starts):
            return None
        whole = np.zeros(1, np.intp)
        (outputs,) = self.layer("prompt", _summaries(tokens, self.states(tokens), whole))
        (odds,) = outputs[: len(KINDS)] + self._by_wording("prompt", tokens, whole)
        kinds = dict(zip(KINDS, _softmax(odds).tolist(), strict=True))
        vector = self.centred(encoded.vector, centre)
        topics = np.sqrt(_softmax(outputs[len(KINDS) :]))
        if tokens.vectors is None:
            return Need(kinds, topics, vector, vector)
        turn = vector @ self.weights["sought_in"] @ self.weights["sought_out"]
        return Need(kinds, topics, vector, unit(vector + turn))

    def centred(self, vectors: Array, centre: Array) -> Array:
        """Remove what the vectors of all statements share."""
        return unit(unit(vectors) - self.weights.get("centre", centre))

    def layer(self, name: str, inputs: Array) -> Array:
        return np.asarray(inputs @ self.weights[name] + self.weights[f"{name}_bias"])

    def _by_wording(self, name: str, tokens: Tokens, firsts: Array) -> Array:
        """Sum the fitted weights of each clause's tokens and pairs of them."""
        votes = self.weights[f"{name}_wording"][tokens.slots].sum(axis=1)
        sizes = _sizes(firsts, len(votes))
        return np.asarray(np.add.reduceat(votes, firsts) / np.sqrt(sizes), np.float32)


def reader_for(embedder: Embedder | None, folder: Path = WEIGHTS) -> Reader:
    """Return the reader that was fitted to this model, or else the one that goes by words."""
    return _reader_for(embedder.fingerprint.tobytes() if embedder else b"", folder)


@cache
def _reader_for(fingerprint: bytes, folder: Path) -> Reader:
    given = np.frombuffer(fingerprint, np.float32)
    for path in folder.glob("*.npz"):
        with np.load(path) as saved:
            own = saved["fingerprint"]
            if len(given) == len(own) and given @ own > SAME_MODEL:
                return Reader(path.stem, saved)
    with np.load(folder / f"{BY_WORDS}.npz") as saved:
        return Reader(BY_WORDS, saved)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _sizes(firsts: Array, total: int) -> Array:
    """Count each clause's tokens, as a column."""
    sizes = [end - first for first, end in pairwise([*firsts.tolist(), total])]
    return np.array(sizes, np.float32)[:, None]


def _summaries(tokens: Tokens, states: Array, firsts: Array) -> Array:
    """For each clause: its mean, its peaks, its first token, and the peaks of all before it."""
    counts = _sizes(firsts, len(states))
    peaks = np.maximum.reduceat(states, firsts)
    earlier = np.zeros_like(peaks)
    np.maximum.accumulate(peaks[:-1], out=earlier[1:])
    parts = [np.add.reduceat(states, firsts) / counts, peaks, states[firsts], earlier]
    if tokens.inputs is not None:
        parts.append(np.add.reduceat(tokens.inputs, firsts) / counts)
    return np.concatenate(parts, axis=1)
