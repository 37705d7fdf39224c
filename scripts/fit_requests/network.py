"""Fits the network with PyTorch. `memory_server.forgetting.request_reader` runs it with NumPy."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from memory_server.forgetting.request_reader import SLOTS, Features
from memory_server.search.arrays import Array
from scripts.fit_facts.network import GAIN, descend
from scripts.fit_requests.examples import Example

WIDTH, SPELLING_WIDTH, REACHES = 96, 8, (1, 2, 4)
BATCH, EPOCHS, DROPOUT = 48, 14, 0.4
_binary_loss = functional.binary_cross_entropy_with_logits


class Batch(NamedTuple):
    slots: Tensor
    vectors: Tensor | None
    present: Tensor  # by text and token
    news: Tensor
    asks: Tensor


class Network(nn.Module):
    """Two experts that are fitted apart and then averaged: layers, and a vote of the spellings."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.spelling = nn.Parameter(torch.randn(SLOTS, SPELLING_WIDTH) * 0.02)
        self.embedding = nn.Parameter(torch.randn(inputs, WIDTH) * 0.02)
        self.votes = nn.Parameter(torch.zeros(SLOTS, 1))
        self.vote_bias = nn.Parameter(torch.zeros(1))
        sizes = {"spelt": (SPELLING_WIDTH, WIDTH), "asks": (2 * WIDTH, 1), "news": (WIDTH, 1)}
        sizes |= {f"window{layer}": (3 * WIDTH, WIDTH) for layer in range(len(REACHES))}
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})

    def forward(self, batch: Batch) -> Tensor:
        """Return the loss."""
        present = batch.present[..., None]
        kept = functional.dropout(present[..., None].expand(*batch.slots.shape, 1), DROPOUT)
        states = self.layers["spelt"](
            (functional.embedding(batch.slots, self.spelling) * kept).sum(2)
        )
        if batch.vectors is not None:
            states = (
                states + functional.dropout(batch.vectors.float(), DROPOUT) @ self.embedding * GAIN
            )
        states = states.relu() * present
        for layer, reach in enumerate(REACHES):
            padded = functional.pad(functional.dropout(states, 0.2), (0, 0, reach, reach))
            window = torch.cat(
                [padded[:, at : at + states.shape[1]] for at in (0, reach, 2 * reach)], 2
            )
            states = (states + self.layers[f"window{layer}"](window).relu()) * present
        count = present.sum(1)
        summary = functional.dropout(torch.cat([states.amax(1), states.sum(1) / count], 1), 0.3)
        votes = (functional.embedding(batch.slots, self.votes) * kept).sum((1, 2)) / count.sqrt()
        experts = self.layers["asks"](summary), votes * GAIN + self.vote_bias
        news = self.layers["news"](states)[..., 0]
        in_requests = batch.present * batch.asks[:, None]
        loss = sum(_binary_loss(odds[:, 0], batch.asks * 0.96 + 0.02) for odds in experts)
        return loss + 3 * _binary_loss(news, batch.news, in_requests)

    def weights(self) -> dict[str, Array]:
        """Return them as the reader names them."""
        found = {"spelling": self.spelling, "embedding": self.embedding * GAIN}
        for name, layer in self.layers.items():
            found |= {name: layer.weight.T, f"{name}_bias": layer.bias}
        found["asks"], found["votes"] = found["asks"] / 2, self.votes * GAIN / 2
        found["asks_bias"] = (found["asks_bias"] + self.vote_bias) / 2
        arrays = {name: value.detach().numpy() for name, value in found.items()}
        return arrays | {"reaches": np.array(REACHES)}


def fit_network(examples: Sequence[tuple[Example, Features]]) -> dict[str, Array]:
    torch.manual_seed(0)
    mixed = random.Random(0).sample(examples, len(examples))
    mixed.sort(key=lambda each: len(each[1].starts) // 8)
    batches = [_batch(mixed[at : at + BATCH]) for at in range(0, len(mixed), BATCH)]
    network = Network(0 if batches[0].vectors is None else batches[0].vectors.shape[2])
    order = [index for _ in range(EPOCHS) for index in torch.randperm(len(batches)).tolist()]
    descend(list(network.parameters()), lambda at: network(batches[order[at]]), len(order))
    return network.weights()


def _batch(examples: Sequence[tuple[Example, Features]]) -> Batch:
    def padded(parts: Sequence[object]) -> Tensor:
        return pad_sequence(list(map(torch.tensor, parts)), batch_first=True)

    starts, slots, vectors = zip(*(features for _, features in examples), strict=True)
    news = [
        [float(any(start <= at < end for start, end in example.news)) for at in features.starts]
        for example, features in examples
    ]
    return Batch(
        padded(slots),
        None if vectors[0] is None else padded(vectors),
        padded([[1.0] * len(each) for each in starts]),
        padded(news),
        torch.tensor([float(example.asks) for example, _ in examples]),
    )
