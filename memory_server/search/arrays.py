"""Small tools for working on columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Table:
    """Columns that grow at the end. Entry 0 is blank and stands for "none"."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.size = 1
        self._capacity = 1
        self._columns = {name: np.zeros(1, dtype[name]) for name in dtype.names or ()}

    def __getitem__(self, name: str) -> Array:
        return self._columns[name][: self.size]

    def append(self, records: Array) -> Array:
        """Add records, which may lack some columns, and return their indexes."""
        start, end = self.size, self.size + len(records)
        if end > self._capacity:
            self._capacity = end + end // 4
            for name, column in self._columns.items():
                self._columns[name] = np.zeros((self._capacity, *column.shape[1:]), column.dtype)
                self._columns[name][:start] = column[:start]
        for name in records.dtype.names or ():
            self._columns[name][start:end] = records[name]
        self.size = end
        return np.arange(start, end)


def offsets(counts: Array) -> Array:
    """Where each run starts when runs of these lengths are laid end to end."""
    ends: Array = counts.cumsum()
    ends -= counts
    return ends


def ranges(starts: Array, counts: Array) -> Array:
    """The ranges `start .. start + count`, end to end."""
    firsts: Array = (starts - offsets(counts)).repeat(counts)
    return firsts + np.arange(len(firsts))


def top(values: Array, count: int) -> Array:
    """Indexes of the largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    if len(values) > 64 * count:  # a sample gives a bar that few pass
        sample, rank = values[::17], count // 8 + 4
        passing = np.flatnonzero(values >= np.partition(sample, -rank)[-rank])
        if len(passing) >= count:
            return passing[values.take(passing).argpartition(-count)[-count:]]
    return values.argpartition(-count)[-count:]


def distinct(values: Array) -> Array:
    """Sorted. Many times faster than `np.unique` on a few hundred values."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
