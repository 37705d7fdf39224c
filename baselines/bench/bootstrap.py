"""Percentile bootstrap intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
BLOCK = 100  # resamples held in memory at once

Statistic = Callable[[NDArray[np.float64]], Any]  # one value for each resample on the first axis


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure over `n` observations, with its 95% interval."""

    value: float
    low: float
    high: float
    n: int


def mean(values: Sequence[float], seed: int) -> Estimate:
    return _estimate(values, lambda samples: samples.mean(axis=1), seed)


def percentile(values: Sequence[float], rank: float, seed: int) -> Estimate:
    return _estimate(values, lambda samples: np.percentile(samples, rank, axis=1), seed)


def ratio(pairs: Sequence[tuple[float, float]], seed: int) -> Estimate:
    """The sum of the first numbers over the sum of the second."""
    return _estimate(pairs, lambda samples: np.divide(*samples.sum(axis=1).T), seed)


def _estimate(values: Sequence[Any], statistic: Statistic, seed: int) -> Estimate:
    data, random = np.asarray(values, dtype=np.float64), np.random.default_rng(seed)
    resampled = [
        statistic(data[random.integers(len(data), size=(BLOCK, len(data)))])
        for _ in range(RESAMPLES // BLOCK)
    ]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(float(statistic(data[None])[0]), float(low), float(high), len(data))
