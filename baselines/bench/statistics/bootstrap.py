"""Percentile bootstrap intervals, and paired tests."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
FLIPS = 20_000  # enough for a small p to outlast the correction
BLOCK = 100  # resamples held in memory at once
ENOUGH_GROUPS = 20  # with fewer, an interval over groups is too narrow and a test too weak

Statistic = Callable[[NDArray[np.float64]], Any]  # one value for each resample on the first axis


@dataclass(slots=True)
class Estimate:
    """A figure over `n` observations, with its 95% interval."""

    value: float
    low: float
    high: float
    n: int
    partial: bool = False  # a few failures are left out of it
    sd: float | None = None  # between repeats
    p: float | None = None  # of a difference, corrected


def mean(values: Sequence[float], seed: int, groups: Sequence[Hashable] = ()) -> Estimate:
    """Estimate a mean. Whole groups are resampled where there are enough of them."""
    if len(sums := _sums(values, groups)) == len(values):
        return _estimate(values, lambda samples: samples.mean(axis=1), seed)
    estimate = ratio(sums, seed)
    estimate.n = len(values)
    return estimate


def percentile(values: Sequence[float], rank: float, seed: int) -> Estimate:
    return _estimate(values, lambda samples: np.percentile(samples, rank, axis=1), seed)


def ratio(pairs: Sequence[tuple[float, float]], seed: int) -> Estimate:
    """The sum of the first numbers over the sum of the second."""
    return _estimate(pairs, lambda samples: np.divide(*samples.sum(axis=1).T), seed)


def p_value(differences: Sequence[float], seed: int, groups: Sequence[Hashable] = ()) -> float:
    """Return how often random signs give a sum as far from zero, on either side."""
    sums = np.array([total for total, _ in _sums(differences, groups)])
    random, observed = np.random.default_rng(seed), abs(sums.sum()) - 1e-9
    flipped = (random.choice((-1.0, 1.0), (BLOCK, len(sums))) @ sums for _ in range(FLIPS // BLOCK))
    return (1 + sum(int((abs(block) >= observed).sum()) for block in flipped)) / (1 + FLIPS)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct for the number of comparisons."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in corrected[np.argsort(order)]]


def _sums(values: Sequence[float], groups: Sequence[Hashable]) -> list[tuple[float, float]]:
    """The sum and the count of each unit that is resampled."""
    if len(set(groups)) < ENOUGH_GROUPS:
        return [(value, 1) for value in values]
    grouped: dict[Hashable, list[float]] = {}
    for group, value in zip(groups, values, strict=True):
        grouped.setdefault(group, []).append(value)
    return [(sum(each), len(each)) for each in grouped.values()]


def _estimate(values: Sequence[Any], statistic: Statistic, seed: int) -> Estimate:
    data, random = np.asarray(values, dtype=np.float64), np.random.default_rng(seed)
    resampled = [
        statistic(data[random.integers(len(data), size=(BLOCK, len(data)))])
        for _ in range(RESAMPLES // BLOCK)
    ]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(float(statistic(data[None])[0]), float(low), float(high), len(data))
