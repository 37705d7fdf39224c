"""The fitted part of the ranker. `python -m baselines.fit` writes its weights."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import orjson

from memory_server.search.arrays import Array

WEIGHTS = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Network:
    """A linear score plus one hidden layer, over signals in the order of `inputs`."""

    inputs: list[str]
    linear: Array
    hidden: Array
    bias: Array
    output: Array

    def __call__(self, signals: Array) -> Array:
        active = np.maximum(signals @ self.hidden + self.bias, 0)
        return np.asarray(active @ self.output + signals @ self.linear)


@dataclass(frozen=True)
class Model:
    network: Network
    topic: dict[str, float]  # weights of the topic signals, and a `bias`

    def on_topic(self, signals: dict[str, float]) -> float:
        """Above 0 when the memories bear on the prompt."""
        return self.topic["bias"] + sum(self.topic[name] * signals[name] for name in signals)


@cache
def fitted(mode: str) -> Model:
    saved = orjson.loads(WEIGHTS.read_bytes())[mode]
    layers = (np.array(saved[name], np.float32) for name in ("linear", "hidden", "bias", "output"))
    return Model(Network(saved["inputs"], *layers), saved["topic"])
