"""One page of a list."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from memory_server.api import Arguments, validate

Fetch = Callable[[int], tuple[Sequence[Any], int]]  # from an offset to its rows and the total


class _Wanted(Arguments):
    page: int = Field(1, ge=1, le=10_000)


@dataclass(frozen=True)
class Listing:
    """The rows of one page. `parameter` holds its number in the URL."""

    rows: Sequence[Any]
    total: int
    size: int
    number: int
    parameter: str

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def skipped(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int:
        return max(1, math.ceil(self.total / self.size))


def listing(query: Mapping[str, str], fetch: Fetch, size: int, parameter: str) -> Listing:
    """Fetch the page that the query names, or the last one if the list has become shorter."""

    def at(number: int) -> Listing:
        return Listing(*fetch((number - 1) * size), size, number, parameter)

    wanted = at(validate(_Wanted, {"page": query.get(parameter, 1)}).page)
    return at(wanted.last) if wanted.number > wanted.last else wanted
