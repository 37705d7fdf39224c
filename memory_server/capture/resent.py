"""Telling resent history from new messages, for clients that send no ids."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_SAME_MOMENT_SECONDS = 60  # hosts stamp one message slightly differently in different places
_TELLING_CHARS = 40  # people repeat shorter exchanges word for word
_SHORT_REPLY_CHARS = 16
_STARTS_TRIED = 4


class Said(NamedTuple):
    fingerprint: Hashable
    at: float | None  # None where the caller gave no time
    chars: int = 0
    if_purged: tuple[Hashable, ...] = ()  # the fingerprints that its tombstone could have

    @property
    def fingerprints(self) -> tuple[Hashable, ...]:
        return self.fingerprint, *self.if_purged


def _same(one: Said, other: Said) -> bool:
    if other.fingerprint not in one.fingerprints:
        return False
    return one.at is None or other.at is None or abs(one.at - other.at) < _SAME_MOMENT_SECONDS


def find_resent(incoming: Sequence[Said], stored: Sequence[Said]) -> set[int]:
    """Indices of `incoming` that repeat runs of `stored`, the end of the same session.

    In doubt a message counts as new: a duplicate costs less than a loss.
    """
    if len(incoming) == 1 and incoming[0].chars < _SHORT_REPLY_CHARS:
        exact = incoming[0].at is not None and any(incoming[0][:2] == old[:2] for old in stored)
        return {0} if exact else set()

    places = defaultdict(list)
    for place, said in enumerate(stored):
        places[said.fingerprint].append(place)

    def run_length(index: int, place: int) -> int:
        length, most = 0, min(len(incoming) - index, len(stored) - place)
        while length < most and _same(incoming[index + length], stored[place + length]):
            length += 1
        return length

    resent: set[int] = set()
    index = floor = 0
    while index < len(incoming) and floor < len(stored):
        tried: set[int] = set()
        for starts in map(places.__getitem__, incoming[index].fingerprints):
            first = bisect_left(starts, floor)
            tried.update(starts[first : first + _STARTS_TRIED], starts[-_STARTS_TRIED:])
        runs = ((run_length(index, place), place) for place in tried if place >= floor)
        length, place = max(runs, default=(0, 0))
        run = range(index, index + length)
        telling = sum(incoming[each].chars for each in run) >= _TELLING_CHARS
        reaches_end = place + length == len(stored)
        if length and (
            length >= 3
            or (length == 2 and (telling or reaches_end or index == place == 0))
            or (reaches_end and index == 0)
            or (telling and (reaches_end or bool(resent)))
            or (incoming[index].at is not None and incoming[index].at == stored[place].at)
        ):
            resent.update(run)
            index, floor = index + length, place + length
        else:
            index += 1
    return resent
