"""Small tools for working on columns."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Table(dict[str, Array]):
    """Columns that grow at the end. Entry 0 is blank and stands for "none"."""

    def __init__(self, dtype: np.dtype[Any], order: Literal["C", "F"] = "C") -> None:
        self.size = 1
        self._capacity, self._order = 1, order
        self._columns = {name: np.zeros(1, dtype[name]) for name in dtype.names or ()}
        super().__init__(self._columns)

    def append(self, records: Array) -> Array:
        """Add records, which may lack some columns, and return their indexes."""
        start, end = self.size, self.size + len(records)
        if end > self._capacity:
            self._capacity = end + end // 4
            for name, column in self._columns.items():
                shape = (self._capacity, *column.shape[1:])
                self._columns[name] = np.zeros(shape, column.dtype, self._order)
                self._columns[name][:start] = column[:start]
        for name in records.dtype.names or ():
            self._columns[name][start:end] = records[name]
        self.size = end
        self.update((name, column[:end]) for name, column in self._columns.items())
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
        passing = (values >= np.partition(sample, -rank)[-rank]).nonzero()[0]
        if len(passing) >= count:
            return np.asarray(passing[values.take(passing).argpartition(-count)[-count:]])
    return values.argpartition(-count)[-count:]


def relative(values: Array) -> Array:
    """Scale values to shares of the largest, with 0 for those below 0."""
    shares: Array = np.maximum(values, 0) / (np.maximum.reduce(values, initial=0) + 1e-6)
    return shares


def distinct(values: Array) -> Array:
    """Sort the distinct values, many times faster than `np.unique` on a few hundred."""
    ordered = np.sort(values)
    first = np.empty(len(ordered), bool)
    first[:1], first[1:] = True, ordered[1:] != ordered[:-1]
    return ordered.compress(first)


def places(values: Array, limit: int) -> Array:
    """For each number below `limit`, its index among the distinct `values`; 0 for any other."""
    table = np.zeros(limit, np.min_scalar_type(len(values)))
    table[values] = np.arange(len(values))
    return table


def is_in(column: Array, values: Array) -> Array:
    """Mark the entries that are among `values`. For a few values, `kind="sort"` only compares,
    which is several times faster."""
    return np.isin(column, values, kind="sort" if len(values) < 10 else None)
